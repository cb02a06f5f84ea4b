"""The JupyterLab that the demo starts for itself, and the browser that shows it."""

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
from .launch import START_TIMEOUT_SECS, lab_command, lab_environment, start_failure

_STOP_TIMEOUT_SECS = 30
_BROWSER_LOAD_SECS = 4
# The server shuts down cleanly when its stdin closes, which happens however this process ends.
_STOP_WITH_PARENT = """
import os, signal, threading

def stop_with_parent():
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)

threading.Thread(target=stop_with_parent, daemon=True).start()
"""


@contextlib.contextmanager
def temporary_server(root: Path) -> Iterator[Client]:
    """Start a server, and stop it at the end of the `with` block."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            lab_command(root, _STOP_WITH_PARENT),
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
                process.communicate(timeout=_STOP_TIMEOUT_SECS)
            process.kill()


def _connect(process: subprocess.Popen[bytes]) -> Client | None:
    """Wait for the server to listen. None if it exits, times out or lacks the extension."""
    deadline = time.monotonic() + START_TIMEOUT_SECS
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
    """Open it through a private redirect file, which keeps the token off the command line."""
    Path(jupyter_runtime_dir()).mkdir(parents=True, exist_ok=True)
    page = Path(jupyter_runtime_dir(), f"exec-agent-{os.getpid()}-open.html")
    with secure_write(str(page)) as file:
        file.write(f'<meta http-equiv="refresh" content="0;url={html.escape(address)}">')
    stack.callback(page.unlink)
    # A browser in the terminal would block the command, and cannot show JupyterLab.
    has_screen = sys.platform != "linux" or any(
        name in os.environ for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )
    if has_screen and webbrowser.open(page.absolute().as_uri()):
        time.sleep(_BROWSER_LOAD_SECS)
