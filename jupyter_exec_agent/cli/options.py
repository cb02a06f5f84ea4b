"""Options that several commands take."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path


def add_url(parser: argparse.ArgumentParser, default: str = "find a running server") -> None:
    parser.add_argument(
        "--url",
        help=f"the Jupyter server's URL; put its token in JUPYTER_TOKEN (default: {default})",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def actions(
    parser: argparse.ArgumentParser, default: object
) -> Callable[[str, object, str], argparse.ArgumentParser]:
    """A function that adds an action, given its name, the value of `act` and its summary.

    `--url` and `--json` can come before the action or after it.
    """
    parser.set_defaults(act=default)
    add_url(parser)
    add_json(parser)
    subparsers = parser.add_subparsers(metavar="ACTION")

    def add_action(name: str, act: object, summary: str) -> argparse.ArgumentParser:
        action = subparsers.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        add_url(action)
        add_json(action)
        action.argument_default = None
        action.set_defaults(act=act)
        return action

    return add_action


def existing_folder(text: str) -> Path:
    """An argparse `type`."""
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"there is no folder {text!r}")
    return Path(text).resolve()
