"""Printed text: bounded in a reply, whole in the log, and as a terminal would show it."""

import json
import re
import signal
import time

import psutil
import pytest

from ..support.replies import cell_of, log_page, notice, whole_log
from ..support.runs import Gate
from ..support.server import notices, wait_for


def test_one_huge_line_is_cut_in_the_reply_and_pages_in_the_log(session):
    run = session.run('print("a" + "x" * 50_000_000 + "z")')
    assert len(run["stdout"].encode()) <= 8192
    head, marker, tail = run["stdout"].splitlines()
    assert (head[:2], tail[-2:]) == ("ax", "xz")
    omitted = 50_000_003 - len(head) - len(tail) - 1
    assert f"{omitted:,} bytes omitted" in marker
    assert run["truncated"] == {
        "stdout": {"total_bytes": 50_000_003, "total_lines": 1, "omitted_bytes": omitted}
    }
    first = log_page(session, run)
    assert (first["truncated"], first["next_line"], first["next_offset"]) == (True, 1, 16384)
    assert log_page(session, run, offset=49_999_999)["text"] == "xxz\n"
    assert len(json.dumps(session.notebook())) < 40_000
    assert session.run("1 + 1")["result"] == 2


def test_any_of_a_million_lines_can_be_read_and_searched(python):
    run = python.run('print("\\n".join(map(str, range(1, 1_000_001))))')
    assert run["stdout"].startswith("1\n2\n")
    assert run["stdout"].endswith("\n999999\n1000000\n")
    assert run["truncated"]["stdout"]["total_lines"] == 1_000_000
    gap = int(re.search(r"from line (\d+)", run["stdout"])[1])
    assert f"\n{gap - 1}\n[…" in run["stdout"]
    page = log_page(python, run, start_line=654_321, end_line=654_322)
    assert page["text"] == "654321\n654322\n"
    assert (page["end_line"], page["total_lines"], page["truncated"]) == (654_322, 10**6, False)
    assert log_page(python, run, pattern="^7{6}$")["text"] == "777777: 777777\n"
    assert log_page(python, run, start_line=2_000_000)["text"] == ""
    (stream,) = cell_of(python, run).outputs
    assert len(stream.text) < 20_000
    assert run["run_id"] in stream.text


def test_each_stream_gets_half_of_what_the_run_asks_for(python):
    code = "import sys; print('o' * 99_999); print('e' * 99_999, file=sys.stderr)"
    for asked, share in ((1, 1024), (10_000, 5000)):
        run = python.run(code, max_output_bytes=asked)
        for stream in ("stdout", "stderr"):
            assert share - 100 < len(run[stream].encode()) <= share
    run = python.run(code, max_output_bytes=200_000)
    assert (len(run["stdout"]), len(run["stderr"]), run["truncated"]) == (100_000, 100_000, {})
    assert whole_log(python, run, stream="stderr") == run["stderr"]


def test_no_line_is_lost_while_the_server_is_stalled(start_server):
    server = start_server()
    session, workspace = server.session(), server.workspace
    job = session.job(
        "import os, time\n"
        "open('waiting', 'w').close()\n"
        "while not os.path.exists('stalled'): time.sleep(0.01)\n"
        "for i in range(20_000): print(i, flush=True)\n"
        "open('printed', 'w').close()"
    )
    wait_for((workspace / "waiting").exists)
    server.process.send_signal(signal.SIGSTOP)
    try:
        (workspace / "stalled").touch()
        wait_for((workspace / "printed").exists)
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert server.get(f"/runs/{job['job_id']}", wait_secs=60)["status"] == "completed"
    assert whole_log(session, job).split() == [str(i) for i in range(20_000)]


