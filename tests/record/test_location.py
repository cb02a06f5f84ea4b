"""The choice of a project's record, without a server."""

import contextlib
import os
import shutil
import subprocess

import pytest

from jupyter_exec_agent.models import Isolation
from jupyter_exec_agent.record import catalog, folder_identity
from jupyter_exec_agent.record.location import find_paths
from jupyter_exec_agent.record.records import SessionRecord
from jupyter_exec_agent.record.store import Store
from jupyter_exec_agent.settings import ExecAgentSettings, Paths

LONG_AGO_NS = 1_700_000_000_123_456_789


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "data"))
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)


def record_folder(root, **settings):
    os.makedirs(root, exist_ok=True)
    return find_paths(ExecAgentSettings(**settings), root).state


def record_session_in(root, *, from_first_release=False, **settings):
    """Record a session there. With `from_first_release`, the record is as 0.1.0 left it."""
    os.makedirs(root, exist_ok=True)
    settings = ExecAgentSettings(**settings)
    paths = Paths.of(settings, root) if from_first_release else find_paths(settings, root)
    session_id = f"session-{os.urandom(5).hex()}"
    notebook = paths.notebooks / f"{session_id}.ipynb"
    for folder in (paths.notebooks, paths.workspace):
        folder.mkdir(parents=True, exist_ok=True)
    notebook.write_text("{}")
    os.utime(notebook, ns=(LONG_AGO_NS, LONG_AGO_NS))
    with contextlib.closing(Store(paths.state)) as store:
        session = SessionRecord(
            session_id=session_id,
            name=None,
            language="python",
            provider="local",
            kernel_name="python3",
            isolation=Isolation(backend="none", network=True, description=""),
            cwd=".",
            notebook_name=notebook.name,
            environment={"project_dir": str(paths.root), "workspace_dir": str(paths.workspace)},
        )
        store.save_session(session)
        store.save_notebook_stamps(session_id, [f"2:{LONG_AGO_NS}"], is_stale=False)
    if not from_first_release:
        catalog.register_project(settings, paths)
    return paths.state


def shell(command):
    git = (
        'git() { command git -c user.name=t -c user.email=t@example.org -c commit.gpgsign=0 "$@"; }'
    )
    subprocess.run(["bash", "-ec", f"{git}\n{command}"], check=True, capture_output=True)


COMMITTED = "git -C a init; git -C a add .; git -C a commit -m All"
# What happens to the project `a`, the folder that is opened next, and whether it has a's history.
STORIES = [
    (":", "a", True),
    ("mv a b", "b", True),
    ("mv a elsewhere/b", "elsewhere/b", True),
    ("ln -s a link", "link", True),
    ("mv a b; ln -s b a", "a", True),
    ("cp -a a elsewhere/b; rm -r a", "elsewhere/b", True),
    ("tar cf a.tar a; rm -r a; tar xf a.tar", "a", True),
    ("cp -r a b", "b", False),
    ("cp -a a b", "b", False),
    ("cp -a a b", "a", True),
    (f"{COMMITTED}; git clone a b", "b", False),
    ("mv a b; mkdir a", "a", False),
    ("mv a elsewhere/b; mkdir a", "a", False),
    ("rm -r a; mkdir a", "a", False),
]
# These need the identity of the folder, which 0.1.0 did not note.
IDENTITY_STORIES = [
    ("mv a b; rm -r b/agent-*", "b", True),
    ("rm -r a/agent-*", "a", True),
    ("mv a b; cp -a b a", "a", False),
    ("mv a b; cp -a b elsewhere/c", "elsewhere/c", False),
    ("mv a elsewhere/b; cp -r elsewhere/b a", "a", False),
    (f"{COMMITTED}; mv a elsewhere/b; git clone elsewhere/b a", "a", False),
]


@pytest.mark.parametrize(("story", "opened", "has_history"), STORIES + IDENTITY_STORIES)
def test_a_history_belongs_to_one_folder(story, opened, has_history):
    record = record_session_in("a")
    shell(story)
    assert (record_folder(opened) == record) == has_history


