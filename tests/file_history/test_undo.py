"""What an undo puts back, and what it leaves alone."""

import os
import shutil

import pytest

from jupyter_exec_agent.errors import InvalidArgument, NotFound, SessionBusy, SessionClosed
from jupyter_exec_agent.settings import KiB, MiB

from ..support.simulation import notice_codes
from ..support.trees import describe_tree, write_tree
from .conftest import kinds


def test_an_undo_and_its_undo_give_each_state_byte_for_byte(project):
    src = project.src
    write_tree(src, {"file": "1", "folder/inner": "2", "run.sh": "3", os.fsdecode(b"\xff\n"): "4"})
    (src / "empty").mkdir(mode=0o700)
    (src / "link").symlink_to("file")
    before = describe_tree(src)

    def code():
        shutil.rmtree(src / "folder")
        for name in ("file", "link", os.fsdecode(b"\xff\n")):
            (src / name).unlink()
        (src / "empty").rmdir()
        write_tree(src, {"folder": "now a file", "file/now/a": "folder", "link": "no link"})
        (src / "run.sh").chmod(0o700)

    run = project.run(code)
    after = describe_tree(src)
    undo = project.restore(before_run=run.run_id)
    assert undo.file_counts == {"reverted": 7}
    assert describe_tree(src) == before
    project.restore(before_run=undo.run_id)
    assert describe_tree(src) == after


def test_a_file_that_was_changed_since_is_a_conflict(project):
    write_tree(project.src, dict.fromkeys(["edited", "deleted", "between", "untouched"], "0"))

    def code():
        write_tree(project.src, dict.fromkeys(["edited", "between", "untouched", "new/a"], "1"))
        (project.src / "deleted").unlink()

    run = project.run(code)
    theirs = dict.fromkeys(["edited", "deleted", "between", "new/theirs"], "the person's")
    write_tree(project.src, theirs)
    project.run(lambda: write_tree(project.src, {"between": "the person's, and more"}))
    assert project.undo(run) == {
        **dict.fromkeys(["edited", "deleted", "between"], "conflict"),
        **dict.fromkeys(["untouched", "new/a"], "reverted"),
    }
    assert all((project.src / name).read_text().startswith("the person's") for name in theirs)


def test_one_run_or_one_file_can_be_reverted_alone(project):
    first = project.run(lambda: write_tree(project.src, {"a": "", "b": ""}))
    project.run(lambda: write_tree(project.src, {"c": "", "d": ""}))
    project.restore(only_run=first.run_id)
    project.restore(paths=["src/d"])
    assert os.listdir(project.src) == ["c"]
    with pytest.raises(NotFound, match="src/e"):
        project.restore(paths=["src/e"])
    with pytest.raises(InvalidArgument):
        project.restore()


def test_a_change_that_may_be_anothers_is_reverted_only_by_name(project):
    other = project.begin(project.simulation.open())
    run = project.run(lambda: write_tree(project.src, {"a": ""}))
    project.end(other)
    assert project.undo(run) == {"a": "conflict"}
    assert project.undo(run, paths=["src/a"]) == {"a": "reverted"}


def test_what_a_person_saved_during_a_run_is_theirs_to_revert(project):
    def save():
        write_tree(project.src, {"a": "the person's"})
        project.managers.files.tracker.note_write(project.src / "a", "human")

    run = project.run(save)
    assert run.changes[0].also_by == "human"
    assert project.undo(run, paths=["src/a"]) == {"a": "conflict"}
    assert project.undo(run, paths=["src/a"], by_person=True) == {"a": "reverted"}
    assert "human_activity" in notice_codes(project.run(lambda: None))


def test_no_symlink_is_followed(project, tmp_path):
    write_tree(project.src, {"folder/deleted": "old", "edited": "old"})
    write_tree(tmp_path, {"outside/added": "new", "outside/target": "new"})
    outside = describe_tree(tmp_path / "outside")

    def code():
        write_tree(project.src, {"folder/added": "new", "edited": "new"})
        (project.src / "folder/deleted").unlink()

    run = project.run(code)
    shutil.rmtree(project.src)
    project.src.mkdir()
    (project.src / "folder").symlink_to(tmp_path / "outside")
    (project.src / "edited").symlink_to(tmp_path / "outside/target")
    found = project.undo(run)
    assert (found["folder/deleted"], found["edited"]) == ("conflict", "conflict")
    assert describe_tree(tmp_path / "outside") == outside


def test_a_hard_link_is_not_written_through(project):
    top = project.src.with_name("top.py")
    write_tree(top.parent, {"top.py": "top", "src/other": "other"})
    project.writable = [top.parent]
    session = project.simulation.open()

    def code():
        top.unlink()
        os.link(project.src / "other", top)

    project.restore(session, before_run=project.run(code, session).run_id)
    assert (top.read_text(), (project.src / "other").read_text()) == ("top", "other")


