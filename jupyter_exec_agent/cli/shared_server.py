"""The JupyterLab that a project's stdio bridges share when its owner is not running one.

Two file locks for each project coordinate them. The system releases a lock however its holder
ends, so a bridge that is killed counts as one that left.

- `clients`: each bridge holds it shared, as a lease. The server waits to get it exclusively, which
  happens when the last lease ends, and keeps it while it shuts down.
- `server`: the server holds it from before its start until its exit, so there is never a second.
"""

import contextlib
import fcntl
import hashlib
import os
import secrets
import subprocess
from pathlib import Path
from typing import IO

from jupyter_core.paths import jupyter_runtime_dir

from . import launch

# The server's preamble. It forks to leave the bridge's process tree, which some clients kill whole.
# Its last two arguments are the path of the `clients` lock and the descriptor of the `server` lock.
_STOP_AFTER_LAST_CLIENT = """
import fcntl, os, signal, sys, threading, time

if os.fork():
    os._exit(0)
os.set_inheritable(int(sys.argv.pop()), False)
clients = open(sys.argv.pop(), "r+b")

def stop_after_last_client():
    fcntl.flock(clients, fcntl.LOCK_EX)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(30)
    os._exit(1)

threading.Thread(target=stop_after_last_client, daemon=True).start()
"""


def lease(root: Path) -> IO[bytes]:
    """Keeps the shared server of `root` running until the returned file is closed.

    If that server is shutting down, this waits until it has exited.
    """
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(_open_lock(root, "clients"))
        fcntl.flock(file, fcntl.LOCK_SH)
        stack.pop_all()
    return file


def exists(root: Path) -> bool:
    """Whether `root` has a shared server that is starting, running or shutting down."""
    if not _lock_path(root, "server").exists():
        return False
    with _open_lock(root, "server") as lock:
        return not _try_lock(lock, fcntl.LOCK_SH)


def start(root: Path, log: IO[bytes]) -> str | None:
    """Start the server and return its token, or None if it exists. Take a lease first."""
    with _open_lock(root, "server") as lock:
        if not _try_lock(lock, fcntl.LOCK_EX):
            return None
        token = secrets.token_hex(24)
        command = launch.lab_command(root, _STOP_AFTER_LAST_CLIENT)
        subprocess.run(
            [*command, str(_lock_path(root, "clients")), str(lock.fileno())],
            cwd=root,
            env=launch.lab_environment(token),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
            check=False,
        )
        return token


def _lock_path(root: Path, name: str) -> Path:
    project = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
    return Path(jupyter_runtime_dir(), f"exec-agent-{project}-{name}.lock").absolute()


def _open_lock(root: Path, name: str) -> IO[bytes]:
    """Never remove these files, or two processes could lock different files of the same name."""
    path = _lock_path(root, name)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b")


def _try_lock(file: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
