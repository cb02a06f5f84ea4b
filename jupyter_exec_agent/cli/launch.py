"""Starts a JupyterLab on loopback, for the demo and for the stdio bridge."""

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

START_TIMEOUT_SECS = 120
_STOP_TIMEOUT_SECS = 30
_BROWSER_LOAD_SECS = 4
_MAX_LOG_EXCERPT_CHARS = 1500
# The server shuts down cleanly when its stdin closes, which happens however this process ends.
_STOP_WITH_PARENT = """
import os, signal, threading

def stop_with_parent():
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)

threading.Thread(target=stop_with_parent, daemon=True).start()
"""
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


def watch_url(client: Client) -> str:
    """The address of Lab with the sessions panel open. It does not include the token."""
    return f"{client.url}lab?agent-sessions"
