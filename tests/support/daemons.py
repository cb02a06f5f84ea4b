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
# A prefix for a command that must see the host name localhost. Slurm listens on the address of
# the machine's name.
AS_LOCALHOST = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def hiding_folder(folder):
    """A prefix for a command that must see an empty folder there."""
    folder.mkdir(parents=True, exist_ok=True)
    mount = 'mount -t tmpfs -o ro none "$0" && exec "$@"'
    unshare = ["unshare", "--mount"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    return [*unshare, "sh", "-c", mount, folder]


def isolated_jupyter_env(home):
    """Our environment, with all of Jupyter's folders moved beneath `home`."""
    env = {name: value for name, value in os.environ.items() if "JUPYTER" not in name}
    return env | {f"JUPYTER_{n.upper()}_DIR": str(home / n) for n in ("config", "data", "runtime")}


def environment(requirements):
    """The `bin` folder of an environment with these pinned packages. It is made once."""
    digest = hashlib.sha256(requirements.read_bytes()).hexdigest()[:12]
    folder = ENVIRONMENTS / f"{requirements.stem}-{digest}"
    if not (folder / "complete").exists():
        venv.create(folder, clear=True, symlinks=True)
        # uv unpacks faster than pip, and compiles nothing. Most of it is never imported.
        install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*install, "--python", folder, "-r", requirements], check=True)
        (folder / "complete").touch()
    return folder / "bin"


@contextlib.contextmanager
def daemon(command, log, *, port=None, **popen):
    """Run a command for the length of the block, which begins once it listens on `port`."""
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
        descendants = []
        if process.poll() is None:
            descendants = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(20)
        process.kill()
        process.wait()
        for child in descendants:
            with contextlib.suppress(psutil.Error):
                child.kill()
