"""A server that dies at any step of an edit or an undo leaves each file old or new."""

import contextlib
import itertools
import os
import shutil
from unittest import mock

import pytest

from jupyter_exec_agent.workspace import rewriting

from ..support.trees import describe_tree, write_tree
from .conftest import open_project

OLD = {"top.py": "old " * 50, "src/a.py": "old", "src/gone/b.py": "old"}
NEW = {"top.py": "new", "src/a.py": "new " * 50, "src/added.py": "new"}


@contextlib.contextmanager
def at_each_step(on_step):
    """Calls it before and after each call that changes a file, and in the middle of each write."""

    def around(function):
        def wrapper(*arguments, **keywords):
            on_step()
            result = function(*arguments, **keywords)
            on_step()
            return result

        return wrapper

    def copy_in_two_halves(source, target):
        content = source.read()
        target.write(content[: len(content) // 2])
        target.flush()
        on_step()
        target.write(content[len(content) // 2 :])

    with contextlib.ExitStack() as stack:
        for name in ("replace", "rename", "unlink", "mkdir", "rmdir", "fsync"):
            stack.enter_context(mock.patch.object(os, name, around(getattr(os, name))))
        stack.enter_context(mock.patch.object(rewriting, "_exchange", around(rewriting._exchange)))
        stack.enter_context(mock.patch.object(shutil, "copyfileobj", copy_in_two_halves))
        yield


def contents(root):
    return {name: (root / name).read_text() for name in {*OLD, *NEW} if (root / name).exists()}


@pytest.fixture
def changed(start_project):
    """A project after a run that took it from OLD to NEW, and that run."""
    project = start_project()
    root = project.src.parent
    write_tree(root, OLD)
    project.writable.append(root / "top.py")
    project.session = project.simulation.open()

    def code():
        shutil.rmtree(root / "src/gone")
        write_tree(root, NEW)

    return project, project.run(code)


def test_at_every_step_of_an_undo_each_file_is_old_or_new(changed):
    project, run = changed
    root, seen = project.src.parent, []
    inode = (root / "top.py").stat().st_ino
    with at_each_step(lambda: seen.append(contents(root))):
        project.undo(run)
    assert len(seen) > 15
    for found, name in itertools.product(seen, {*OLD, *NEW}):
        assert found.get(name) in (OLD.get(name), NEW.get(name))
    assert contents(root) == OLD
    assert (root / "top.py").stat().st_ino == inode  # so a running kernel can still open it


def test_where_names_cannot_be_swapped_a_file_still_keeps_its_inode(changed, monkeypatch):
    project, run = changed
    monkeypatch.setattr(rewriting, "_exchange", lambda *_: False)
    top = project.src.with_name("top.py")
    inode = top.stat().st_ino
    project.undo(run)
    assert (top.read_text(), top.stat().st_ino) == (OLD["top.py"], inode)


def test_after_a_death_at_any_step_the_next_server_finishes_the_undo(changed, tmp_path_factory):
    """A copy of the project and the record, taken at a step, is what a kill there would leave."""
    project, run = changed
    home, copies = project.src.parents[1], []
    inside = []

    def take_copy():
        state = describe_tree(project.src.parent)
        if not inside and (not copies or copies[-1][0] != state):
            inside.append(True)
            copies.append((state, tmp_path_factory.mktemp("killed") / "home"))
            shutil.copytree(home, copies[-1][1], ignore=shutil.ignore_patterns("reserve", "*-shm"))
            inside.clear()

    with at_each_step(take_copy):
        project.undo(run)
    project.simulation.crash()
    assert len(copies) > 8
    for _, copy in copies:
        shutil.rmtree(home)
        copy.rename(home)
        with open_project(home) as later:
            assert not list(later.src.parent.rglob("*.draft"))
            later.restore(later.simulation.sessions.get(run.session_id), before_run=run.run_id)
            assert contents(later.src.parent) == OLD
