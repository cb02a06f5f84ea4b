"""A session as a script, in the percent format that editors read as cells."""

import ast
import re
import warnings
from collections.abc import Iterator

from ...record import cells
from ...record.ipynb import View
from .views import START_AFRESH, Snapshot, Step

EXTENSIONS = {"python": "py", "shell": "py", "r": "R", "julia": "jl"}
_SHELL = """
# %% IPython runs the cells that are not plain Python.
import sys

from IPython.core.interactiveshell import InteractiveShell


def _run_cell(code, shell=InteractiveShell.instance(user_module=sys.modules[__name__])):
    shell.enable_gui = lambda gui=None: None
    if not shell.run_cell(code).success:
        raise SystemExit(1)
"""


def script(snapshot: Snapshot, view: View) -> Iterator[bytes]:
    """In the audit view, the runs that did not succeed are there as comments."""
    session, steps = snapshot.session, snapshot.steps()
    title = f"Agent session {session.name or session.session_id}"
    parts = [_comment(f"Recorded by jupyter-exec-agent.\n\n{title}"), _SHELL * snapshot.is_python]
    parts.append(f"\n\n# %%\n{snapshot.setup(steps)}\n")
    yield "".join(parts).encode()
    for step in steps:
        if step.source is not None or view == "audit":
            yield _section(step, view, snapshot.is_python).encode()
            for gap in snapshot.load(step.record).gaps:
                yield _comment(gap.marker(step.record.run_id)).encode()


def _section(step: Step, view: View, is_python: bool) -> str:
    record = step.record
    text = "\n" + _comment(f"%% {record.description or record.run_id}\n{cells.byline(record)}")
    if record.status != "completed" and view == "audit":
        text += _comment(step.code)
        text += _comment(f"{record.error.type}: {record.error.message}") if record.error else ""
    if step.source is None:
        return text
    if not is_python:
        return f"{text}{step.source}\n"
    if step.afresh:
        text += f"_run_cell({START_AFRESH!r})\n"
    if record.status != "completed":
        text += "# The part of it that later cells rely on:\n"
    if _is_plain(step.source):
        return f"{text}{step.source}\n"
    return f"{text}_run_cell({_literal(step.source)})\n"


def _comment(text: str) -> str:
    return "".join(f"# {line}".rstrip() + "\n" for line in text.replace("\0", "").splitlines())


def _is_plain(source: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(f"pass\n{source}\npass", "<cell>", "exec", dont_inherit=True)
            body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    # IPython takes these for magics, even without their %.
    return not (len(body) == 1 and source.strip() in ("pwd", "ls", "who", "whos", "env"))


def _literal(source: str) -> str:
    fits = not re.search(r'"""|[\0\r]', source)
    return f'r"""\n{source}\n"""' if fits else repr(source)
