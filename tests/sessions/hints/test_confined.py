"""Everyday work that the sandbox gets in the way of either works, or gets a hint that does."""

import contextlib
import io
import os
import re
import shutil
import sqlite3
import subprocess
import tarfile

import pytest

from ...support.account import account, succeeded
from ...support.server import notices
from .helpers import hint

pytestmark = pytest.mark.needs("git", "git")
needs_root = pytest.mark.needs_root


def make_archive(path, folder_mode):
    with tarfile.open(path, "w") as archive:
        folder = tarfile.TarInfo("tool")
        folder.type = tarfile.DIRTYPE
        folder.mode = folder_mode
        script = tarfile.TarInfo("tool/run.sh")
        script.mode = 0o755
        script.mtime = 1000
        for member in (folder, script):
            member.uid = member.gid = 1234
            archive.addfile(member, io.BytesIO())


@pytest.fixture(scope="module", params=["bubblewrap", "landlock"])
def server(request, require):
    require(request.param)
    with account(request.param) as made:
        project = made.home / "project"
        shutil.rmtree(project / ".git")
        subprocess.run(["git", "init", "-q", project], check=True)
        make_archive(project / "tool.tar", 0o755)
        make_archive(project / "read-only.tar", 0o555)
        with open_wal_database(project / "sales #1.db"):
            pass
        with made.server() as started:
            yield started


@pytest.fixture(scope="module")
def shared_session(server):
    return server.session()


def open_wal_database(path):
    database = sqlite3.connect(path)
    database.executescript("pragma journal_mode=wal; create table t(x); insert into t values(7)")
    return contextlib.closing(database)


def test_a_wal_database_in_the_project_is_read_with_the_hints_call(server, shared_session):
    opened = shared_session.run("import sqlite3\ndb = sqlite3.connect('../sales #1.db')")
    assert notices(succeeded(opened)) == []
    advice = hint(shared_session.run("db.execute('select x from t')"))
    [call] = re.findall(r"sqlite3\.connect\(.*?uri=True\)", advice)
    run = shared_session.run(f"{call}.execute('select x from t').fetchone()[0]")
    assert (run["result"], notices(run)) == (7, [])


def test_a_wal_database_that_the_person_has_open_is_simply_read(server, shared_session):
    with open_wal_database(server.root / "src/live.db"):
        code = "import sqlite3\nsqlite3.connect('../src/live.db').execute('select x from t')"
        assert shared_session.run(f"{code}.fetchone()[0]")["result"] == 7


@needs_root
@pytest.mark.parametrize(
    ("name", "language", "code"),
    [
        ("tar", "shell", "tar xf ../tool.tar -C tar"),
        ("tarfile", "python", "import shutil; shutil.unpack_archive('../tool.tar', 'tarfile')"),
        ("cp", "shell", "cp -a ../src/tool cp/ && cp -p ../src/tool/run.sh cp/tool/"),
    ],
)
def test_root_unpacks_and_copies_files_of_another_owner(
    server, shared_session, name, language, code
):
    subprocess.run(["tar", "xf", "../tool.tar"], cwd=server.root / "src", check=True)
    (server.workspace / name).mkdir()
    run = succeeded(shared_session.run(code, language=language))
    made = (server.workspace / name / "tool/run.sh").stat()
    assert (made.st_mode & 0o777, made.st_mtime, made.st_uid) == (0o755, 1000, 0)
    assert (run["stderr"], notices(run)) == ("", [])


@needs_root
def test_chown_changes_nothing_and_says_so(server, shared_session):
    run = shared_session.run("touch own; chown 1234:1234 own ../data.csv", language="shell")
    assert "changes nothing" in hint(run)
    for path in (server.workspace / "own", server.root / "data.csv"):
        assert (path.stat().st_uid, path.stat().st_gid) == (0, os.getegid())


@needs_root
def test_an_archive_with_a_read_only_folder_is_unpacked_with_the_hints_call(server, shared_session):
    run = shared_session.run("mkdir first; tar xf ../read-only.tar -C first", language="shell")
    assert notices(run) == ["hint"]
    [call] = re.findall("`(.*)`", hint(run))
    call = call.replace("ARCHIVE", "../read-only.tar").replace("FOLDER", "second")
    succeeded(shared_session.run(call, language="shell"))
    assert (server.workspace / "second/tool/run.sh").exists()


def test_a_rename_from_the_temporary_folder_works_or_names_what_does(server, shared_session):
    run = shared_session.run(
        "import os, tempfile\nmade = tempfile.mkstemp()[1]\nos.replace(made, 'result')"
    )
    if server.account.isolation == "bubblewrap" or run["error"]:
        assert "shutil.move" in hint(run)
        succeeded(shared_session.run("import shutil; shutil.move(made, 'result')"))
    assert (server.workspace / "result").exists()


def test_git_commits_in_a_workspace_inside_the_persons_repository(server, session):
    commit = "touch notes && git add notes && git commit -qm first && git log --format=%an"
    assert "git init" in hint(session.run(commit, language="shell"))
    run = succeeded(session.run(f"git init -q && {commit}", language="shell"))
    assert (run["stdout"], notices(run)) == ("Jupyter agent\n", [])
    again = (
        "git config user.name Ada && git commit -qm second --allow-empty && git log -1 --format=%an"
    )
    assert session.run(again, language="shell")["stdout"] == "Ada\n"


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "import sqlite3; sqlite3.connect('no/such/folder.db')"),
        ("python", "import os; os.replace('missing', 'other')"),
        ("python", "assert 'Invalid cross-device link' == 'unable to open database file'"),
        ("shell", "tar xf missing.tar"),
        ("shell", '(cd "$TMPDIR" && git status)'),
    ],
)
def test_an_ordinary_mistake_gets_no_hint(shared_session, language, code):
    run = shared_session.run(code, language=language)
    assert (run["status"], notices(run)) == ("failed", [])
