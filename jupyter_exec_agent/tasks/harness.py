"""Runs tests.py against solution.py with pytest, and notes each outcome in the file `tally`.

It is the main program of a new interpreter in the sandbox, and imports nothing of its package.
"""

import ast
import asyncio
import contextlib
import importlib
import inspect
import io
import os
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
FOLDER = Path(__file__).parent


def is_test_definition(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        is_case = node.name.startswith("Test") or any("Test" in ast.unparse(b) for b in node.bases)
        return is_case and any(map(is_test_definition, node.body))
    return isinstance(node, DEFINITIONS) and node.name.startswith("test")


def checks(node: ast.stmt) -> bool:
    """Whether running this statement asserts something."""
    return not isinstance(node, DEFINITIONS) and asserts(node)


def asserts(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Assert) for part in ast.walk(node)) or any(
        name.rpartition(".")[2].startswith(("assert", "raises")) for name in _calls(node)
    )


def _calls(node: ast.AST) -> set[str]:
    return {ast.unparse(part.func) for part in ast.walk(node) if isinstance(part, ast.Call)}


def _statements(tree: ast.Module) -> Iterator[tuple[ast.stmt, bool]]:
    """What to run at the top level, and whether it is a test in itself."""
    functions = [node for node in tree.body if isinstance(node, DEFINITIONS)]
    collected = {node.name for node in functions if is_test_definition(node)}
    asserting = {node.name for node in functions if asserts(node)} - collected
    for top in tree.body:
        guarded = isinstance(top, ast.If) and ast.unparse(top.test) == "__name__ == '__main__'"
        for node in top.body if isinstance(top, ast.If) and guarded else [top]:
            if isinstance(node, DEFINITIONS):
                yield node, False
            elif checks(node) or _calls(node) & asserting:
                yield node, True
            elif not _calls(node) & {"unittest.main", "pytest.main", *collected}:
                yield node, False


def count_tests(tree: ast.Module) -> int:
    """As far as the source tells: a test with parameters counts once."""
    return sum(
        sum(map(is_test_definition, node.body))
        if isinstance(node, ast.ClassDef) and is_test_definition(node)
        else is_test or is_test_definition(node)
        for node, is_test in _statements(tree)
    )


def show(title: str, error: BaseException) -> None:
    lines = [f"FAILED {title}"]
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename == str(FOLDER / "solution.py"):
            lines.append(f"  solution.py, line {frame.lineno}: {frame.line}")
        elif frame.filename == str(FOLDER / "test_solution.py"):
            lines.append(f"  {frame.line}")
    lines[5:-4] = ["  ..."] * (len(lines) > 9)
    message = "".join(traceback.format_exception_only(error)).replace(f"{FOLDER}{os.sep}", "")
    message = re.sub(r" at 0x[0-9a-fA-F]+>", ">", message)  # so that a replay matches
    print(*lines, "  " + message.rstrip()[:1000].replace("\n", "\n  "), sep="\n", flush=True)


class Tally:
    """A pytest plugin. Each line is written at once, as the code may end the interpreter."""

    def __init__(self) -> None:
        self._file = (FOLDER / "tally").open("a", buffering=1)
        self._statements = 0
        self._outcome = "failed"

    def note(self, line: str) -> None:
        self._file.write(f"{line}\n")

    @contextlib.contextmanager
    def statement(self, line: int) -> Iterator[None]:
        self._statements += 1
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            show(f"line {line} of the tests", error)
        else:
            self.note("passed")

    def pytest_sessionstart(self) -> None:
        sys.stdout = sys.__stdout__

    def pytest_collection_finish(self, session: Any) -> None:
        self.note(f"planned {self._statements + len(session.items)}")

    def pytest_itemcollected(self, item: Any) -> None:
        # Only the tests may excuse a test, and not the code that they call.
        marks = {mark.name for mark in item.iter_markers()}
        item.user_properties.append(("may_skip", bool(marks & {"skip", "skipif", "xfail"})))

    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool:
        wanted, given = inspect.signature(pyfuncitem.obj).parameters, pyfuncitem.funcargs
        returned = pyfuncitem.obj(**{name: given[name] for name in wanted if name in given})
        if inspect.iscoroutine(returned):
            returned = asyncio.run(returned)
        assert returned is not False, "the test returned False"
        return True

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "setup":
            self._outcome = "passed"
        if report.skipped and ("may_skip", True) not in report.user_properties:
            print(f"FAILED {report.head_line}\n  It was skipped, but has no mark that allows it.")
            self._outcome = "failed"
        elif not report.passed and self._outcome != "failed":
            self._outcome = report.outcome
        if report.when == "teardown":
            self.note(self._outcome)

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        error = call.excinfo.value
        if call.when == "collect":
            show("to load the tests", error.__cause__ or error)
        else:
            show(node.name, error)

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        if excinfo.type is KeyboardInterrupt:
            show("to end", excinfo.value)


def main() -> None:
    import pytest

    signal.signal(signal.SIGINT, signal.default_int_handler)  # the parent may ignore it
    tally = Tally()
    sys.modules["_tally"] = tally  # type: ignore[assignment]
    try:
        tree = ast.parse((FOLDER / "tests.py").read_bytes(), "tests.py")
        tally.note(f"planned {count_tests(tree)}")
        solution = importlib.import_module("solution")
    except BaseException as error:
        show("before any test", error)
        return
    # The tests get the names that they mention and no others, such as hooks or fixtures.
    mentioned = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names = sorted(name for name in mentioned & set(vars(solution)) if not name.startswith("__"))
    lines = [f"from solution import {name}" for name in names] + ["import _tally, pytest, solution"]
    if "solution" in names:
        lines.append("from solution import solution")
    for node, is_test in _statements(tree):
        if is_test:
            wrapped: Any = ast.parse(f"with _tally.statement({node.lineno}): pass").body[0]
            wrapped.body = [node]
            lines.append(ast.unparse(wrapped))
        else:
            is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
            lines.insert(0 if is_future else len(lines), ast.unparse(node))
    (FOLDER / "test_solution.py").write_text("\n".join(lines), encoding="utf-8")
    (FOLDER / "pytest.ini").write_text("[pytest]\ncollect_imported_tests = false\n")
    options = "-sqq --no-summary --noconftest --disable-plugin-autoload -p no:cacheprovider"
    arguments = [*options.split(), f"--basetemp={FOLDER / 'tmp'}", str(FOLDER / "test_solution.py")]
    # pytest's own report is left out: its paths and times would differ from run to run.
    with contextlib.redirect_stdout(io.StringIO()):
        status = pytest.main(arguments, [tally])
    if status in (0, 1, 5):  # passed, failed, or found none
        tally.note("finished")


if __name__ == "__main__":
    main()
