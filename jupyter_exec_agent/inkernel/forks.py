"""How a child of a bare `os.fork()` ends. It must not go on to become a second kernel."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
from typing import NoReturn

from .stream_guard import flush_all


def exit_as_a_script_would(error: BaseException | None) -> NoReturn:
    """`error` is what ended the child's cell, if anything did."""
    status = 1
    try:
        status = _print_and_get_status(error)
        flush_all()
    finally:
        os._exit(status)


def _print_and_get_status(error: BaseException | None) -> int:
    if error is None:
        return 0
    if isinstance(error, SystemExit) and (error.code is None or isinstance(error.code, int)):
        return (error.code or 0) & 0xFF
    with contextlib.suppress(Exception):
        if isinstance(error, SystemExit):
            print(error.code, file=sys.stderr)
        else:
            frames = error.__traceback__
            if frames:
                frames = frames.tb_next  # the first is IPython's own
            traceback.print_exception(type(error), error, frames)
    return 1
