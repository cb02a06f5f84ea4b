"""Options that several commands take."""

import argparse
import os
from pathlib import Path


def add_url(parser: argparse.ArgumentParser, default: str = "find a running server") -> None:
    parser.add_argument(
        "--url",
        help=f"the Jupyter server's URL; put its token in JUPYTER_TOKEN (default: {default})",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def existing_folder(text: str) -> Path:
    """An argparse `type`."""
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"there is no folder {text!r}")
    return Path(text).resolve()