@pytest.mark.parametrize("step", ["display(i)", "bar.value = i"])
def test_a_flood_of_messages_waits_for_a_stalled_server(start_server, step):
    server = start_server()
    session = server.session()
    gate = Gate(server)
    job = session.job(
        f"import ipywidgets\nbar = ipywidgets.IntProgress(max=9999)\n{gate.code}"
        f"for i in range(3000): {step}\nprint('the end')"
    )
    gate.reached()
    kernels = psutil.Process(server.process.pid).children(recursive=True)

    def is_at_rest():
        before = [kernel.cpu_times().user for kernel in kernels]
        time.sleep(0.5)
        return before == [kernel.cpu_times().user for kernel in kernels]

    server.process.send_signal(signal.SIGSTOP)
    try:
        gate.open()
        wait_for(is_at_rest)
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert server.get(f"/runs/{job['job_id']}", wait_secs=60)["status"] == "completed"
    shown = [str(i) for i in range(3000)] if step == "display(i)" else []
    assert whole_log(session, job).splitlines() == [*shown, "the end"]


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("for i in range(1000): print(i, end='\\r')", "999"),
        ("print('abc\\b\\bX')", "aXc\n"),
        ("print('one\\r\\ntwo')", "one\ntwo\n"),
        ("print('working...', end='\\r\\x1b[K'); print('done')", "done\n"),
        (
            "import time; print('\\x1b[3', end='', flush=True); time.sleep(0.1); print('1mred')",
            "red\n",
        ),
    ],
)
def test_a_reply_holds_what_a_terminal_would_finally_show(python, code, shown):
    run = python.run(code)
    assert run["stdout"] == whole_log(python, run) == cell_of(python, run).outputs[0].text == shown


def test_progress_bars_leave_their_last_state(python):
    run = python.run(
        "from tqdm import tqdm\n"
        "for _ in tqdm(range(20), mininterval=0):\n"
        "    for _ in tqdm(range(50), mininterval=0, leave=False): pass"
    )
    (line,) = run["stderr"].strip().split("\n")
    assert line.startswith("100%|")
    assert "20/20" in line


@pytest.mark.parametrize(
    "code",
    [
        "import os; os.system('echo hi');",
        "import subprocess; subprocess.run(['echo', 'hi']);",
        "import ctypes; ctypes.CDLL(None).printf(b'hi\\n');",
        "import os; os.write(1, b'hi\\n');",
        "import sys; print('hi', file=sys.__stdout__)",
        "import sys; sys.stdout.buffer.write(b'hi\\n');",
        *(
            f"import multiprocessing\nworker = multiprocessing.get_context('{method}')"
            ".Process(target=print, args=['hi'])\nworker.start(); worker.join()"
            for method in ("fork", "spawn")
        ),
        "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        "Pool().submit(print, 'hi').result()",
    ],
)
def test_text_from_children_and_from_c_is_captured_once_in_its_run(python, code):
    run = python.run(code)
    assert (run["status"], run["stdout"]) == ("completed", "hi\n")
    following = python.run("pass")
    assert following["stdout"] == ""
    assert "late_output" not in notices(following)


def test_a_run_that_fails_with_stdout_redirected_does_not_silence_the_next(python):
    python.run("import io, sys; sys.stdout = io.StringIO(); 1 / 0")
    assert python.run("print('heard')")["stdout"] == "heard\n"


def test_python_and_its_children_print_in_order(python):
    run = python.run("import os\nfor i in range(0, 20, 2): print(i); os.system(f'echo {i + 1}')")
    assert run["stdout"].split() == [str(i) for i in range(20)]


def test_every_worker_of_a_pool_is_heard(python):
    run = python.run(
        "import multiprocessing\n"
        "with multiprocessing.get_context('fork').Pool(3) as pool: pool.map(print, range(300))"
    )
    assert sorted(map(int, run["stdout"].split())) == list(range(300))


def test_a_message_that_arrives_twice_is_shown_once(session):
    run = session.run(
        "thread = get_ipython().kernel.iopub_thread\n"
        "send = thread.send_multipart\n"
        "thread.send_multipart = lambda *a, **k: [send(*a, **k) for _ in range(2)][0]\n"
        "print('once'); display('shown')\n"
        "del thread.send_multipart"
    )
    assert (run["stdout"], notices(run)) == ("once\n'shown'\n", [])


