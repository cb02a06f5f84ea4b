"""Timeouts and cancels against real kernels: signals, child processes and code that resists."""

import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..support.runs import (
    FOR_EVER,
    alive,
    begun,
    cancel,
    cell_ids,
    kernel_processes,
    result,
    running,
)
from ..support.server import Server, notices, wait_for

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def session(server):
    """One for all these tests, which also shows that the session survives each."""
    opened = server.session()
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def short_grace_server(tmp_path_factory):
    started = Server(tmp_path_factory.mktemp("server"), interrupt_grace_secs=0.3).start()
    yield started
    started.stop()


def timed_out(session, code, **arguments):
    """A run that had printed `begun` by its timeout, however slow the machine."""
    for secs in (0.3, 2, 20):
        run = session.run(code, timeout_secs=secs, **arguments)
        if "begun" in run["stdout"]:
            break
    return run


def cancelled(session, code, **arguments):
    return cancel(session.server, begun(session, code, **arguments))


@pytest.mark.parametrize(("stop", "status"), [(timed_out, "timeout"), (cancelled, "cancelled")])
@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "import time; time.sleep(99)",
        "import asyncio; await asyncio.sleep(99)",
        "import asyncio\nawait asyncio.sleep(0)\nwhile True: pass",
        "import subprocess; subprocess.run(['sleep', '98'])",
        "!sleep 98",
        "import threading; threading.Event().wait()",
    ],
)
def test_stopping_keeps_the_variables_and_the_output(server, session, stop, status, code):
    run = stop(session, f"kept = {code!r}; print('begun')\n{code}")
    assert (run["status"], run["state_lost"], run["stdout"]) == (status, False, "begun\n")
    assert "variables are kept" in run["error"]["message"]
    assert not running(server, "98")
    assert session.run("kept")["result"] == code


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "import os; os.system('sleep 97')"),
        (
            "python",
            "import subprocess as s; s.Popen(['sleep', '97'], start_new_session=True).wait()",
        ),
        ("shell", "sleep 97 | cat"),
        ("shell", "trap '' INT TERM; (setsid sleep 97 &); sleep 97"),
    ],
)
def test_stopping_takes_the_runs_children_and_spares_earlier_ones(server, session, language, code):
    session.run("sleep 96 & sleep 0.03", language="shell")
    earlier = wait_for(lambda: running(server, "96"))
    job = session.job(code, language=language)
    wait_for(lambda: running(server, "97"))

    run = cancel(server, job)

    assert (run["status"], run["state_lost"]) == ("cancelled", False)
    assert not running(server, "97")
    assert alive(earlier) == earlier


@pytest.mark.parametrize(
    ("stop", "status", "code"),
    [
        (
            cancelled,
            "cancelled",
            "while True:\n try: print(end=said); said = ''; time.sleep(99)\n except: pass",
        ),
        (timed_out, "timeout", "signal.signal(2, signal.SIG_IGN); print(said); time.sleep(99)"),
        (cancelled, "cancelled", "print(said); time.sleep(0.5); sum(range(10**13))"),
    ],
    ids=["swallows the interrupt", "ignores the signal", "is inside C"],
)
def test_code_that_will_not_stop_is_killed_with_its_children(
    short_grace_server, stop, status, code
):
    session = short_grace_server.session()
    session.run("import signal, time; said = 'begun'\nget_ipython().system('sleep 95 &')")
    processes = short_grace_server.descendants()
    if "sum" in code:
        (kernel,), job = kernel_processes(short_grace_server), begun(session, code)
        spent = kernel.cpu_times().user
        wait_for(lambda: kernel.cpu_times().user > spent + 0.1)
        run = cancel(short_grace_server, job)
    else:
        run = stop(session, code)

    assert (run["status"], run["state_lost"], run["stdout"].strip()) == (status, True, "begun")
    assert "was killed. The variables are lost" in run["error"]["message"]
    assert not alive(processes)
    after = session.run("'said' in globals()")
    assert (after["result"], notices(after)) == (False, ["fresh_kernel"])
    session.close()


def test_a_frozen_kernel_is_killed_at_the_timeout(short_grace_server):
    session = short_grace_server.session()
    (kernel,) = kernel_processes(short_grace_server)
    kernel.send_signal(signal.SIGSTOP)
    run = session.run("1", timeout_secs=0.1)
    assert (run["status"], run["state_lost"]) == ("timeout", True)
    assert "did not respond" in run["error"]["message"]
    assert session.run("2")["result"] == 2
    session.close()


def test_the_server_answers_while_code_uses_up_its_grace(start_server):
    server = start_server(interrupt_grace_secs=999)
    code = "while True:\n try: print('begun'); __import__('time').sleep(99)\n except: print('no')"
    job = begun(server.session(), code, timeout_secs=1)
    wait_for(lambda: "no" in result(server, job, 0)["stdout"])
    assert result(server, job, 0.3)["status"] == "running"
    kernel_processes(server)[0].kill()
    run = result(server, job)
    assert (run["status"], run["state_lost"]) == ("timeout", True)
    assert "SIGKILL" in run["error"]["message"]


def test_code_that_tidies_up_and_ends_is_still_reported_as_cancelled(session):
    run = cancelled(session, f"try:\n {FOR_EVER}\nexcept KeyboardInterrupt:\n print('saved')")
    assert (run["status"], run["stdout"]) == ("cancelled", "begun\nsaved\n")
    assert "went on to its end" in run["error"]["message"]


def test_cancelling_twice_or_with_nothing_running_changes_nothing(server, session):
    job = begun(session)
    with ThreadPoolExecutor(2) as clients:
        first, second = clients.map(lambda _: cancel(server, job), range(2))
    assert first == second == cancel(server, job)

    done = session.run("1")
    assert cancel(server, done) == done
    assert server.post(f"{session.path}/cancel") == {"cancelled": False, "run": None}


def test_a_cancel_at_any_moment_gives_one_status_and_never_hits_the_next_run(server):
    session, moments, replies = server.session(), random.Random(7), []
    session.run("import time; ended = set()")
    for n in range(100):
        job = session.job(f"time.sleep({moments.choice([0, 0.002, 0.01])}); ended.add({n})")
        time.sleep(moments.random() * 0.015)  # when the cancel falls, and no wait for anything
        run = cancel(server, job)
        after = session.run(f"time.sleep(0.005); {n} in ended")

        assert (after["status"], notices(after)) == ("completed", [])
        assert (run["status"], run["state_lost"]) in [("cancelled", False), ("completed", False)]
        assert run["status"] == "cancelled" or after["result"]
        replies += [run, after]
    assert [result(server, run) for run in replies] == replies
    assert cell_ids(session.notebook())[1:] == [run["run_id"] for run in replies]
    session.close()


def test_closing_a_session_cancels_its_job_and_says_that_the_variables_are_gone(server):
    session = server.session()
    job = begun(session)
    with ThreadPoolExecutor(2) as clients:
        closed = list(clients.map(lambda _: session.close(), range(2)))
    assert [reply["state"] for reply in closed] == ["closed", "closed"]
    run = result(server, job, 0)
    assert (run["status"], run["state_lost"], run["stdout"]) == ("cancelled", True, "begun\n")
    assert "closed" in run["error"]["message"]
    assert "variables are lost" in run["error"]["message"]
