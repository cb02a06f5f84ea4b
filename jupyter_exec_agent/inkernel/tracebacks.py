"""Plain tracebacks: a short one for the reply, and a full one for the record."""

from __future__ import annotations

import itertools
import linecache
import os
import re
import traceback
from typing import Any, NamedTuple

from IPython.core.error import StdinNotImplementedError

from . import patches
from .protocol import ErrorReport
from .text import shorten

_NO_STDIN = "this session has no stdin, so nothing can be typed; put the value in the code"
# What IPython makes of the cell that stands in for shell code.
_SHELL_STAND_IN = r"get_ipython().run_cell_magic('bash', '', ':\n')"
# `kernels/bootstrap.py` gives our modules file names that start with this.
_OUR_FILES = "<exec_agent"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")

_TYPE_CHARS = 100
_MESSAGE_BYTES = 500
_SOURCE_LINE_BYTES = 160

_SHORT_BYTES = 1100
_SHORT_ERROR_LINE_BYTES = 200
_SHORT_CAUSE_LINE_BYTES = 160
_SHORT_FIRST_FRAMES = 2
_SHORT_LAST_FRAMES = 4

_FULL_BYTES = 16_000
_FULL_ERROR_LINE_BYTES = 8000
_FULL_FRAMES_AT_EACH_END = 20
_FULL_CAUSES = 4


class ErrorDescription(NamedTuple):
    """An exception as the reply has it, and the lines of its full traceback."""

    report: ErrorReport
    full_traceback: list[str]


class _Frame(NamedTuple):
    text: str
    is_users: bool


def describe(error: BaseException, shell: Any) -> ErrorDescription:
    name = type(error).__name__[:_TYPE_CHARS]
    try:
        cells = patches.cell_numbers(shell)
        message = _message(error)
        short = _short_traceback(error, message, cells)
        full = shorten(_full_traceback(error, cells), _FULL_BYTES)
        report = ErrorReport(type=name, message=shorten(message, _MESSAGE_BYTES), traceback=short)
        return ErrorDescription(report, full.splitlines())
    except Exception:  # an exception class can misbehave in any of its attributes
        report = ErrorReport(type=name, message="<it cannot be described>", traceback=name)
        return ErrorDescription(report, [name])


def _short_traceback(error: BaseException, message: str, cells: dict[str, int]) -> str:
    """The first and the last of the user's own frames. The others are only counted."""
    frames = _frames(error, cells)
    shown = [index for index, frame in enumerate(frames) if frame.is_users] or [len(frames) - 1]
    if len(shown) > _SHORT_FIRST_FRAMES + _SHORT_LAST_FRAMES:
        shown = shown[:_SHORT_FIRST_FRAMES] + shown[-_SHORT_LAST_FRAMES:]

    lines = []
    for is_shown, indexes in itertools.groupby(range(len(frames)), lambda index: index in shown):
        group = [frames[index] for index in indexes]
        if is_shown:
            lines += [frame.text for frame in group]
        else:
            kind = "more" if any(frame.is_users for frame in group) else "library"
            lines.append(f"  … {len(group)} {kind} frame(s) …")

    lines.append(shorten(f"{type(error).__name__}: {message}", _SHORT_ERROR_LINE_BYTES))
    cause = _cause(error)
    if cause is not None:
        line = f"Caused by {type(cause).__name__}: {_message(cause)}"
        lines.append(shorten(line, _SHORT_CAUSE_LINE_BYTES))
    return shorten("\n".join(lines), _SHORT_BYTES)


def _full_traceback(error: BaseException, cells: dict[str, int], depth: int = 0) -> str:
    parts = []
    cause = _cause(error) if depth < _FULL_CAUSES else None
    if cause is not None:
        parts += [_full_traceback(cause, cells, depth + 1), "\nwhich led to:\n"]
    frames = [frame.text for frame in _frames(error, cells)]
    kept = _FULL_FRAMES_AT_EACH_END
    if len(frames) > 2 * kept:
        frames[kept:-kept] = [f"  … {len(frames) - 2 * kept} more frame(s) …"]
    if frames:
        parts += ["Traceback (most recent call last):", *frames]
    parts.append(shorten(f"{type(error).__name__}: {_message(error)}", _FULL_ERROR_LINE_BYTES))
    return "\n".join(parts)


def _cause(error: BaseException) -> BaseException | None:
    """An exception group's first member, or else the exception that led to this one."""
    members = getattr(error, "exceptions", None)
    if isinstance(members, tuple) and members and isinstance(members[0], BaseException):
        return members[0]
    if error.__cause__:
        return error.__cause__
    return None if error.__suppress_context__ else error.__context__


def _message(error: BaseException) -> str:
    if isinstance(error, StdinNotImplementedError):
        return _NO_STDIN
    if isinstance(error, EOFError) and "reading a line" in str(error):
        return f"{error}: {_NO_STDIN}"
    try:
        text = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        text = "<its __str__ failed>"
    notes = map(str, getattr(error, "__notes__", ()))
    return _COLOUR.sub("", "\n".join([text, *notes]))


def _frames(error: BaseException, cells: dict[str, int]) -> list[_Frame]:
    """The frames from the first cell on, without ours. With no cell, IPython's are left out too."""
    # Each is a file, a line number, a function, and the line's text if only the error has it.
    locations = [
        (frame.f_code.co_filename, line, frame.f_code.co_name, "")
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    if isinstance(error, SyntaxError) and error.filename:
        locations.append((error.filename, error.lineno or 0, "<module>", error.text or ""))
    first_cell = next((index for index, (file, *_) in enumerate(locations) if file in cells), None)

    frames = []
    for file, line, function, source in locations[first_cell:]:
        if file.startswith(_OUR_FILES) or (first_cell is None and _is_ipython(file)):
            continue
        source = (source or linecache.getline(file, line or 0)).strip()
        if source == _SHELL_STAND_IN:
            return []
        where = f"Cell {cells[file]}" if file in cells else file
        text = f"  {where}, line {line}"
        if function != "<module>":
            text += f", in {function}"
        if source:
            text += f"\n    {shorten(source, _SOURCE_LINE_BYTES)}"
        frames.append(_Frame(text, is_users=file in cells or not _is_library(file)))
    return frames


def _is_library(file: str) -> bool:
    standard_library = os.path.dirname(os.__file__)
    return not os.path.isabs(file) or file.startswith(standard_library) or "-packages/" in file


def _is_ipython(file: str) -> bool:
    return "IPython" in file or "ipykernel" in file