def test_late_text_stays_with_the_run_that_caused_it(session):
    first = session.run(
        "import threading\n"
        "go = threading.Event()\n"
        "thread = threading.Thread(target=lambda: go.wait() and print('late'))\n"
        "thread.start(); print('early')"
    )
    second = session.run("go.set(); thread.join(); print('own')")
    assert second["stdout"] == "own\n"
    assert f"{first['run_id']}: 'late'" in notice(second, "late_output")
    assert whole_log(session, first) == "early\nlate\n"
    assert cell_of(session, first).outputs[0].text == "early\nlate\n"
    assert notices(session.run("pass")) == []


def test_a_timer_that_fires_between_runs_is_told_to_the_next(session):
    first = session.run(
        "import os, threading, time\n"
        "def late():\n"
        "    while not os.path.exists(signal): time.sleep(0.01)\n"
        "    print('late')\n"
        "signal = os.environ['EXEC_RUN_ID']\n"
        "threading.Timer(0, late).start()"
    )
    (session.server.workspace / first["run_id"]).touch()
    wait_for(lambda: whole_log(session, first) == "late\n")
    second = session.run("pass")
    assert (second["stdout"], notices(second)) == ("", ["late_output"])


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("print('a\\udc80b')", "a\\udc80b\n"),
        ("print('a\\0b')", "ab\n"),
        ("import os; os.system(r'''printf 'a\\377\\376b' ''');", "a\ufffd\ufffdb"),
        ("import os; os.write(1, b'a\\xf0\\x9f');", "a\ufffd"),
        (
            "import os, time\nfor b in '😀'.encode(): os.write(1, bytes([b])); time.sleep(0.1)",
            "😀",
        ),
        ("display({'text/plain': 'a\\ud800b'}, raw=True)", "a\ufffdb\n"),
    ],
)
def test_broken_text_becomes_valid_utf8(python, code, shown):
    run = python.run(code)
    assert run["stdout"] == whole_log(python, run) == shown
    assert run["stderr"] == ""
    assert python.run("pass")["stdout"] == ""


def strictly(reply):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    parsed = json.loads(reply.content.decode("utf-8"), parse_constant=refuse)
    json.dumps(parsed, ensure_ascii=False).encode("utf-8")
    return parsed


def test_replies_and_the_notebook_are_strict_json(python):
    http = python.server.http
    code = (
        "from IPython.display import JSON\n"
        "odd = [float('nan'), float('inf'), -float('inf'), '\\udc80', 2 ** 80]\n"
        "display(JSON({'odd': odd}), metadata={'also': odd})\n"
        "odd"
    )
    run = strictly(http.post(f"{python.path}/runs", json={"code": code}))
    assert run["result"] == ["nan", "inf", "-inf", "\ufffd", 2**80]
    assert (json.loads(run["stdout"]), run["stderr"]) == ({"odd": run["result"]}, "")
    failed = strictly(http.post(f"{python.path}/runs", json={"code": "raise OSError(odd[3])"}))
    assert failed["error"]["message"] == "\\udc80"
    for path in (f"/runs/{run['run_id']}/outputs", f"{python.path}/notebook"):
        assert "-inf" in str(strictly(http.get(path)))


@pytest.mark.parametrize("lead", range(4))
def test_a_cut_never_falls_inside_a_character(python, lead):
    run = python.run(f"print('.' * {lead} + '😀' * 9000)")
    assert "\ufffd" not in run["stdout"]
    assert whole_log(python, run) == "." * lead + "😀" * 9000 + "\n"


def test_a_job_shows_its_output_so_far(session):
    job = session.job("import time; print('step 1'); print('50%', end='\\r'); time.sleep(99)")
    path = f"/runs/{job['job_id']}"
    wait_for(lambda: session.server.get(f"{path}/status")["last_line"] == "50%")
    so_far = session.server.get(path)
    assert (so_far["status"], so_far["exit_code"]) == ("running", None)
    assert so_far["stdout"] == "step 1\n50%"
