"""Find runs in all sessions by words in their description or code, newest first."""

import argparse
import itertools
import json
from datetime import datetime

from ..client import Client
from ..outputs.terminal import fold
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", help="each must be there, in any case")
    parser.add_argument("--status", help="list only runs in these states, such as failed,timeout")
    parser.add_argument("--session", help="search only this session, by its id or name")
    parser.add_argument("--after", type=local_time, help="a day or a time, such as 2026-03-01")
    parser.add_argument("--before", type=local_time, help="a day alone means its first moment")
    parser.add_argument("--limit", type=int, default=20, help="list at most this many (20)")
    options.add_url(parser)
    options.add_json(parser)


def local_time(text: str) -> datetime:
    """argparse puts this function's name into its error."""
    return datetime.fromisoformat(text).astimezone()


def run(arguments: argparse.Namespace) -> int:
    with Client(arguments.url) as client:
        found = client.find_runs(
            " ".join(arguments.words),
            status=arguments.status,
            session_id=arguments.session,
            created_after=arguments.after,
            created_before=arguments.before,
        )
        runs = list(itertools.islice(found, max(0, arguments.limit)))
    if arguments.json:
        print(json.dumps({"runs": [run.model_dump(mode="json") for run in runs]}))
        return 0
    for run in runs:
        when = f"{run.created_at.astimezone():%Y-%m-%d %H:%M}"
        title = run.description or run.matching_line or run.first_line
        # An agent wrote these words, so no escape code in them may reach the terminal.
        what = fold(f"{run.session_name or run.session_id}: {title}")
        print(f"{run.run_id}  {when}  {run.status:9}  {what}")
    if not runs:
        print("No run matches.")
    return 0
