"""Check that an export is what was recorded."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from ..audit.replay.original_paths import locate
from ..audit.verify.verifier import verify
from ..errors import InvalidArgument
from ..models import Verification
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
    parser.add_argument(
        "--workspace", type=options.existing_folder, help="the folder that holds the attachments"
    )
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    own_keys = signing.own_keys()

    def attachment_folders(session: Node) -> Iterator[Folder]:
        recorded = locate(session, arguments.notebook, is_own=True).workspace
        for folder in (arguments.workspace, arguments.notebook.resolve().parent, recorded):
            if folder:
                yield Folder(folder)

    if arguments.notebook.is_dir():
        raise InvalidArgument(
            f"{arguments.notebook} is a folder.", "Give the zip itself, or the notebook in it."
        )
    with arguments.notebook.open("rb") as file:
        trusted_keys = set(map(_read_key, arguments.key)) or own_keys
        verification = verify(file, trusted_keys, attachment_folders)
    if arguments.json:
        print(verification.model_dump_json())
    else:
        _show(verification)
    return 0 if verification.verified else 1


def _show(verification: Verification) -> None:
    out = display.console()
    if verification.verified:
        headline = f"Verified {verification.session_id}"
        if verification.runs:
            headline += f": {verification.runs} run(s)"
            headline += f", {verification.attachments_checked} attachment(s)"
        out.print(headline, style="green")
        out.print(f"Signed {verification.signed_at} with {verification.key}")
    else:
        out.print("Not verified", style="red")
    for problem in verification.problems:
        out.print(display.printable(problem.message))
    for note in verification.notes:
        out.print(display.printable(note))


def _read_key(given: str) -> str:
    text = Path(given).read_text(errors="replace") if os.path.isfile(given) else given
    try:
        signing.public_key(text.strip())
    except ValueError as error:
        raise InvalidArgument(
            f"--key: {given[:100]!r} is neither a public key nor a file that holds one: {error}.",
            "Ask the author for the key that `verify` shows them. It starts with ed25519:.",
        ) from None
    return text.strip()
