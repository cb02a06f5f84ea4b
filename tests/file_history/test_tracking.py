"""Which changes a run is given, on a real disk and with simulated kernels."""

import mmap
import os
import shutil
import sys
from pathlib import Path

import pytest

from jupyter_exec_agent.file_history import listing, watcher
from jupyter_exec_agent.file_history.index import FileIndex

from ..support.simulation import notice_codes
from ..support.trees import write_tree
from .conftest import kinds

needs_inotify = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")


def test_a_run_lists_what_it_added_modified_and_deleted(project):
    src = project.src
    write_tree(src, {"same.py": "1", "edited.py": "1", "gone.py": "1", "old/a": "1", "run.sh": ""})

    def code():
        write_tree(src, {"same.py": "1", "edited.py": "2", "new/deep/b": "", "temporary": ""})
        write_tree(src, {"__pycache__/same.pyc": "", "new/.pytest_cache/v": ""})
        write_tree(project.simulation.paths.workspace, {"out.csv": "", ".exec_agent/home/x": ""})
        for name in ("gone.py", "temporary"):
            (src / name).unlink()
        (src / "old").rename(src / "moved")
        (src / "run.sh").chmod(0o755)
        (src / "link").symlink_to("/etc")
        os.mkfifo(src / "pipe")

    run = project.run(code)
    assert kinds(run) == {
        **dict.fromkeys(["new/deep/b", "moved/a", "link", "out.csv"], "added"),
        **dict.fromkeys(["edited.py", "run.sh"], "modified"),
        **dict.fromkeys(["gone.py", "old/a"], "deleted"),
    }
    assert [change.root for change in run.changes] == ["project"] * 7 + ["workspace"]
    assert not any(change.also_by or change.not_kept for change in run.changes)
    # A folder that was moved is still followed.
    assert kinds(project.run(lambda: write_tree(src, {"moved/a": "2"}))) == {"moved/a": "modified"}


def test_what_changed_between_runs_is_no_runs_change(project):
    project.run(lambda: write_tree(project.src, {"a": "agent"}))
    write_tree(project.src, {"a": "person", "b/c": "person"})
    assert project.run(lambda: None).change_count == 0


def test_a_change_that_keeps_size_and_time_is_found(project):
    file = project.src / "a"
    file.write_text("before")
    project.run(lambda: None)

    def code():
        times = file.stat()
        with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as memory:
            memory[:] = b"after!"
        os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))

    assert kinds(project.run(code)) == {"a": "modified"}


def test_two_sessions_that_run_at_once_both_get_the_change_as_uncertain(project):
    workspace = project.simulation.paths.workspace
    project.writable = [workspace]
    other = project.simulation.open()
    first = project.begin()
    write_tree(workspace, {"alone": ""})
    second = project.begin(other)
    write_tree(workspace, {"together": ""})
    write_tree(project.src, {"only-the-first-can": ""})
    authors = [{c.path: c.also_by for c in project.end(run).changes} for run in (second, first)]
    assert authors[0] == {"together": "agent"}
    assert authors[1] == {"alone": None, "together": "agent", "src/only-the-first-can": None}


def test_an_edit_during_a_job_is_the_edits_alone(project):
    write_tree(project.src, {"a": "one"})
    job = project.begin()
    write_tree(project.src, {"log": ""})
    assert kinds(project.edit("a", "one", "two")) == {"a": "modified"}
    assert kinds(project.end(job)) == {"log": "added"}


def test_the_list_is_bounded_and_counted(project):
    run = project.run(lambda: write_tree(project.src, {f"{n:04}": "" for n in range(1200)}))
    assert (len(run.changes), run.change_count) == (20, 1200)


@needs_inotify
def test_a_run_that_changes_nothing_looks_at_no_file(start_project, monkeypatch):
    project = start_project()
    write_tree(project.src, {"a/b": ""})
    project.run(lambda: None)
    monkeypatch.delattr(FileIndex, "update_trees")
    assert project.run(lambda: None).status == "cancelled"


@needs_inotify
def test_nothing_is_missed_when_the_event_queue_overflows(start_project):
    project = start_project()
    write_tree(project.src, {"last": "1", "a": "", "b": ""})
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())

    def code():
        for _ in range(limit // 2 + 1):  # two files by turns, since a repeated event is dropped
            os.utime(project.src / "a")
            os.utime(project.src / "b")
        write_tree(project.src, {"last": "2"})

    assert kinds(project.run(code)) == {"last": "modified"}


@needs_inotify
@pytest.mark.parametrize("cause", ["a network's file system", "no watches are left"])
def test_it_scans_where_changes_are_not_reported(start_project, monkeypatch, cause):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(watcher.INotify, "read", lambda *_, **__: [])
    if cause == "no watches are left":
        monkeypatch.setattr(watcher.INotify, "add_watch", refuse)
    else:
        monkeypatch.setattr(watcher, "file_system_of", lambda path: "nfs4")
    project = start_project()
    project.run(lambda: None)
    assert kinds(project.run(lambda: write_tree(project.src, {"a/b": ""}))) == {"a/b": "added"}


def test_a_granted_file_or_folder_that_is_replaced_is_still_followed(start_project):
    project = start_project()
    top = project.src.with_name("top.py")
    top.write_text("1")
    project.writable.append(top)
    session = project.simulation.open()
    project.run(lambda: None, session)
    top.with_suffix(".new").write_text("2")
    top.with_suffix(".new").replace(top)
    shutil.rmtree(project.src)
    project.run(lambda: None, session)
    project.src.mkdir()
    run = project.run(lambda: write_tree(top.parent, {"top.py": "3", "src/a": ""}), session)
    assert kinds(run) == {"top.py": "modified", "a": "added"}


def test_a_folder_with_too_many_files_is_named_once_and_left_out(start_project, monkeypatch):
    monkeypatch.setattr(listing, "MAX_ENTRIES", 10)
    project = start_project()
    write_tree(project.src, {f"images/{n}": "" for n in range(20)})
    first = project.run(lambda: write_tree(project.src, {"a": "", "images/0": "changed"}))
    assert kinds(first) == {"a": "added"}
    assert notice_codes(first) == ["changes_not_tracked"]
    assert str(project.src / "images") in first.notices[0].message

    def shrink():
        for number in range(15):
            (project.src / f"images/{number}").unlink()
        (project.src / "images").chmod(0o700)  # so that it is listed again at once

    # The files that remain were there before, so an undo must not take them for new.
    second = project.run(shrink)
    assert (second.change_count, second.notices) == (0, [])
    assert kinds(project.run((project.src / "images/19").unlink)) == {"images/19": "deleted"}


def test_with_tracking_off_only_the_file_tools_are_recorded(start_project):
    project = start_project(track_changes="off")
    assert project.run(lambda: write_tree(project.src, {"a": "one"})).change_count == 0
    assert project.undo(project.edit("a", "one", "two")) == {"a": "reverted"}
    assert (project.src / "a").read_text() == "one"


def test_a_run_that_a_crash_cut_off_has_its_changes(project):
    write_tree(project.src, {"a": "precious"})
    run = project.begin()
    (project.src / "a").unlink()
    project.restart()
    record = project.simulation.store.run(run.id)
    assert [(c.path, c.kind, c.also_by) for c in record.changes] == [
        ("src/a", "deleted", "unknown")
    ]
    assert project.undo(record) == {"a": "conflict"}
    assert project.undo(record, paths=["src"]) == {"a": "reverted"}
    assert (project.src / "a").read_text() == "precious"
