"""Export a session's record."""

import argparse
import json
import sys
from pathlib import Path

from ..client import Client
from ..errors import InvalidArgument
from . import options

_FORMATS = ("ipynb", "html", "py", "zip")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", help="the session's id or name")
    parser.add_argument(
        "--view",
        choices=("audit", "clean"),
        default="audit",
        help="audit has every run, clean only the successful ones (default: audit)",
    )
    parser.add_argument(
        "--format", choices=_FORMATS, help="default: the extension of --output, or else ipynb"
    )
    parser.add_argument(
        "-o",
        "--output",
        help="a file, or - for standard output (default: a new file in the current folder)",
    )
    options.add_url(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    suffix = Path(arguments.output or "").suffix.removeprefix(".")
    file_format = arguments.format or (suffix if suffix in _FORMATS else "ipynb")
    with Client(arguments.url) as client:
        session = client.session(arguments.session)
        document = session.export(arguments.view, file_format)  # type: ignore[arg-type]
        stem = Path(session.describe().notebook_path).stem
    if arguments.output == "-":
        sys.stdout.buffer.write(document)
        return 0
    path = Path(arguments.output or f"{stem}-{arguments.view}.{file_format}")
    if not arguments.output and path.exists():
        raise InvalidArgument(f"{path} exists.", "Name the file to write with --output.")
    path.write_bytes(document)
    print(json.dumps({"path": str(path), "size_bytes": len(document)}) if arguments.json else path)
    return 0
