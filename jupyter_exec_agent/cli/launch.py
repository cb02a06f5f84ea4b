"""Starts a JupyterLab of our own on loopback, for the length of a command."""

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

from jupyter_core.paths import jupyter_runtime_dir, secure_write

from ..client import Client
from ..errors import ServerUnreachable

_START_SECS = 120
# The server shuts down cleanly when its stdin closes, and so however this process ends.
_LAB = """
import os, signal, sys, threading
from jupyterlab.labapp import main

def follow_parent():
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)

threading.Thread(target=follow_parent, daemon=True).start()
sys.exit(main())
"""


@contextlib.contextmanager
def own_server(root: Path) -> Iterator[Client]:
    # In the environment, because any process can read a command line.
    token = secrets.token_hex(24)
    command = [sys.executable, "-P", "-c", _LAB, "--ip=127.0.0.1", "--port=0", "--no-browser"]
    command += [f"--ServerApp.root_dir={root}"]
    command += ["--allow-root"] * (os.geteuid() == 0)
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command,
            env={**os.environ, "JUPYTER_TOKEN": token},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C is ours to handle
        )
        try:
            client = _connect(process)
            if client is None:
                log.seek(0)
                raise ServerUnreachable(
                    f"JupyterLab did not start with the extension:\n{_complaints(log.read())}",
                    "Run `jupyter exec-agent doctor`.",
                )
            with client:
                yield client
        finally:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=30)
            process.kill()


def _complaints(log: bytes) -> str:
    """The log less its routine lines, which hold the token."""
    lines = log.decode(errors="replace").splitlines()
    unusual = [line for line in lines if not line.startswith("[I") and "token=" not in line]
    return "\n".join(unusual)[-1500:]


def _connect(process: subprocess.Popen[bytes]) -> Client | None:
    deadline = time.monotonic() + _START_SECS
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