@pytest.mark.parametrize(("story", "opened", "has_history"), STORIES)
def test_a_history_from_the_first_release_belongs_to_one_folder(story, opened, has_history):
    record = record_session_in("a", from_first_release=True)
    shell(story)
    assert (record_folder(opened) == record) == has_history


def test_a_record_of_the_first_release_is_found_without_its_notebooks():
    record = record_session_in("a", from_first_release=True)
    shell("rm -r a/agent-*")
    assert record_folder("a") == record


def test_projects_that_swap_names_keep_their_own():
    first, second = record_session_in("a"), record_session_in("b")
    shell("mv a c; mv b a; mv c b")
    assert (record_folder("b"), record_folder("a")) == (first, second)


def test_a_new_project_at_the_old_path_keeps_its_own_beside_the_old_one():
    first = record_session_in("a")
    shell("mv a b")
    second = record_session_in("a")
    assert first != second
    assert (record_folder("b"), record_folder("a")) == (first, second)


@pytest.mark.parametrize("has_birth_time", [True, False])
def test_a_reused_inode_is_another_folder(monkeypatch, has_birth_time):
    plain = folder_identity.FolderIdentity

    def on_one_inode(inode, birth_time_ns):
        return plain(inode=7, birth_time_ns=birth_time_ns if has_birth_time else None)

    monkeypatch.setattr(folder_identity, "FolderIdentity", on_one_inode)
    record = record_session_in("a")
    shell("mv a b")
    assert record_folder("b") == record
    shell("rm -r b; mkdir a")
    assert record_folder("a") != record


def test_nothing_is_written_to_the_project_so_it_may_be_read_only(tmp_path):
    outside = {name: str(tmp_path / name) for name in ("sandbox_dir", "notebook_dir")}
    record = record_session_in("a", **outside)
    assert os.listdir("a") == []
    shell("mv a elsewhere/b")
    assert record_folder("elsewhere/b", **outside) == record
    assert record_folder("a", **outside) != record


def test_looking_for_a_record_creates_nothing(tmp_path):
    assert not record_folder("a").exists()
    assert not (tmp_path / "data").exists()


def test_an_explicit_state_dir_is_used_as_given(tmp_path):
    record_session_in("a")
    assert record_folder("a", state_dir=str(tmp_path / "mine")) == tmp_path / "mine"
    assert record_folder("a", state_dir=".record") == tmp_path / "a/.record"


def test_opening_a_record_by_state_dir_gives_it_to_that_project():
    record = record_session_in("a")
    record_session_in("b", state_dir=str(record))
    assert record_folder("b") == record
    assert record_folder("a") != record


@pytest.mark.parametrize(
    ("settings", "planted_in", "then", "opened"),
    [
        ({}, "mine/agent-workspace/sub", ":", "mine/agent-workspace/sub"),
        ({}, "mine/agent-workspace/sub", "mv mine ours", "ours/agent-workspace/sub"),
        ({"write_paths": ["../common"]}, "common/sub", ":", "common/sub"),
        ({"sandbox_dir": "."}, "mine", ":", "mine"),
        ({"sandbox_dir": "."}, "mine", "cp -a mine ours; rm -r mine", "ours"),
    ],
)
def test_code_that_plants_another_projects_notebooks_does_not_get_its_history(
    settings, planted_in, then, opened
):
    other = record_session_in("other")
    record_session_in("mine", **settings)
    shutil.copytree("other/agent-notebooks", f"{planted_in}/agent-notebooks", dirs_exist_ok=True)
    shell(f"mv other elsewhere; {then}")
    assert (
        record_folder(opened, sandbox_dir=settings.get("sandbox_dir", "agent-workspace")) != other
    )


def test_a_history_that_the_first_release_kept_under_the_servers_root_is_kept():
    old, current = (
        record_session_in("started-in", from_first_release=True),
        record_session_in("a-project"),
    )
    os.mkdir("served")
    settings = ExecAgentSettings()
    assert find_paths(settings, "served", server_root_dir="started-in").state == old
    assert find_paths(settings, "served", server_root_dir="a-project").state != current
