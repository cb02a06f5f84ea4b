"""Write a session's findings as one HTML page in its workspace, and print the page's path."""

import argparse
import sys
from pathlib import Path

from ..client import Client
from ..errors import InvalidArgument
from . import display, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", help="the session's id or name")
    parser.add_argument("--title", help="default: the Markdown's heading, or the session's name")
    parser.add_argument(
        "--markdown",
        metavar="FILE",
        help="a file, or - for standard input (default: the session's summaries and figures)",
    )
    parser.add_argument("--path", help="in the workspace (default: reports/<title>.html)")
    options.add_url(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    markdown = _read_markdown(arguments.markdown) if arguments.markdown else None
    with Client(arguments.url) as client:
        session = client.session(arguments.session)
        report = session.report(markdown, title=arguments.title, path=arguments.path)
        if arguments.json:
            print(report.model_dump_json())
            return 0
        print(Path(client.info().sandbox_dir, report.path))
    for line in report.not_shown:
        print(display.printable(line), file=sys.stderr)
    return 0


def _read_markdown(name: str) -> str:
    content = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidArgument(f"--markdown: {name} is not UTF-8.", "Save it as UTF-8.") from None