def test_an_agent_needs_its_grant_and_an_open_session_but_a_person_does_not(project):
    run = project.run(lambda: write_tree(project.src, {"a": ""}))
    project.may_write = False
    assert project.undo(run) == {"a": "conflict"}
    project.simulation.call(project.simulation.sessions.close(project.session.id))
    with pytest.raises(SessionClosed):
        project.undo(run)
    assert project.undo(run, by_person=True) == {"a": "reverted"}


def test_a_run_that_has_not_ended_is_not_undone(project):
    with pytest.raises(SessionBusy):
        project.restore(before_run=project.begin().id)


def test_a_large_file_is_listed_as_not_kept_and_is_never_destroyed(start_project):
    project = start_project(file_history_max_file_bytes=10)
    src = project.src
    write_tree(src, {name: name * 20 for name in ("deleted", "rewritten", "data/moved")})

    def code():
        (src / "deleted").unlink()
        (src / "data").rename(src / "raw")
        write_tree(src, {"rewritten": "short", "added": "added" * 20})

    run = project.run(code)
    after = describe_tree(src)
    assert {c.path for c in run.changes if c.not_kept} == {
        f"src/{name}" for name in ("deleted", "rewritten", "data/moved")
    }
    undo = project.restore(before_run=run.run_id)
    assert {file.path: file.outcome for file in undo.files if file.outcome != "reverted"} == {
        "src/deleted": "not_kept",
        "src/rewritten": "not_kept",
    }
    assert sorted(describe_tree(src)) == ["data", "data/moved", "rewritten"]
    assert (src / "data/moved").read_text() == "data/moved" * 20
    project.restore(before_run=undo.run_id)
    assert describe_tree(src) == after


def test_a_file_that_finds_no_room_is_not_removed(start_project):
    project = start_project(history_max_bytes=64 * KiB)
    run = project.run(lambda: write_tree(project.src, {"result": os.urandom(100 * KiB)}))
    assert project.undo(run) == {"result": "not_kept"}
    assert (project.src / "result").exists()


def test_history_keeps_to_half_the_quota_and_gives_up_old_data_before_source(start_project):
    project = start_project(history_max_bytes=12 * MiB)
    write_tree(project.src, {"code.py": "precious"})
    first = project.run((project.src / "code.py").unlink)
    runs = []
    for _ in range(6):
        runs.append(project.run(lambda: write_tree(project.src, {"data": os.urandom(2 * MiB)})))
        assert project.managers.history.blobs.used_bytes <= 6 * MiB
    assert project.undo(runs[-1]) == {"data": "reverted"}
    assert project.undo(runs[1]) == {"data": "not_kept"}
    assert project.undo(first, paths=["src/code.py"]) == {"code.py": "reverted"}


def test_a_damaged_copy_is_not_put_back(project):
    write_tree(project.src, {"a": "old"})
    run = project.run(lambda: write_tree(project.src, {"a": "new"}))
    blobs = project.simulation.paths.state / "blobs"
    [blob] = [blob for blob in blobs.iterdir() if blob.read_text() == "old"]
    blob.unlink()
    blob.write_text("odd")
    assert project.undo(run) == {"a": "not_kept"}
    assert (project.src / "a").read_text() == "new"


def test_deleting_the_record_frees_every_copy(project):
    write_tree(project.src, {"a": "old", "b": "untouched"})
    assert kinds(project.run(lambda: write_tree(project.src, {"a": "new"}))) == {"a": "modified"}
    simulation = project.simulation
    simulation.call(simulation.sessions.close(project.session.id))
    simulation.advance(2)
    assert project.managers.history.own_bytes(project.session.id) == 8 * KiB
    simulation.call(simulation.sessions.delete(project.session.id))
    assert os.listdir(simulation.paths.state / "blobs") == []


def test_what_may_be_all_that_is_left_of_a_large_file_is_not_removed(start_project):
    project = start_project(file_history_max_file_bytes=10)
    src = project.src
    write_tree(src, {"copied.csv": "copied" * 9, "packed.csv": "packed" * 20})

    def code():
        shutil.copy2(src / "copied.csv", src / "elsewhere")  # as `mv` does between two mounts
        write_tree(src, {"packed.csv.gz": "small", "unrelated": ""})
        for name in ("copied.csv", "packed.csv"):
            (src / name).unlink()

    assert project.undo(project.run(code))["packed.csv.gz"] == "not_kept"
    assert sorted(os.listdir(src)) == ["copied.csv", "packed.csv.gz"]
    assert (src / "copied.csv").read_text() == "copied" * 9


def test_caches_leave_no_folder_behind(project):
    write_tree(project.src, {"old/a.py": "", "old/.cache/model": "weights"})
    before = describe_tree(project.src)

    def code():
        (project.src / "old").rename(project.src / "renamed")
        write_tree(project.src, {"new/b.py": "", "new/__pycache__/b.pyc": ""})

    project.undo(project.run(code))
    assert describe_tree(project.src) == before
