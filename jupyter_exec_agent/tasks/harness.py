"""Runs tests.py against solution.py with pytest, and writes each outcome to the file `results`.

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
from types import ModuleType
from typing import Any

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
FOLDER = Path(__file__).parent
_FRAMES_AT_EACH_END = 4
_MAX_MESSAGE_LENGTH = 1000


def is_test_definition(node: ast.stmt) -> bool:
    """Whether it is a function or a class that pytest would collect."""
    if isinstance(node, ast.ClassDef):
        has_test_base = any("Test" in ast.unparse(base) for base in node.bases)
        is_test_class = node.name.startswith("Test") or has_test_base
        return is_test_class and any(map(is_test_definition, node.body))
    return isinstance(node, DEFINITIONS) and node.name.startswith("test")


def runs_assertion(node: ast.stmt) -> bool:
    """Whether running this statement asserts something. Defining a function does not."""
    return not isinstance(node, DEFINITIONS) and contains_assertion(node)


def contains_assertion(node: ast.AST) -> bool:
    """Whether it has an `assert`, or a call such as `assertEqual` or `pytest.raises`."""
    if any(isinstance(part, ast.Assert) for part in ast.walk(node)):
        return True
    functions = (name.rpartition(".")[2] for name in _called_names(node))
    return any(name.startswith(("assert", "raises")) for name in functions)


def _called_names(node: ast.AST) -> set[str]:
    return {ast.unparse(part.func) for part in ast.walk(node) if isinstance(part, ast.Call)}


def _without_main_guard(tree: ast.Module) -> Iterator[ast.stmt]:
    for node in tree.body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            yield from node.body
        else:
            yield node


def _statements_to_run(tree: ast.Module) -> Iterator[tuple[ast.stmt, bool]]:
    """Each top-level statement, and whether it counts as a test.

    Statements that only start the tests are left out, because pytest does that.
    """
    definitions = [node for node in tree.body if isinstance(node, DEFINITIONS)]
    test_names = {node.name for node in definitions if is_test_definition(node)}
    asserting_helpers = {node.name for node in definitions if contains_assertion(node)} - test_names
    for node in _without_main_guard(tree):
        if isinstance(node, DEFINITIONS):
            yield node, False
        elif runs_assertion(node) or _called_names(node) & asserting_helpers:
            yield node, True
        elif not _called_names(node) & {"unittest.main", "pytest.main", *test_names}:
            yield node, False


def count_tests(tree: ast.Module) -> int:
    """The number of tests, as far as the source tells: one with parameters counts once."""
    count = 0
    for node, is_test in _statements_to_run(tree):
        if isinstance(node, ast.ClassDef) and is_test_definition(node):
            count += sum(map(is_test_definition, node.body))
        elif is_test or is_test_definition(node):
            count += 1
    return count


def _print_failure(title: str, error: BaseException) -> None:
    frames = []
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename == str(FOLDER / "solution.py"):
            frames.append(f"  solution.py, line {frame.lineno}: {frame.line}")
        elif frame.filename == str(FOLDER / "test_solution.py"):
            frames.append(f"  {frame.line}")
    if len(frames) > 2 * _FRAMES_AT_EACH_END:
        frames[_FRAMES_AT_EACH_END:-_FRAMES_AT_EACH_END] = ["  ..."]
    # Temporary paths and addresses are removed, so that a replay prints the same.
    message = "".join(traceback.format_exception_only(error)).replace(f"{FOLDER}{os.sep}", "")
    message = re.sub(r" at 0x[0-9a-fA-F]+>", ">", message)
    message = message.rstrip()[:_MAX_MESSAGE_LENGTH].replace("\n", "\n  ")
    print(f"FAILED {title}", *frames, f"  {message}", sep="\n", flush=True)


class ResultsPlugin:
    """A pytest plugin that writes `results`, line by line, as the code may end the interpreter."""

    def __init__(self) -> None:
        self._file = (FOLDER / "results").open("a", buffering=1)
        self._statement_count = 0
        self._outcome = "failed"

    def write(self, line: str) -> None:
        self._file.write(f"{line}\n")

    @contextlib.contextmanager
    def statement(self, line: int) -> Iterator[None]:
        """Counts a top-level statement as a test. The next one runs even if it fails."""
        self._statement_count += 1
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            _print_failure(f"line {line} of the tests", error)
        else:
            self.write("passed")

    def pytest_sessionstart(self) -> None:
        sys.stdout = sys.__stdout__  # pytest's reporter keeps the redirected one

    def pytest_collection_finish(self, session: Any) -> None:
        self.write(f"planned {self._statement_count + len(session.items)}")

    def pytest_itemcollected(self, item: Any) -> None:
        # Only a mark in the tests may skip a test. The code under test must not be able to.
        marks = {mark.name for mark in item.iter_markers()}
        item.user_properties.append(("may_skip", bool(marks & {"skip", "skipif", "xfail"})))

    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool:
        """Unlike pytest itself, run async tests, and fail a test that returns False."""
        parameters = inspect.signature(pyfuncitem.obj).parameters
        fixtures = pyfuncitem.funcargs
        returned = pyfuncitem.obj(
            **{name: fixtures[name] for name in parameters if name in fixtures}
        )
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
            self.write(self._outcome)

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        error = call.excinfo.value
        if call.when == "collect":
            _print_failure("to load the tests", error.__cause__ or error)
        else:
            _print_failure(node.name, error)

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        if excinfo.type is KeyboardInterrupt:
            _print_failure("to end", excinfo.value)


def _test_module_source(tree: ast.Module, solution: ModuleType) -> str:
    """The tests as pytest gets them: with imports, and with top-level asserts counted."""
    # Import only the names that the tests mention, so that the code cannot add hooks or fixtures.
    mentioned = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names = sorted(name for name in mentioned & set(vars(solution)) if not name.startswith("__"))
    lines = [f"from solution import {name}" for name in names]
    lines.append("import _harness_plugin, pytest, solution")
    if "solution" in names:  # the code's own `solution` wins over the module
        lines.append("from solution import solution")
    for node, is_test in _statements_to_run(tree):
        if is_test:
            wrapped: Any = ast.parse(f"with _harness_plugin.statement({node.lineno}): pass").body[0]
            wrapped.body = [node]
            lines.append(ast.unparse(wrapped))
        elif isinstance(node, ast.ImportFrom) and node.module == "__future__":
            lines.insert(0, ast.unparse(node))
        else:
            lines.append(ast.unparse(node))
    return "\n".join(lines)


def main() -> None:
    import pytest

    signal.signal(signal.SIGINT, signal.default_int_handler)  # the parent may ignore it
    results = ResultsPlugin()
    sys.modules["_harness_plugin"] = results  # type: ignore[assignment]
    try:
        tree = ast.parse((FOLDER / "tests.py").read_bytes(), "tests.py")
        results.write(f"planned {count_tests(tree)}")
        solution = importlib.import_module("solution")
    except BaseException as error:
        _print_failure("before any test", error)
        return
    test_module = FOLDER / "test_solution.py"
    test_module.write_text(_test_module_source(tree, solution), encoding="utf-8")
    (FOLDER / "pytest.ini").write_text("[pytest]\ncollect_imported_tests = false\n")
    options = "-sqq --no-summary --noconftest --disable-plugin-autoload -p no:cacheprovider"
    arguments = [*options.split(), f"--basetemp={FOLDER / 'tmp'}", str(test_module)]
    # pytest's own report is left out: its paths and times would differ from run to run.
    with contextlib.redirect_stdout(io.StringIO()):
        status = pytest.main(arguments, [results])
    codes = pytest.ExitCode
    if status in (codes.OK, codes.TESTS_FAILED, codes.NO_TESTS_COLLECTED):
        results.write("finished")


if __name__ == "__main__":
    main()
