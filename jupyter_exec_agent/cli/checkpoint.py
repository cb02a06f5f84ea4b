"""Save, list, restore, fork or delete the checkpoints of a session's variables."""

import argparse
import json

from .. import models
from ..client import Client, RestoreOptions, Session
from . import display, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add_action(name: str, act: object, summary: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary, description=summary)
        action.set_defaults(act=act)
        action.add_argument("session", help="the session's id or name")
        options.add_url(action)
        options.add_json(action)
        return action

    add_action("list", _list, "list the checkpoints, newest first")
    add_action("save", _save, "save the variables").add_argument("name", nargs="?")
    restore = add_action("restore", _restore, "put the variables back; by default, the lost ones")
    fork = add_action("fork", _fork, "start a session with the variables; by default, as they are")
    fork.add_argument("--name", help="the new session's name")
    for action in (restore, fork):
        state = action.add_mutually_exclusive_group()
        state.add_argument("--checkpoint", help="its id or name")
        state.add_argument("--before-run", metavar="RUN", help="the state from before this run")
        state.add_argument("--after-run", metavar="RUN", help="the state from after this run")
        action.add_argument(
            "--partial", action="store_true", help="leave out the objects of changed packages"
        )
    add_action("delete", _delete, "delete one").add_argument("checkpoint", help="its id or name")


def run(arguments: argparse.Namespace) -> int:
    with Client(arguments.url) as client:
        reply, lines = arguments.act(client.session(arguments.session), arguments)
    for line in [json.dumps(reply)] if arguments.json else lines:
        print(display.printable(line))
    return 0


_Result = tuple[object, list[str]]
"""The reply for --json, and the lines for a person."""


def _list(session: Session, arguments: argparse.Namespace) -> _Result:
    found = list(session.checkpoints())
    reply = {"checkpoints": [checkpoint.model_dump(mode="json") for checkpoint in found]}
    return reply, [_line(checkpoint) for checkpoint in found] or ["No checkpoints."]


def _save(session: Session, arguments: argparse.Namespace) -> _Result:
    checkpoint = session.checkpoint(arguments.name)
    return checkpoint.model_dump(mode="json"), [_line(checkpoint), *_missing(checkpoint.missing)]


def _restore(session: Session, arguments: argparse.Namespace) -> _Result:
    restore = session.restore(arguments.checkpoint, **_state(arguments))
    undo = f"To undo this: --before-run {restore.run_id}"
    lines = [*_restored(restore), undo if restore.can_undo else "This cannot be undone."]
    return restore.model_dump(mode="json"), lines


def _fork(session: Session, arguments: argparse.Namespace) -> _Result:
    fork = session.fork(arguments.name, checkpoint=arguments.checkpoint, **_state(arguments))
    assert fork.restored is not None
    created = fork.describe().model_copy(update={"restore": fork.restored})
    return created.model_dump(mode="json"), [fork.id, *_restored(fork.restored)]


def _delete(session: Session, arguments: argparse.Namespace) -> _Result:
    session.delete_checkpoint(arguments.checkpoint)
    return {}, []


def _state(arguments: argparse.Namespace) -> RestoreOptions:
    return RestoreOptions(
        before_run=arguments.before_run,
        after_run=arguments.after_run,
        partial=arguments.partial,
        by_person=True,
    )


def _line(checkpoint: models.Checkpoint) -> str:
    label = checkpoint.name or ("(automatic)" if checkpoint.automatic else "(no name)")
    return (
        f"{checkpoint.checkpoint_id}  {display.minute(checkpoint.created_at)}  "
        f"after {checkpoint.after_run_id or 'no run'}  {checkpoint.variable_count} variable(s)  "
        f"{checkpoint.size_bytes / 2**20:,.1f} MiB  {label}"
    )


def _restored(restore: models.Restore) -> list[str]:
    when = f"after {restore.after_run_id}" if restore.after_run_id else "in a new kernel"
    return [
        f"Restored {restore.restored_count} variable(s), as {when}.",
        *_missing(restore.missing),
    ]


def _missing(missing: list[models.MissingVariable]) -> list[str]:
    return [
        f"{'Left as it is' if variable.kept else 'Missing'}: {variable.name} ({variable.reason})"
        for variable in missing
    ]
