"""The command that starts a JupyterLab on loopback, for the demo and for the stdio bridge."""

import os
import socket
import sys
from pathlib import Path
from typing import IO

from ..errors import ServerUnreachable

START_TIMEOUT_SECS = 120
_MAX_LOG_EXCERPT_CHARS = 1500
# The token is passed as an argument to override the configuration, which may have turned tokens
# off. It is added inside the process, because any other process can read the real command line.
_RUN_LAB = """
import os, sys
from jupyterlab.labapp import main

token = "IdentityProvider.token=" + os.environ["JUPYTER_TOKEN"]
sys.exit(main([*sys.argv[1:], f"--{token}", f"--Password{token}"]))
"""


def lab_command(root: Path, preamble: str) -> list[str]:
    """`preamble` is Python code that runs first, and arranges for the server to stop."""
    command = [sys.executable, "-P", "-c", preamble + _RUN_LAB]
    command += ["--ip=127.0.0.1", f"--port={_free_port()}", "--no-browser"]
    command += [f"--ServerApp.root_dir={root}", f"--FileContentsManager.root_dir={root}"]
    if os.geteuid() == 0:
        command.append("--allow-root")
    return command


def _free_port() -> int:
    """Given `--port=0`, an older Jupyter Server announces 0 instead of the port that it got.

    If another program takes this port first, the server tries the next and announces that one.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def lab_environment(token: str) -> dict[str, str]:
    return {**os.environ, "JUPYTER_TOKEN": token}


def start_failure(log: IO[bytes]) -> ServerUnreachable:
    """An error that quotes the log, without its INFO lines or any line that holds the token."""
    log.seek(0)
    lines = log.read().decode(errors="replace").splitlines()
    excerpt = "\n".join(
        line for line in lines if not line.startswith("[I") and "token=" not in line
    )
    return ServerUnreachable(
        f"JupyterLab did not start with the extension:\n{excerpt[-_MAX_LOG_EXCERPT_CHARS:]}",
        "Run `jupyter exec-agent doctor`.",
    )
