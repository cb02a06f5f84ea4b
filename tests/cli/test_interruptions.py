"""A caller learns what became of its run when the server stops, and the command line copes with a
closed pipe and an ASCII locale."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from ..support.runs import Gate

RUN = [sys.executable, "-m", "jupyter_exec_agent.cli", "run"]
# It outlasts the first interrupt, so that MCP reports progress during the shutdown.
SLOW_TO_STOP = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\n"


def test_a_run_that_a_shutdown_cuts_short_is_not_reported_as_refused(start_server):
    server = start_server()
    gates = [Gate(server) for _ in range(3)]
    call = {"name": "execute_python", "arguments": {"code": SLOW_TO_STOP + gates[1].code}}
    with ThreadPoolExecutor() as pool:
        rest = pool.submit(server.post, "/tools/execute_python", code=gates[0].code)
        mcp = pool.submit(
            server.http.post,
            f"{server.url}exec-agent/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
            headers={"Accept": "application/json, text/event-stream"},
        )
        command = [*RUN, "-c", gates[2].code]
        cli = pool.submit(subprocess.run, command, env=server.env, capture_output=True, text=True)
        for gate in gates:
            gate.reached()
        server.process.terminate()
    assert rest.result()["status"] == "cancelled"
    assert "ServerShutdown" in rest.result()["error"]
    assert "ServerShutdown" in mcp.result().text
    assert "Call again" not in cli.result().stderr
    assert "was sent" in cli.result().stderr or "ServerShutdown" in cli.result().stderr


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
