"""Printed text: bounded in a reply, whole in the log, and as a terminal would show it."""

import json
import re

import pytest

from ...support.replies import cell_of, log_page, whole_log
from ...support.server import notices, wait_for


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


def test_a_message_that_arrives_twice_is_shown_once(python):
    run = python.run(
        "thread = get_ipython().kernel.iopub_thread\n"
        "send = thread.send_multipart\n"
        "thread.send_multipart = lambda *a, **k: [send(*a, **k) for _ in range(2)][0]\n"
        "print('once'); display('shown')\n"
        "del thread.send_multipart"
    )
    assert (run["stdout"], notices(run)) == ("once\n'shown'\n", [])


def strict_json_of(reply):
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
    run = strict_json_of(http.post(f"{python.path}/runs", json={"code": code}))
    assert run["result"] == ["nan", "inf", "-inf", "\ufffd", 2**80]
    assert (json.loads(run["stdout"]), run["stderr"]) == ({"odd": run["result"]}, "")
    failed = strict_json_of(
        http.post(f"{python.path}/runs", json={"code": "raise OSError(odd[3])"})
    )
    assert failed["error"]["message"] == "\\udc80"
    for path in (f"/runs/{run['run_id']}/outputs", f"{python.path}/notebook"):
        assert "-inf" in str(strict_json_of(http.get(path)))


@pytest.mark.parametrize("lead", range(4))
def test_a_cut_never_falls_inside_a_character(python, lead):
    run = python.run(f"print('.' * {lead} + '😀' * 9000)")
    assert "\ufffd" not in run["stdout"]
    assert whole_log(python, run) == "." * lead + "😀" * 9000 + "\n"


def test_a_job_shows_its_output_so_far(python):
    job = python.job("import time; print('step 1'); print('50%', end='\\r'); time.sleep(99)")
    path = f"/runs/{job['job_id']}"
    wait_for(lambda: python.server.get(f"{path}/status")["last_line"] == "50%")
    so_far = python.server.get(path)
    python.server.post(f"{path}/cancel")
    assert (so_far["status"], so_far["exit_code"]) == ("running", None)
    assert so_far["stdout"] == "step 1\n50%"
