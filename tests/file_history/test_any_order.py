"""In any order of runs, undos and a person's edits, an undo is exact and spares the person's."""

import contextlib
import itertools
import os
import shutil
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from ..support.trees import describe_tree
from .conftest import open_project

paths = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/a"])
operations = st.one_of(
    st.tuples(st.sampled_from(["write", "write", "append", "delete", "chmod", "link"]), paths),
    st.tuples(st.just("rename"), paths, paths),
)
steps = st.one_of(
    st.tuples(st.just("run"), st.lists(operations, min_size=1, max_size=4)),
    st.tuples(st.just("person"), operations),
    st.tuples(st.just("person in Lab, during a run"), operations),
    st.tuples(st.sampled_from(["undo", "undo one run"]), st.integers(0, 20)),
)


def perform(src, operation, text):
    """An operation that the files do not allow does nothing."""
    name, path, *others = operation[0], *(src / each for each in operation[1:])
    with contextlib.suppress(OSError):
        if name in ("write", "append") and not path.is_symlink():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open(name[0]) as file:
                file.write(f"{text}\n")
        elif name == "delete" and path.is_dir():
            shutil.rmtree(path)
        elif name == "delete":
            path.unlink()
        elif name == "chmod":
            path.chmod(path.stat().st_mode ^ 0o010)
        elif name == "link":
            path.symlink_to(f"nowhere/{text}")
        elif name == "rename":
            os.rename(path, *others)


def files_in(src):
    return {path: entry for path, entry in describe_tree(src).items() if entry[1:] != (None, None)}


@settings(max_examples=120)
@given(st.lists(steps, min_size=3, max_size=12), st.sampled_from(["auto", "scan"]))
def test_an_undo_never_loses_a_persons_edit(script, mode):
    with (
        tempfile.TemporaryDirectory() as folder,
        open_project(Path(folder), track_changes=mode) as project,
    ):
        src, numbers = project.src, itertools.count()
        for name in ("a", "d/a"):
            perform(src, ("write", name), "original")
        runs = []
        # While only the agent has acted since a run, undoing it must give the tree before it.
        trees_before = {}
        # The files that are as the person left them.
        theirs = {}

        def act_as_person(operation):
            before = files_in(src)
            perform(src, operation, f"person {next(numbers)}")
            after = files_in(src)
            for path in (*before, *after):
                if before.get(path) != after.get(path):
                    theirs[path] = after.get(path)
            for name in operation[1:]:
                project.managers.files.tracker.note_write(src / name, "human")
            trees_before.clear()

        for kind, argument in script:
            tree, files = describe_tree(src), files_in(src)
            if kind == "person":
                act_as_person(argument)
            elif kind.startswith("person"):
                run = project.begin()
                act_as_person(argument)
                runs.append(project.end(run).run_id)
            elif kind == "run":
                run = project.begin()
                for operation in argument:
                    perform(src, operation, f"agent {next(numbers)}")
                record, now = project.end(run), files_in(src)
                changed = {path for path in (*files, *now) if files.get(path) != now.get(path)}
                assert {change.path.removeprefix("src/") for change in record.changes} == changed
                for path in changed:
                    theirs.pop(path, None)
                runs.append(record.run_id)
                trees_before[record.run_id] = tree
            elif runs:
                run_id = runs[argument % len(runs)]
                undo = project.restore(**{"before_run" if kind == "undo" else "only_run": run_id})
                if kind == "undo" and run_id in trees_before:
                    assert describe_tree(src) == trees_before[run_id]
                now = files_in(src)
                for path, entry in theirs.items():
                    if entry and b"person" in (entry[1] or entry[2].encode()):
                        assert now.get(path) == entry
                for path in [path for path, entry in theirs.items() if now.get(path) != entry]:
                    del theirs[path]
                for file in undo.files:
                    path = file.path.removeprefix("src/")
                    assert file.outcome == "reverted" or now.get(path) == files.get(path)
                runs.append(undo.run_id)
                trees_before[undo.run_id] = tree
