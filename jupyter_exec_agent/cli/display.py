"""Prints runs on a terminal. Their output is always plain text, never Rich markup."""

import json
from datetime import datetime

from rich.console import Console

from .. import models

_COLOURS = {"completed": "green", "failed": "red", "timeout": "yellow", "cancelled": "yellow"}


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def show_outcome(out: Console, run: models.Run) -> None:
    if run.error:
        out.print(run.error.as_text(), style="red")
    for attachment in run.attachments:
        out.print(f"{attachment.path} ({attachment.summary})", style="cyan")
    for change in run.changes:
        out.print(printable(f"{change.kind} {change.path} ({change.root})"), style="cyan")
    if more := run.change_count - len(run.changes):
        out.print(f"and {more:,} more changes", style="cyan")
    for notice in run.notices:
        out.print(f"{notice.code}: {notice.message}", style="yellow")


def show_status(out: Console, run: models.Run) -> None:
    out.print(f"{run.status} in {(run.duration_ms or 0) / 1000:.2f} s", style=_COLOURS[run.status])


def result_text(run: models.Run) -> str:
    return run.result if isinstance(run.result, str) else json.dumps(run.result, ensure_ascii=False)


def minute(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def printable(text: str) -> str:
    """Replace control characters, so that someone else's file cannot send terminal escapes."""
    return "".join(c if c.isprintable() or c in "\n\t" else "\ufffd" for c in text)
