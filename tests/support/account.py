"""A made-up account to keep code in: a home, a project, and things that are private."""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from .server import Server

SECRET = "made-up-secret-5c1e"
NOBODY = 65534
AS_NOBODY = (sys.executable, str(Path(__file__).with_name("as_user.py")), str(NOBODY))
WITHOUT_LANDLOCK = (sys.executable, str(Path(__file__).with_name("without_landlock.py")))
_FILES = {
    "diary.txt": SECRET,
    "datasets/table.csv": "a\n1\n",
    "results/old.txt": "old",
    "project/data.csv": "x,y\n1,2\n3,4\n",
    "project/.env": SECRET,
    "project/.git/config": SECRET,
    "project/.venv/pyvenv.cfg": "home = nowhere",
    "project/src/.keep": "kept",
}
_UNUSED = ("jupyterlab", "notebook", "notebook_shim", "jupyter_lsp", "jupyter_server_terminals")


class Account:
    def __init__(self, home, isolation, ordinary):
        self.home, self.isolation = home, isolation
        self.becomes_nobody = ordinary and os.getuid() == 0
        self.uid = NOBODY if self.becomes_nobody else os.getuid()
        for name, text in _FILES.items():
            self.write(name, text)

    def write(self, name, text):
        """The user owns each file, so that only the sandbox can be what refuses it."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        self.own(path, *(parent for parent in path.parents if parent.is_relative_to(self.home)))
        return path

    def own(self, *paths):
        for path in paths:
            os.lchown(path, self.uid, -1)

    @contextlib.contextmanager
    def server(self, prefix=(), env=None, **settings):
        server = Server(
            self.home,
            config={"ServerApp": {"jpserver_extensions": dict.fromkeys(_UNUSED, False)}},
            env={"HOME": str(self.home), "MODEL_API_KEY": SECRET, **(env or {})},
            **{"isolation": self.isolation, **settings},
        )
        server.account = self
        self.write("config/jupyter_server_config.json", "")  # so that the user owns it
        server.start(prefix=(*AS_NOBODY * self.becomes_nobody, *prefix), cwd=self.home)
        try:
            yield server
        finally:
            server.stop()


@contextlib.contextmanager
def account(isolation, ordinary=False):
    if ordinary and os.getuid() == 0 and (reason := _cannot_become_nobody()):
        pytest.skip(f"root cannot become an ordinary user here: {reason}")
    # Not under /tmp, which bubblewrap replaces: a home is not there either.
    home = Path(tempfile.mkdtemp(prefix="sandbox-test-", dir="/var/tmp")).resolve()
    try:
        yield Account(home, isolation, ordinary)
    finally:
        shutil.rmtree(home)


@functools.cache
def _cannot_become_nobody():
    tried = subprocess.run([*AS_NOBODY, sys.executable, "-c", ""], capture_output=True, text=True)
    return tried.returncode and tried.stderr[-200:]


def named(server, word):
    """The server's processes that have this argument."""
    found = []
    for process in server.descendants():
        try:
            found += [process] * (word in process.cmdline())
        except psutil.Error:
            continue
    return found


def succeeded(run):
    assert run["status"] == "completed", (run["error"], run["stderr"])
    return run


def denial(run):
    """What the notice `sandbox_denied` says of a run that must have failed."""
    assert run["status"] == "failed", run
    found = [notice["message"] for notice in run["notices"] if notice["code"] == "sandbox_denied"]
    assert found, run
    return found[0]
