"""Plain tracebacks: a short one for the reply, and a whole one for the record."""

from __future__ import annotations

import linecache
import os
import re
import traceback
from typing import Any

from IPython.core.error import StdinNotImplementedError

NO_STDIN = "this session has no stdin, so nothing can be typed; put the value in the code"
# What IPython makes of the cell that stands in for shell code.
_SHELL_STAND_IN = r"get_ipython().run_cell_magic('bash', '', ':\n')"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_SHORT_BYTES, _WHOLE_BYTES, _FRAMES = 1100, 16_000, 6


def shorten(text: str, limit: int) -> str:
    data = text[: limit + 1].encode("utf-8", "backslashreplace")
    if len(data) <= limit:
        return data.decode()
    tail = text[-limit:].encode("utf-8", "backslashreplace")[-(limit // 3) :]
    head = data[: limit - len(tail) - 40]
    return (
        f"{head.decode(errors='ignore')} [… {len(text):,} characters in all …] "
        f"{tail.decode(errors='ignore')}"
    )


def describe(error: BaseException, shell: Any) -> tuple[dict[str, str], list[str]]:
    """The error as a reply has it, and the lines of its whole traceback."""
    try:
        return _describe(error, shell)
    except Exception:  # an exception class can misbehave in any of its attributes
        name = type(error).__name__[:100]
        return {"type": name, "message": "<it cannot be described>", "traceback": name}, [name]


def _describe(error: BaseException, shell: Any) -> tuple[dict[str, str], list[str]]:
    name, message = type(error).__name__, _message(error)
    frames = _frames(error, shell)
    own = [frame for frame in frames if frame[0]] or frames[-1:]
    if len(own) > _FRAMES:
        own = own[:2] + own[2 - _FRAMES :]
    lines, shown = [], {id(frame) for frame in own}
    skipped: list[bool] = []
    for frame in [*frames, None]:
        if frame is not None and id(frame) not in shown:
            skipped.append(frame[0])
            continue
        if skipped:
            lines.append(f"  … {len(skipped)} {'more' if any(skipped) else 'library'} frame(s) …")
            skipped = []
        if frame is not None:
            lines.append(frame[1])
    lines.append(shorten(f"{name}: {message}", 200))
    cause = _cause(error)
    if cause is not None:
        lines.append(shorten(f"Caused by {type(cause).__name__}: {_message(cause)}", 160))
    short = shorten("\n".join(lines), _SHORT_BYTES)
    reply = {"type": name[:100], "message": shorten(message, 500), "traceback": short}
    return reply, shorten(_whole(error, shell), _WHOLE_BYTES).splitlines()


def _whole(error: BaseException, shell: Any, depth: int = 0) -> str:
    cause = _cause(error) if depth < 4 else None
    parts = [] if cause is None else [_whole(cause, shell, depth + 1), "\nwhich led to:\n"]
    frames = [text for _, text in _frames(error, shell)]
    if len(frames) > 40:
        frames[20:-20] = [f"  … {len(frames) - 40} more frame(s) …"]
    if frames:
        parts += ["Traceback (most recent call last):", *frames]
    parts.append(shorten(f"{type(error).__name__}: {_message(error)}", 8000))
    return "\n".join(parts)


def _cause(error: BaseException) -> BaseException | None:
    members = getattr(error, "exceptions", None)
    if isinstance(members, tuple) and members and isinstance(members[0], BaseException):
        return members[0]
    return error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _message(error: BaseException) -> str:
    if isinstance(error, StdinNotImplementedError):
        return NO_STDIN
    if isinstance(error, EOFError) and "reading a line" in str(error):
        return f"{error}: {NO_STDIN}"
    try:
        text = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        text = "<its __str__ failed>"
    return _COLOUR.sub("", "\n".join([text, *map(str, getattr(error, "__notes__", ()))]))


def _frames(error: BaseException, shell: Any) -> list[tuple[bool, str]]:
    """Each frame's text, and whether it is the user's own. The machinery around it is left out."""
    paths = [
        (frame.f_code.co_filename, line, frame.f_code.co_name, "")
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    if isinstance(error, SyntaxError) and error.filename:
        paths.append((error.filename, error.lineno or 0, "<module>", error.text or ""))
    cells = getattr(shell.compile, "_filename_map", {})
    first = next((i for i, place in enumerate(paths) if place[0] in cells), None)
    frames = []
    for file, line, function, text in paths[first:]:
        if file.startswith("<exec_agent") or (first is None and _is_machinery(file)):
            continue
        where = f"Cell {cells[file]}" if file in cells else file
        inside = "" if function == "<module>" else f", in {function}"
        source = (text or linecache.getline(file, line or 0)).strip()
        if source == _SHELL_STAND_IN:
            return []
        entry = f"  {where}, line {line}{inside}" + (
            f"\n    {shorten(source, 160)}" if source else ""
        )
        frames.append((file in cells or not _is_library(file), entry))
    return frames


def _is_library(file: str) -> bool:
    standard = os.path.dirname(os.__file__)
    return not os.path.isabs(file) or file.startswith(standard) or "-packages/" in file


def _is_machinery(file: str) -> bool:
    return "IPython" in file or "ipykernel" in file
