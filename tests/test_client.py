import io
import json
import os
import pty
import re
import signal
import subprocess
import sys
import zipfile

import nbformat
import pytest

from jupyter_exec_agent import errors
from jupyter_exec_agent.client import Client

from .support.server import Server

CLI = [sys.executable, "-m", "jupyter_exec_agent.cli"]


def cli(server, *arguments, **options):
    return subprocess.run(
        [*CLI, *arguments],
        env=server.env,
        cwd=server.home,
        capture_output=True,
        text=True,
        **options,
    )


def test_a_session_is_closed_at_the_end_of_its_block(server):
    with Client(f"{server.url}lab?token={server.token}") as client:
        with client.create_session("a/b é", env={"GREETING": "hi"}) as session:
            client.write_file("client/in #1.txt", "3 4")
            assert session.run("n = open('client/in #1.txt').read().split(); n").result == [
                "3",
                "4",
            ]
            assert session.run("1/0").error.type == "ZeroDivisionError"
            job = session.start("echo $GREETING | tee client/out.txt", language="bash")
            assert client.result(job.run_id).stdout == client.log(job.run_id).text == "hi\n"
            assert client.read_file("client/out.txt") == b"hi\n"
            assert [variable.name for variable in session.variables()] == ["n"]
            assert client.session("a/b é").id == session.id
            assert len(list(session.runs())) == 3
        assert session.describe().state == "closed"
        with pytest.raises(errors.SessionClosed, match="Create a new session"):
            session.run("1")


def test_the_client_names_what_is_wrong_with_its_connection(server):
    with Client(server.url, "wrong") as client, pytest.raises(errors.Forbidden):
        client.info()
    with (
        Client(f"{server.url}elsewhere", server.token) as client,
        pytest.raises(errors.ServerUnreachable, match="answered 40"),
    ):
        client.info()
    with pytest.raises(errors.ServerUnreachable, match="not a server's address"):
        Client("localhost:8888")


def test_run_prints_everything_and_exits_as_the_code_did(server):
    script = server.home / "script.sh"
    script.write_bytes("seq 30000\r\necho '[bold]é' >&2\r\nexit 3\r\n".encode("utf-16"))
    done = cli(server, "run", script)
    assert done.returncode == 3
    assert done.stdout == "".join(f"{n}\n" for n in range(1, 30001))
    assert done.stderr.startswith("[bold]é\n")
    assert "\x1b" not in done.stderr
    assert cli(server, "run", "-c", "while True: pass", "--timeout-secs", "0.3").returncode == 124


def test_run_shows_output_live_and_cancels_on_ctrl_c(server, session):
    code = "x = 5; print('started'); import time; time.sleep(99)"
    with subprocess.Popen(
        [*CLI, "run", "-s", session.id, "-c", code],
        env=server.env,
        stdout=subprocess.PIPE,
        # A shell's background job, as these tests may be, passes on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"started\n"
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert (
        json.loads(cli(server, "run", "-s", session.id, "--json", "-", input="x").stdout)["result"]
        == 5
    )


def test_errors_are_coloured_on_a_terminal(server, session):
    ours, theirs = pty.openpty()
    env = {name: value for name, value in server.env.items() if name != "NO_COLOR"} | {
        "TERM": "xterm"
    }
    subprocess.run(
        [*CLI, "run", "-s", session.id, "-c", "1/0"], env=env, stdout=theirs, stderr=theirs
    )
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert re.search(rb"\x1b\[31m[^\x1b]*ZeroDivisionError", shown)


def test_sessions_export_and_briefing(server, session):
    session.run("print('kept')")
    assert session.id in cli(server, "sessions", "--state", "idle").stdout
    assert session.id in [
        s["session_id"] for s in json.loads(cli(server, "sessions", "--json").stdout)["sessions"]
    ]
    path = server.home / cli(server, "export", session.id).stdout.strip()
    assert nbformat.read(path, 4).cells[-1].outputs[0].text == "kept\n"
    assert "exists" in cli(server, "export", session.id).stderr
    cli(server, "export", session.id, "-o", "all.zip")
    assert zipfile.is_zipfile(io.BytesIO((server.home / "all.zip").read_bytes()))
    assert cli(server, "briefing", "--skill").stdout.startswith("---\nname: jupyter-exec-agent\n")


def test_a_refusal_exits_with_2(server, tmp_path):
    missing = cli(server, "export", "nothing", "--json")
    assert (missing.returncode, json.loads(missing.stdout)["code"]) == (2, "not_found")
    alone = cli(Server(tmp_path), "sessions")
    assert (alone.returncode, alone.stderr.splitlines()[0]) == (2, "No Jupyter server is running.")


def test_the_demo_leaves_a_valid_notebook_with_its_plot(tmp_path):
    nobody = Server(tmp_path)
    done = cli(nobody, "demo", "--headless", "--json", "--root-dir", nobody.root)
    assert done.returncode == 0, done.stderr
    *replies, last = map(json.loads, done.stdout.splitlines())
    assert [reply["status"] for reply in replies] == [
        "completed",
        "completed",
        "failed",
        "completed",
        "completed",
    ]
    assert replies[3]["result"]["Gentoo"] == 5076
    notebook = nbformat.read(last["notebook"], 4)
    nbformat.validate(notebook)
    assert "image/png" in notebook.cells[-1].outputs[0].data
    assert not list(tmp_path.glob("runtime/jpserver-*.json"))
