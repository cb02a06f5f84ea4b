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

ADDRESS_PREFIX = "exec-agent-connection "
# `python -m` would import from the working directory first, where a types.py stops the kernel.
# IPython puts that directory back on the path, after the standard library.
_START_IPYKERNEL = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from ipykernel import kernelapp; kernelapp.launch_new_instance()"
)


def _address() -> dict[str, Any]:
    """This node's address on the network that leads to the server, and free ports on it."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((os.environ["SLURM_LAUNCH_NODE_IPADDR"], 9))  # nothing is sent
        found = {"transport": "tcp", "ip": probe.getsockname()[0]}
    with contextlib.ExitStack() as listeners:
        for name in ("shell", "iopub", "stdin", "control", "hb"):
            listener = listeners.enter_context(socket.socket())
            listener.bind((found["ip"], 0))
            found[f"{name}_port"] = listener.getsockname()[1]
    return found


def main() -> int:
    stdin = open(0, "rb", buffering=0)  # noqa: SIM115  (a buffered reader would block the exit)
    request = json.loads(stdin.readline())
    address = _address()
    with tempfile.NamedTemporaryFile("w", prefix="kernel-", suffix=".json") as file:
        json.dump({**request["connection"], **address}, file)
        file.flush()
        argv = [part.replace(request["connection_file"], file.name) for part in request["argv"]]
        if argv[1:3] == ["-m", "ipykernel_launcher"]:
            argv[1:3] = ["-c", _START_IPYKERNEL]
        kernel = subprocess.Popen(argv, stdin=subprocess.DEVNULL, start_new_session=True)

        def signal_kernel(signum: int) -> None:
            with contextlib.suppress(OSError):
                os.killpg(kernel.pid, signum)

        def forward_signals() -> None:
            for line in stdin:
                signal_kernel(int(line))
            signal_kernel(signal.SIGKILL)

        signal.signal(signal.SIGTERM, lambda *_: signal_kernel(signal.SIGKILL))
        threading.Thread(target=forward_signals, daemon=True).start()
        print(ADDRESS_PREFIX + json.dumps(address), flush=True)
        exit_code = kernel.wait()
    return exit_code if exit_code >= 0 else 128 - exit_code  # a signal, as a shell reports it


if __name__ == "__main__":
    sys.exit(main())
