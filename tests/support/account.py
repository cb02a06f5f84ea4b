"""A made-up user account for sandbox tests: a home folder, a project and private files."""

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


class Account:
    """A home folder with a project in it, and the user who owns them and runs the server."""

    def __init__(self, home, isolation, as_ordinary_user):
        self.home = home
        self.isolation = isolation
        self.becomes_nobody = as_ordinary_user and os.getuid() == 0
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
        """Run a server as this user. `prefix` goes before its command."""
        server = Server(
            self.home,
            env={"HOME": str(self.home), "MODEL_API_KEY": SECRET, **(env or {})},
            **{"isolation": self.isolation, **settings},
        )
        server.account = self
        self.write("config/jupyter_server_config.json", "")  # so that the user owns it
        if self.becomes_nobody:
            prefix = (*AS_NOBODY, *prefix)
        server.start(prefix=prefix, cwd=self.home)
        try:
            yield server
        finally:
            server.stop()


@contextlib.contextmanager
def account(isolation, as_ordinary_user=False):
    """A temporary `Account`. Under root, `as_ordinary_user` makes it belong to nobody."""
    if as_ordinary_user and os.getuid() == 0 and (reason := _cannot_become_nobody()):
        pytest.skip(f"root cannot become an ordinary user here: {reason}")
    # Not under /tmp, which bubblewrap replaces, and where no real home folder is.
    home = Path(tempfile.mkdtemp(prefix="sandbox-test-", dir="/var/tmp")).resolve()
    try:
        yield Account(home, isolation, as_ordinary_user)
    finally:
        shutil.rmtree(home)


@functools.cache
def _cannot_become_nobody():
    tried = subprocess.run([*AS_NOBODY, sys.executable, "-c", ""], capture_output=True, text=True)
    if tried.returncode == 0:
        return None
    return tried.stderr[-200:] or f"exit code {tried.returncode}"


def broken_bubblewrap(user):
    """An environment in which bwrap is installed and fails, as on Ubuntu 24.04 or in Docker."""
    script = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    user.write("programs/bwrap", script).chmod(0o755)
    return {"PATH": f"{user.home}/programs:{os.environ['PATH']}"}


def processes_with_argument(server, argument):
    found = []
    for process in server.descendants():
        with contextlib.suppress(psutil.Error):
            if argument in process.cmdline():
                found.append(process)
    return found


def briefing_intro(server):
    """The part of the briefing that tells an agent what code may read and write."""
    return server.http.get("/briefing").text.split("## Create")[0]


def reports_a_writable_project(server):
    not_stopped = " ".join(server.get("/info")["isolation"]["not_stopped"])
    return "Changing the project" in not_stopped or "everything in the project" in not_stopped


def succeeded(run):
    assert run["status"] == "completed", (run["error"], run["stderr"])
    return run


def denial(run):
    """What the notice `sandbox_denied` says of a run that must have failed."""
    assert run["status"] == "failed", run
    found = [notice["message"] for notice in run["notices"] if notice["code"] == "sandbox_denied"]
    assert found, run
    return found[0]
