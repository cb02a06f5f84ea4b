"""Starts a JupyterLab of our own on loopback."""

import contextlib
import html
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from jupyter_core.paths import jupyter_runtime_dir, secure_write

from ..client import Client
from ..errors import ServerUnreachable

START_SECS = 120
# The server shuts down cleanly when its stdin closes, and so however this process ends.
_FOLLOW_PARENT = """
import os, signal, threading

def follow_parent():
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)

threading.Thread(target=follow_parent, daemon=True).start()
"""
# As an argument the token overrides the configuration, which may have turned tokens off. It is
# added here because any process can read the real command line.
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
    """It quotes the log, less its routine lines, which hold the token."""
    log.seek(0)
    lines = log.read().decode(errors="replace").splitlines()
    unusual = "\n".join(
        line for line in lines if not line.startswith("[I") and "token=" not in line
    )
    return ServerUnreachable(
        f"JupyterLab did not start with the extension:\n{unusual[-1500:]}",
        "Run `jupyter exec-agent doctor`.",
    )


@contextlib.contextmanager
def own_server(root: Path) -> Iterator[Client]:
    """A server for the length of the block."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            lab_command(root, _FOLLOW_PARENT),
            env=lab_environment(secrets.token_hex(24)),
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C is ours to handle
        )
        try:
            client = _connect(process)
            if client is None:
                raise start_failure(log)
            with client:
                yield client
        finally:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=30)
            process.kill()


def _connect(process: subprocess.Popen[bytes]) -> Client | None:
    deadline = time.monotonic() + START_SECS
    while process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.1)
        try:
            server = json.loads(
                Path(jupyter_runtime_dir(), f"jpserver-{process.pid}.json").read_bytes()
            )
            socket.create_connection(("127.0.0.1", server["port"]), 5).close()
        except (OSError, ValueError):
            continue
        client = Client(server["url"], server["token"])
        try:
            client.tools()
        except ServerUnreachable:  # the extension did not load, and the log says why
            client.close()
            return None
        return client
    return None


def open_browser(address: str, stack: contextlib.ExitStack) -> None:
    """Through a private file, as Jupyter does, which keeps the token off the command line."""
    Path(jupyter_runtime_dir()).mkdir(parents=True, exist_ok=True)
    page = Path(jupyter_runtime_dir(), f"exec-agent-{os.getpid()}-open.html")
    with secure_write(str(page)) as file:
        file.write(f'<meta http-equiv="refresh" content="0;url={html.escape(address)}">')
    stack.callback(page.unlink)
    # A browser in the terminal would hold the command up, and cannot show JupyterLab.
    has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & {
        *os.environ
    }
    if has_screen and webbrowser.open(page.absolute().as_uri()):
        time.sleep(4)  # for it to load


def watch_url(client: Client) -> str:
    """Without the token."""
    return f"{client.url}lab?agent-sessions"
