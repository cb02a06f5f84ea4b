"""Which history a server shows for a project, and where it keeps it."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ..support.commands import json_report, save_export
from ..support.server import Server, Session

pytestmark = pytest.mark.integration

# What NFS answers when its lock daemon is not running.
NO_LOCKS = """
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
static int without_locks(int file, int command, void *argument) {
    if (command == F_SETLK || command == F_SETLKW || command == F_GETLK) {
        errno = ENOLCK;
        return -1;
    }
    return syscall(SYS_fcntl, file, command, argument);
}
int old_name(int, int, void *) __asm__("fcntl") __attribute__((alias("without_locks")));
int new_name(int, int, void *) __asm__("fcntl64") __attribute__((alias("without_locks")));
"""
INSTALL_A_PROGRAM = """\
import os, sys
program = os.path.dirname(sys.executable) + "/greet"
open(program, "w").write(f"#!{sys.executable}\\nprint(1)")
os.chmod(program, 0o755)"""


@pytest.fixture
def open_project(tmp_path):
    """Starts one user's server in a folder, after stopping their last one."""
    servers = []

    def start(root, **arguments):
        if servers:
            servers[-1].stop()
        servers.append(Server(tmp_path / "home", root=root, **arguments).start())
        return servers[-1]

    yield start
    servers[-1].stop()


def session_names(server):
    return [session["name"] for session in server.get("/sessions")["sessions"]]


def test_a_renamed_project_keeps_its_history_and_programs_and_its_old_path_does_not(
    open_project, tmp_path
):
    old, new = tmp_path / "old", tmp_path / "new"
    server = open_project(old)
    server.http.put("/files/input.txt", content="42")
    session = server.session(name="analysis")
    session.run(f"print(open({str(old / 'agent-workspace/input.txt')!r}).read())")
    (tmp_path / "downloads/deep").mkdir(parents=True)
    early_export = save_export(session, tmp_path / "downloads/deep")
    session.run(INSTALL_A_PROGRAM)
    server.stop()
    old.rename(new)

    server = open_project(old)
    assert session_names(server) == []
    server.http.put("/files/input.txt", content="another project's")
    server.session(name="unrelated").close()
    assert json_report(server.home, "replay", early_export)["same"] == 1

    server = open_project(new)
    assert session_names(server) == ["analysis"]
    session = Session(server, server.get("/sessions/analysis"))
    session.run(f"import os\nopen({str(new / 'agent-workspace/more.txt')!r}, 'w')\nos.getcwd()")
    assert server.get(f"{session.path}/verification")["verified"]
    replayed = server.post(f"{session.path}/replay", wait_secs=100)
    assert replayed["same"] == 3, replayed
    run = session.run("greet && pip --version", language="shell")
    assert run["exit_code"] == 0, run["stderr"]


def test_the_history_follows_a_move_to_another_disk_and_not_a_copy(open_project, tmp_path):
    original = tmp_path / "original"
    server = open_project(original)
    server.session(name="analysis").close()
    server.stop()
    shutil.copytree(original, tmp_path / "copy", symlinks=True)
    assert session_names(open_project(tmp_path / "copy")) == []
    with tempfile.TemporaryDirectory(dir="/dev/shm" if sys.platform == "linux" else None) as disk:
        server = open_project(Path(shutil.move(original, disk)))
        assert session_names(server) == ["analysis"]
        server.stop()


def test_the_project_is_the_folder_that_the_contents_manager_serves(start_server, tmp_path):
    server = start_server(config={"FileContentsManager": {"root_dir": str(tmp_path)}})
    session = server.session()
    session.run("open('result.txt', 'w').write('seen')")
    contents = f"{server.url}api/contents"
    session.close()
    assert server.http.get(f"{contents}/{session.created['notebook_path']}").status_code == 200
    assert server.http.get(f"{contents}/agent-workspace/result.txt").json()["content"] == "seen"
    assert server.get("/info")["project_dir"] == str(tmp_path)


@pytest.mark.needs("gcc", "gcc")
@pytest.mark.skipif(sys.platform != "linux", reason="It needs LD_PRELOAD")
def test_a_file_system_without_locks_is_named_as_the_cause(start_server, tmp_path):
    library = tmp_path / "no-locks.so"
    compiler = ["gcc", "-shared", "-fPIC", "-o", library, "-x", "c", "-"]
    subprocess.run(compiler, input=NO_LOCKS, text=True, check=True)
    server = start_server(env={"LD_PRELOAD": str(library)}, state_dir=str(tmp_path / "state"))
    refusal = server.http.post("/sessions").json()
    assert refusal["code"] == "storage_unavailable"
    assert "file locks" in refusal["message"]
    assert "state_dir" in refusal["hint"]
