"""Limits on memory and processes. Every load is bounded, so it ends even if the limit fails."""

import pytest

from ...support.account import processes_with_argument, succeeded
from ...support.server import notices, wait_for

pytestmark = pytest.mark.integration

# 800 MiB at most, and then a pause in which the limit is sure to be noticed.
GROW_MEMORY = """
import time
held = []
for _ in range(40): held.append(b'x' * 20 * 2**20); time.sleep(0.03)
time.sleep(30)"""


def test_a_run_reports_its_cpu_time_and_peak_memory(session):
    burn = "import time\nend = time.process_time() + 0.3\nwhile time.process_time() < end: pass"
    code = f"{burn}\nimport subprocess, sys; subprocess.run([sys.executable, '-c', {burn!r}])"
    usage = succeeded(session.run(f"{code}\nlen(b'x' * 200 * 2**20)"))["usage"]
    assert usage["cpu_ms"] >= 550
    assert usage["peak_memory_bytes"] >= 200 * 2**20
    after = session.run("1")["usage"]
    assert after["cpu_ms"] < usage["cpu_ms"] / 2
    assert after["peak_memory_bytes"] < 150 * 2**20


def test_a_profile_bounds_what_a_run_adds(session):
    succeeded(session.run("kept = b'x' * 100 * 2**20"))
    succeeded(session.run("import time; time.sleep(0.3)", profile="small"))
    run = session.run(GROW_MEMORY, profile="small")
    assert (run["status"], run["error"]["type"]) == ("failed", "MemoryLimit")
    assert "profile 'small'" in run["error"]["message"]
    assert not run["state_lost"]
    # However quickly it is done.
    run = session.run("more = b'x' * 70 * 2**20", profile="small")
    assert (run["status"], run["error"]["type"]) == ("failed", "MemoryLimit")
    assert session.run("len(kept)")["result"] == 100 * 2**20


def test_a_mapped_file_and_memory_that_forks_share_are_not_counted(session):
    code = """
import mmap, multiprocessing, tempfile, time
with tempfile.TemporaryFile() as file:
    file.truncate(100 * 2**20)
    with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        mapped[::4096]
        context = multiprocessing.get_context("fork")
        forks = [context.Process(target=time.sleep, args=[0.4]) for _ in "abc"]
        [fork.start() for fork in forks], [fork.join() for fork in forks]
"""
    succeeded(session.run("held = b'x' * 250 * 2**20"))
    succeeded(session.run(code, profile="small"))


def test_too_much_memory_interrupts_and_keeps_the_variables(server, session):
    run = session.run(GROW_MEMORY)
    assert (run["status"], run["error"]["type"]) == ("failed", "MemoryLimit")
    assert "max_memory_bytes" in run["error"]["message"]
    assert not run["state_lost"]
    # Sessions are checked between runs too. Once a later one has been, so has this one.
    later = server.session()
    gate = "for n in {1..300}; do [ -e go ] && break; sleep 0.1; done"
    succeeded(later.run(f"({gate}; for n in {{1..20}}; do sleep 31 & done) &", language="shell"))
    (server.workspace / "go").touch()
    wait_for(lambda: server.get(later.path)["state"] == "stopped")
    wait_for(lambda: not processes_with_argument(server, "31"))
    notice = later.run("1")["notices"][0]
    assert notice["code"] == "fresh_kernel"
    assert "max_processes" in notice["message"]
    later.close()
    freed = session.run("del held")
    assert (freed["status"], notices(freed)) == ("completed", [])


def test_code_that_ignores_the_interrupt_is_killed(session):
    run = session.run(f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\n{GROW_MEMORY}")
    assert (run["error"]["type"], run["state_lost"]) == ("MemoryLimit", True)
    assert "max_memory_bytes" in run["error"]["message"]
    assert session.run("1")["result"] == 1


def test_the_memory_of_children_adds_up(server, session):
    child = "import time; held = b'x' * 250 * 2**20; time.sleep(32)"
    run = session.run(f'for n in 1 2 3; do python -c "{child}" & done; wait', language="shell")
    assert (run["error"]["type"], run["state_lost"]) == ("MemoryLimit", False)
    assert run["usage"]["peak_memory_bytes"] > 600 * 2**20
    assert not processes_with_argument(server, child)


def test_too_many_processes_are_stopped_even_if_they_detach(server, session):
    code = """
import subprocess, time
children = [subprocess.Popen(["sleep", "33"], start_new_session=True) for _ in range(24)]
time.sleep(30)
"""
    run = session.run(code)
    assert (run["status"], run["error"]["type"]) == ("failed", "ProcessLimit")
    assert "max_processes (16)" in run["error"]["message"]
    assert not processes_with_argument(server, "33")
    assert succeeded(session.run("time.sleep(0.3)"))["notices"] == []


def test_closing_a_session_ends_its_orphans(server):
    session = server.session()
    session.run("(setsid sleep 34 >/dev/null 2>&1 &)", language="shell")
    [orphan] = wait_for(
        lambda: [p for p in processes_with_argument(server, "34") if p.name() == "sleep"]
    )
    session.close()
    wait_for(lambda: not orphan.is_running(), 25)
