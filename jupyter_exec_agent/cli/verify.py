"""Check that an export is what was recorded."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from ..audit.replay.original_paths import locate
from ..audit.verify.verifier import verify
from ..errors import InvalidArgument
from ..record import signing
from ..record.cells import Node
from ..workspace.folder import Folder
from . import display, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("notebook", type=Path, help="a notebook, or any other export")
    parser.add_argument(
        "--key",
        action="append",
        default=[],
        help="trust this public key, or the one in this file, instead of your own; may be repeated",
    )
    parser.add_argument("--workspace", type=existing_folder, help="where the attachments are")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    own = signing.own_keys()

    def folders(session: Node) -> Iterator[Folder]:
        found = locate(session, arguments.notebook, is_own=True).workspace
        for folder in (arguments.workspace, arguments.notebook.resolve().parent, found):
            yield from [Folder(folder)] if folder else []

    if arguments.notebook.is_dir():
        raise InvalidArgument(
            f"{arguments.notebook} is a folder.", "Give the zip itself, or the notebook in it."
        )
    with arguments.notebook.open("rb") as file:
        found = verify(file, set(map(_key, arguments.key)) or own, folders)
    if arguments.json:
        print(found.model_dump_json())
        return int(not found.verified)
    out = display.console()
    if found.verified:
        checked = f": {found.runs} run(s), {found.attachments_checked} attachment(s)"
        out.print(f"Verified {found.session_id}{checked * bool(found.runs)}", style="green")
        out.print(f"Signed {found.signed_at} with {found.key}")
    else:
        out.print("Not verified", style="red")
    for line in (*(problem.message for problem in found.problems), *found.notes):
        out.print(printable(line))
    return int(not found.verified)


def existing_folder(text: str) -> Path:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"there is no folder {text!r}")
    return Path(text).resolve()


def printable(text: str) -> str:
    """A file from someone else must not steer the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else "\ufffd" for c in text)


def _key(given: str) -> str:
    text = Path(given).read_text(errors="replace") if os.path.isfile(given) else given
    try:
        signing.public_key(text.strip())
    except ValueError as error:
        raise InvalidArgument(
            f"--key: {given[:100]!r} is neither a public key nor a file that holds one: {error}.",
            "Ask the author for the key that `verify` shows them. It starts with ed25519:.",
        ) from None
    return text.strip()
