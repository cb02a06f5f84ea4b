"""List the server's sessions, newest first."""

import argparse
import json

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..client import Client
from . import options

_COLOURS = {"starting": "yellow", "busy": "yellow", "idle": "green"}
# Wide enough that no row wraps when the output goes to a pipe.
_PIPE_COLUMNS = 400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--state", help="list only sessions in these states, such as idle,busy")
    options.add_url(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    with Client(arguments.url) as client:
        sessions = list(client.sessions(arguments.state))
    if arguments.json:
        print(json.dumps({"sessions": [session.model_dump(mode="json") for session in sessions]}))
        return 0
    table = Table(
        "SESSION",
        "NAME",
        "STATE",
        "LANGUAGE",
        "RUNS",
        "ISOLATION",
        "LAST ACTIVE",
        box=None,
        pad_edge=False,
    )
    table.columns[0].no_wrap = True
    for session in sessions:
        backend = session.isolation.backend
        table.add_row(
            session.session_id,
            Text(session.name or ""),
            Text(session.state, _COLOURS.get(session.state, "dim")),
            Text(session.language),
            str(session.run_count),
            "not confined" if backend == "none" else backend,
            f"{session.last_activity.astimezone():%Y-%m-%d %H:%M}",
        )
    out = Console()
    if not out.is_terminal:
        out.width = _PIPE_COLUMNS
    out.print(table if sessions else "No sessions.")
    return 0
