"""Show what a session changed in files, or revert that."""

import argparse
import json
from pathlib import Path

from .. import models
from ..client import Client, Session
from ..errors import NotFound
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

        def fetch(path: str | None = None) -> list[models.ChangeDiff]:
            if arguments.run:
                return list(client.changes(arguments.run, path=path))
            return list(session.changes(path=path))

        changes = fetch() if arguments.paths or not arguments.revert else []
        chosen = _choose(changes, arguments.paths, client.info())
        if arguments.revert:
            return _revert(session, list(chosen), arguments)
        if chosen:
            changes = [
                change for change in changes if any(change in some for some in chosen.values())
            ]
        if chosen and len(changes) == 1:  # one file gets a longer diff
            changes = [each for each in fetch(changes[0].path) if each.root == changes[0].root]
    if arguments.json:
        print(json.dumps({"changes": [change.model_dump(mode="json") for change in changes]}))
    else:
        _print([line for change in changes for line in _lines(change)] or ["No changes."])
    return 0


def _choose(
    changes: list[models.ChangeDiff], paths: list[str], info: models.Info
) -> dict[str, list[models.ChangeDiff]]:
    """The changes at each path: as the shell means it, or else as the changes list it."""
    folders = {"workspace": info.sandbox_dir, "project": info.project_dir, "granted": "/"}
    chosen = {}
    for given in paths:
        here = Path(given).parent.resolve() / Path(given).name
        by_location = [c for c in changes if Path(folders[c.root], c.path).is_relative_to(here)]
        by_name = [change for change in changes if Path(change.path).is_relative_to(given)]
        if not (by_location or by_name):
            raise NotFound(f"There is no change in {given!r}.", "Leave it out to see them all.")
        chosen[str(here) if by_location else given] = by_location or by_name
    return chosen


def _revert(session: Session, paths: list[str], arguments: argparse.Namespace) -> int:
    # Without a path, what another session or a person may have changed is left alone.
    first_run = None
    if not arguments.run:
        first_run = next((run.run_id for run in reversed(list(session.runs()))), None)
    restore = session.restore(
        files=True,
        variables=False,
        before_run=first_run,
        only_run=arguments.run,
        paths=paths,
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
        if counts.get("reverted"):
            lines.append(f"To undo this: --run {restore.run_id} --revert")
        _print(lines or ["No changes."])
    return 1 if counts.keys() - {"reverted"} else 0


def _name(file: models.ChangedPath) -> str:
    return f"{file.path} ({file.root})"


def _lines(change: models.ChangeDiff) -> list[str]:
    remarks = [
        change.note,
        "Its earlier content was not kept." if change.not_kept else None,
        "Someone else may have made this change." if change.also_by else None,
        "The diff is cut short. Name the file alone for a longer one."
        if change.diff_truncated
        else None,
    ]
    diff = (change.diff or "").split("\n")[:-1]
    return [f"{change.kind} {_name(change)}", *diff, *filter(None, remarks), ""]


def _print(lines: list[str]) -> None:
    for line in lines:
        print(display.printable(line.expandtabs()))
