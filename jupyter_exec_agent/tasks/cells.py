"""Builds the source of the cells that a task runs."""

import re
from importlib import resources

from .drafts import Draft

COUNTS_VARIABLE = "counts"
# IPython strips prompts and blank lines' spaces from a cell, even within a string.
_ALTERED_BY_IPYTHON = re.compile(r"^[ \t]*(>>>|In \[|\[(nav|ins)\]|[ \t]$)", re.MULTILINE)


def string_literal(text: str) -> str:
    """A Python literal for a newline followed by the text. `check` drops that newline.

    It is a raw, triple-quoted string where that is exact, so that the cell is easy to read.
    """
    is_plain = text.replace("\n", "").replace("\t", "").isprintable() and text.endswith("\n")
    if is_plain and not _ALTERED_BY_IPYTHON.search(text):
        for quotes in ("'''", '"""'):
            if quotes not in text:
                return f"r{quotes}\n{text}{quotes}"
    lines = (f"    {line!r}\n" for line in f"\n{text}".splitlines(keepends=True))
    return f"(\n{''.join(lines)})"


def attempt_cell(draft: Draft, timeout_secs: float) -> str:
    """Tests a draft, and fails unless it passes. SETUP_CELL must have run in the same kernel."""
    counts = COUNTS_VARIABLE
    return (
        f"code = {string_literal(draft.code)}\n\n"
        f"tests = {string_literal(draft.tests)}\n\n"
        f"{counts} = check(code, tests, timeout_secs={timeout_secs:g})\n"
        f'assert {counts}["passed"] and not {counts}["failed"], {counts}'
    )


def _setup_cell() -> str:
    """The source of check.py, with that of harness.py as the value of its HARNESS."""
    files = resources.files(__package__)
    check = (files / "check.py").read_text("utf-8").replace('HARNESS = ""\n\n', "")
    harness = (files / "harness.py").read_text("utf-8")
    return f"{check}\n\nHARNESS = {string_literal(harness)}\n"


SETUP_CELL = _setup_cell()
