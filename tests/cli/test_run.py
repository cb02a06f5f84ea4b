"""`jupyter exec-agent run`: its output, exit codes, signals and script encodings."""

import json
import os
import pty
import re
import signal
import subprocess
import sys

import nbformat
import pytest
from nbformat import v4

RUN = [sys.executable, "-m", "jupyter_exec_agent.cli", "run"]


def test_run_prints_everything_and_exits_as_the_code_did(server, owner_cli):
    script = server.home / "script.sh"
    script.write_bytes("seq 30000\r\necho '[bold]é' >&2\r\nexit 3\r\n".encode("utf-16"))
    done = owner_cli("run", script)
    assert done.returncode == 3
    assert done.stdout == "".join(f"{n}\n" for n in range(1, 30001))
    assert done.stderr.startswith("[bold]é\n")
    assert "\x1b" not in done.stderr
    assert owner_cli("run", "-c", "while True: pass", "--timeout-secs", "0.3").returncode == 124


def test_a_short_run_does_not_wait_for_the_person_in_lab(server, session, owner_cli):
    assert owner_cli("run", "-s", session.id, "-c", "1").returncode == 0
    job_id = session.job("2")["run_id"]
    server.get(f"/runs/{job_id}", wait_secs=60)
    items = server.get("/attention", limit=500)["items"]
    assert [item["item_id"] for item in items if item["session_id"] == session.id] == [job_id]


def test_run_shows_output_live_and_cancels_on_ctrl_c(server, session, owner_cli):
    code = "x = 5; print('started'); import time; time.sleep(99)"
    with subprocess.Popen(
        [*RUN, "-s", session.id, "-c", code],
        env=server.env,
        stdout=subprocess.PIPE,
        # If these tests run as a shell's background job, the command inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"started\n"
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    done = owner_cli("run", "-s", session.id, "--json", "-", stdin=b"x")
    assert json.loads(done.stdout)["result"] == 5


def test_errors_are_coloured_on_a_terminal(server, session):
    ours, theirs = pty.openpty()
    env = {name: value for name, value in server.env.items() if name != "NO_COLOR"}
    env["TERM"] = "xterm"
    subprocess.run([*RUN, "-s", session.id, "-c", "1/0"], env=env, stdout=theirs, stderr=theirs)
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert re.search(rb"\x1b\[31m[^\x1b]*ZeroDivisionError", shown)


def test_run_works_in_an_ascii_locale(server):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [*RUN, "-d", "données", "-c", "print('北', len('é北'))"]
    done = subprocess.run(command, env=server.env | ascii_only, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"\\u5317 2\n")


def test_a_closed_pipe_cancels_the_run(server, session):
    command = [*RUN, "-s", session.id, "-c", "import time\nwhile True: print(1); time.sleep(0.05)"]
    with subprocess.Popen(command, env=server.env, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"1\n"
        process.stdout.close()
        assert process.wait(60) == 141
    assert [run["status"] for run in server.get(f"{session.path}/runs")["runs"]] == ["cancelled"]


@pytest.fixture
def run_script(server, owner_cli, tmp_path):
    def run(data):
        (tmp_path / "script.py").write_bytes(data)
        return owner_cli("run", "--url", server.url, tmp_path / "script.py")

    return run


@pytest.mark.parametrize(
    "data",
    [
        "# coding: iso-8859-2\r\nprint('Łódź')\r\n".encode("iso-8859-2"),
        "# coding: latin-1\nprint(len('é'))\n".encode(),  # UTF-8, yet Python reads two letters
    ],
)
def test_run_reads_a_script_as_python_does(run_script, tmp_path, data):
    ours = run_script(data)
    pythons = subprocess.check_output([sys.executable, "-Xutf8", tmp_path / "script.py"])
    assert (ours.returncode, ours.stdout) == (0, pythons.decode())


@pytest.mark.parametrize("data", [b"# coding: klingon\nprint(1)\n", b"# coding: ascii\n'\xe9'\n"])
def test_a_script_whose_coding_line_is_wrong_is_not_run(run_script, data):
    done = run_script(data)
    assert (done.returncode, done.stdout) == (2, "")
    assert "coding line" in done.stderr


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("#!/bin/bash\necho $((6 * 7))", "42\n"),
        ("#!/usr/bin/env -S bash -e\r\necho $((6 * 7))\r\n", "42\n"),
        ("#!/usr/bin/env python3.12\nprint(6 * 7)", "42\n"),
    ],
)
def test_a_file_without_an_extension_runs_in_the_language_of_its_first_line(
    owner_cli, tmp_path, text, printed
):
    (tmp_path / "tool").write_text(text)
    assert owner_cli("run", tmp_path / "tool").stdout == printed


def test_a_notebook_runs_cell_by_cell_until_one_fails(owner_cli, tmp_path):
    cells = [v4.new_code_cell(code) for code in ("x = 21", "", "print(x * 2)", "1 / 0", "print(0)")]
    nbformat.write(
        v4.new_notebook(cells=[v4.new_markdown_cell("# A"), *cells]), tmp_path / "a.ipynb"
    )
    done = owner_cli("run", tmp_path / "a.ipynb")
    assert (done.returncode, done.stdout) == (1, "42\n")
    assert "ZeroDivisionError" in done.stderr


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [("a.ipynb", "[1]", "not a valid notebook"), ("tool", "#!/usr/bin/perl\n1;", "for perl")],
)
def test_a_file_that_cannot_run_is_refused_with_the_cause(owner_cli, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    done = owner_cli("run", tmp_path / name)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
