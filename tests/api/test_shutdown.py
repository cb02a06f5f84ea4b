"""REST, MCP and the command line each report what became of a run when the server stops."""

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
