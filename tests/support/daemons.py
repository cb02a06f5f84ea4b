"""Processes that stand in for other machines. All listen on loopback."""

import contextlib
import hashlib
import os
import socket
import subprocess
import sys
import venv
from pathlib import Path

import psutil

from .server import wait_for

ENVIRONMENTS = Path(__file__).parents[2] / ".test-environments"
# Slurm listens on the address of the machine's name.
AS_LOCALHOST = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def hiding(folder):
    """A prefix for a command that must see an empty folder there."""
    folder.mkdir(parents=True, exist_ok=True)
    mount = 'mount -t tmpfs -o ro none "$0" && exec "$@"'
    return [
        "unshare",
        "--mount",
        *["--map-root-user"] * bool(os.geteuid()),
        "sh",
        "-c",
        mount,
        folder,
    ]


def own_jupyter(home):
    env = {name: value for name, value in os.environ.items() if "JUPYTER" not in name}
    return env | {f"JUPYTER_{n.upper()}_DIR": str(home / n) for n in ("config", "data", "runtime")}


def environment(requirements):
    """The `bin` folder of an environment with these pinned packages. It is made once."""
    stamp = hashlib.sha256(requirements.read_bytes()).hexdigest()[:12]
    folder = ENVIRONMENTS / f"{requirements.stem}-{stamp}"
    if not (folder / "complete").exists():
        venv.create(folder, clear=True, symlinks=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "-q"]
        # Most of it is never imported, and compiling it all takes a minute.
        subprocess.run([*pip, "--no-deps", "--no-compile", "-r", requirements], check=True)
        (folder / "complete").touch()
    return folder / "bin"


@contextlib.contextmanager
def daemon(command, log, *, port=None, **popen):
    with log.open("ab") as file:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **popen
        )

    def listens():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        if port:
            wait_for(listens)
        yield process
    finally:
        family = psutil.Process(process.pid).children(True) if process.poll() is None else []
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(20)
        process.kill()
        process.wait()
        for child in family:
            with contextlib.suppress(psutil.Error):
                child.kill()
