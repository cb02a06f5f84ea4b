"""Runs on a compute node, as the text of `python -c`: starts a kernel and passes signals on.

The first line of stdin is the kernel's command and connection. Each further line is a signal's
number. The end of stdin ends the kernel, so that an allocation does not outlive its server.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from typing import Any

MARK = "exec-agent-connection "
# `python -m` would import from the working directory first, where a types.py stops the kernel.
# IPython puts that directory back on the path, after the standard library.
_START_IPYKERNEL = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from ipykernel import kernelapp; kernelapp.launch_new_instance()"
)


def _address() -> dict[str, Any]:
    """This node's address on the way to the server, and ports that are free there."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((os.environ["SLURM_LAUNCH_NODE_IPADDR"], 9))  # nothing is sent
        found = {"transport": "tcp", "ip": probe.getsockname()[0]}
    with contextlib.ExitStack() as held:
        for name in ("shell", "iopub", "stdin", "control", "hb"):
            listener = held.enter_context(socket.socket())
            listener.bind((found["ip"], 0))
            found[f"{name}_port"] = listener.getsockname()[1]
    return found


def main() -> int:
    stdin = open(0, "rb", buffering=0)  # noqa: SIM115  (a buffered reader would block the exit)
    order, address = json.loads(stdin.readline()), _address()
    with tempfile.NamedTemporaryFile("w", prefix="kernel-", suffix=".json") as file:
        json.dump({**order["connection"], **address}, file)
        file.flush()
        argv = [part.replace(order["connection_file"], file.name) for part in order["argv"]]
        if argv[1:3] == ["-m", "ipykernel_launcher"]:
            argv[1:3] = ["-c", _START_IPYKERNEL]
        kernel = subprocess.Popen(argv, stdin=subprocess.DEVNULL, start_new_session=True)

        def send(number: int) -> None:
            with contextlib.suppress(OSError):
                os.killpg(kernel.pid, number)

        def obey() -> None:
            for line in stdin:
                send(int(line))
            send(signal.SIGKILL)

        signal.signal(signal.SIGTERM, lambda *_: send(signal.SIGKILL))
        threading.Thread(target=obey, daemon=True).start()
        print(MARK + json.dumps(address), flush=True)
        code = kernel.wait()
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main())
