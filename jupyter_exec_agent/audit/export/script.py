"""Exports a session as a script, in the percent format that editors show as cells."""

import ast
import re
import warnings
from collections.abc import Iterator

from ...record.captions import byline
from ...record.ipynb import View
from .figure_setup import END_OF_CELL
from .rerun import RerunStep, plan_rerun, setup_source
from .setup_cell import START_AFRESH
from .snapshot import Snapshot

_EXTENSIONS = {"python": "py", "shell": "py", "r": "R", "julia": "jl"}
# Each is valid Python, but IPython runs a cell that holds only this name as a magic.
_AUTOMAGICS = ("pwd", "ls", "who", "whos", "env")
_IPYTHON_PREAMBLE = """
# %% IPython runs the cells that are not plain Python.
import sys

from IPython.core.interactiveshell import InteractiveShell


def _run_cell(code, shell=InteractiveShell.instance(user_module=sys.modules[__name__])):
    shell.enable_gui = lambda gui=None: None
    if not shell.run_cell(code).success:
        raise SystemExit(1)
"""


def script_extension(language: str) -> str:
    return _EXTENSIONS.get(language, "txt")


def render_script(snapshot: Snapshot, view: View) -> Iterator[bytes]:
    """In the audit view, the runs that failed or were undone are included as comments."""
    session = snapshot.session
    steps = plan_rerun(snapshot)
    title = f"Agent session {session.name or session.session_id}"
    header = _comment(f"Recorded by jupyter-exec-agent.\n\n{title}")
    if snapshot.is_python:
        header += _IPYTHON_PREAMBLE
    yield f"{header}\n\n# %%\n{setup_source(snapshot, steps)}\n".encode()
    for step in steps:
        if step.source is not None or view == "audit":
            yield (_cell_heading(step, view) + _cell_code(step, snapshot.is_python)).encode()
            for gap in snapshot.load(step.record).gaps:
                yield _comment(gap.marker(step.record.run_id)).encode()


def _cell_heading(step: RerunStep, view: View) -> str:
    record = step.record
    text = "\n" + _comment(f"%% {record.description or record.run_id}\n{byline(record)}")
    if (record.status != "completed" or step.source is None) and view == "audit":
        text += _comment(step.recorded_code)
        if record.error:
            text += _comment(f"{record.error.type}: {record.error.message}")
    return text


def _cell_code(step: RerunStep, is_python: bool) -> str:
    if step.source is None:
        return ""
    if not is_python:
        return f"{step.source}\n"
    text = ""
    if step.after_restart:
        text += f"_run_cell({START_AFRESH!r})\n"
    if step.record.status != "completed":
        text += "# The part of it that later cells rely on:\n"
    if _is_plain_python(step.source):
        end = f"{END_OF_CELL}\n" if ".savefig(" in step.source else ""
        return f"{text}{step.source}\n{end}"
    return f"{text}_run_cell({_string_literal(step.source)})\n"


def _comment(text: str) -> str:
    return "".join(f"# {line}".rstrip() + "\n" for line in text.replace("\0", "").splitlines())


def _is_plain_python(source: str) -> bool:
    """Whether the code means the same in the middle of a script as it did in a cell."""
    try:
        with warnings.catch_warnings(action="ignore"):
            # Between other statements, a `from __future__` import does not compile.
            compile(f"pass\n{source}\npass", "<cell>", "exec", dont_inherit=True)
            statements = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return not (len(statements) == 1 and source.strip() in _AUTOMAGICS)


def _string_literal(source: str) -> str:
    """A raw multi-line string, which is easier to read, unless the code cannot stand in one."""
    if re.search(r'"""|[\0\r]', source):
        return repr(source)
    return f'r"""\n{source}\n"""'
