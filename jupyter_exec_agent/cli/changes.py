"""Show what a session changed in files, or revert that."""

import argparse
import json
import os

from .. import models
from ..client import Client, Session
from . import display, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", help="the session's id or name")
    parser.add_argument("paths", nargs="*", metavar="PATH", help="only these files or folders")
    parser.add_argument("--run", help="only this run's changes")
    parser.add_argument(
        "--revert", action="store_true", help="put the files back; exit with 1 if any was left"
    )
    options.add_url(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    with Client(arguments.url) as client:
        session = client.session(arguments.session)
        if arguments.revert:
            return _revert(session, arguments)
        found = client.changes(arguments.run) if arguments.run else session.changes()
        changes = [change for change in found if _is_among(change, arguments.paths)]
    if arguments.json:
        print(json.dumps({"changes": [change.model_dump(mode="json") for change in changes]}))
    else:
        _print([line for change in changes for line in _lines(change)] or ["No changes."])
    return 0


def _revert(session: Session, arguments: argparse.Namespace) -> int:
    # Without a path, what another session or a person may have changed is left alone.
    first_run = None
    if not arguments.run:
        first_run = next((run.run_id for run in reversed(list(session.runs()))), None)
    restore = session.restore(
        files=True,
        variables=False,
        before_run=first_run,
        only_run=arguments.run,
        paths=arguments.paths,
        by_person=True,
    )
    counts = restore.file_counts or {}
    if arguments.json:
        print(restore.model_dump_json())
    else:
        lines = [
            f"{file.outcome} {_name(file)}  {file.reason or ''}".rstrip() for file in restore.files
        ]
        if more := sum(counts.values()) - len(lines):
            lines.append(f"and {more:,} more")
        _print(
            [*lines, f"To undo this: --run {restore.run_id} --revert"] if lines else ["No changes."]
        )
    return 1 if counts.keys() - {"reverted"} else 0


def _is_among(change: models.Change, paths: list[str]) -> bool:
    folders = (os.path.normpath(path) for path in paths)
    return not paths or any(
        folder == "." or f"{change.path}/".startswith(f"{folder}/") for folder in folders
    )


def _name(file: models.ChangedPath) -> str:
    return f"{file.path} ({file.root})"


def _lines(change: models.ChangeDiff) -> list[str]:
    remarks = [
        change.note,
        "Its earlier content was not kept." if change.not_kept else None,
        "Someone else may have made this change." if change.also_by else None,
        "The diff is cut short." if change.diff_truncated else None,
    ]
    diff = (change.diff or "").split("\n")[:-1]
    return [f"{change.kind} {_name(change)}", *diff, *filter(None, remarks), ""]


def _print(lines: list[str]) -> None:
    for line in lines:
        print(display.printable(line.expandtabs()))
