"""Finds the code and its tests in a model's reply."""

import ast
import re
import warnings
from collections.abc import Iterable
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from .harness import (
    DEFINITIONS,
    contains_assertion,
    count_tests,
    is_test_definition,
    runs_assertion,
)

_PYTHON_LANGUAGE = re.compile(r"(i?python3?|py)\b", re.IGNORECASE)
_TEST_IMPORT = re.compile(r"(import|from) (pytest|solution)\b")


class Draft(NamedTuple):
    """One version of a task's code, and the tests to run against it."""

    code: str
    tests: str

    def without_redefinitions(self) -> "Draft":
        """Remove the tests' own copies of the code's functions, which would be tested instead."""
        defined = {node.name for node in _statements(self.code) if isinstance(node, DEFINITIONS)}
        copies = [
            node
            for node in _statements(self.tests)
            if isinstance(node, DEFINITIONS) and node.name in defined
        ]
        tests, _ = _extract(self.tests, copies)
        return Draft(self.code, tests)


def parse(source: str) -> ast.Module:
    """Raises SyntaxError, whatever is wrong with the source. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        ast.unparse(tree)  # the harness does this too, and deep nesting can make it fail
        return tree
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from None


def read_reply(text: str) -> tuple[Draft, str]:
    """The draft, of which either part may be empty, and the prose around it."""
    text = re.sub(r"\r\n?", "\n", text)
    fences = [token for token in MarkdownIt().parse(text) if token.type == "fence"]
    if not fences and _has_definitions(text):
        return _split_block(text), ""
    code: list[str] = []
    tests: list[str] = []
    for block in _python_blocks(fences):
        if code and _has_tests(block):
            tests.append(block)
        elif not code or _has_definitions(block):  # any other block is an example of use
            draft = _split_block(block)
            if draft.code:
                code.append(draft.code)
            if draft.tests:
                tests.append(draft.tests)
    return Draft("\n\n".join(code), "\n\n".join(tests)), _prose(text, fences)


def _python_blocks(fences: list[Token]) -> list[str]:
    """The blocks that are marked as Python, or else those that name no language."""
    marked = [fence.content for fence in fences if _PYTHON_LANGUAGE.match(fence.info.strip())]
    return marked or [fence.content for fence in fences if not fence.info.strip()]


def _prose(text: str, fences: list[Token]) -> str:
    fenced = {number for fence in fences if fence.map for number in range(*fence.map)}
    lines = [line for number, line in enumerate(text.split("\n")) if number not in fenced]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _split_block(block: str) -> Draft:
    """Separate the code from the tests in a block that may hold both.

    The tests are the test functions with their imports and fixtures, and everything from the
    first assertion after the code's last definition.
    """
    if not _has_tests(block):
        return Draft(_trim(block), "")
    body = _statements(block)
    code_definitions = [
        node for node in body if isinstance(node, DEFINITIONS) and not _belongs_to_tests(node)
    ]
    if code_definitions:
        tail = body[body.index(code_definitions[-1]) + 1 :]
    elif any(isinstance(node, ast.Assign) for node in body):
        tail = body
    else:
        return Draft("", _trim(block))
    first_assertion = next((i for i, node in enumerate(tail) if runs_assertion(node)), len(tail))
    code, tests = _extract(block, [*filter(_belongs_to_tests, body), *tail[first_assertion:]])
    return Draft(code, tests)


def _belongs_to_tests(node: ast.stmt) -> bool:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return bool(_TEST_IMPORT.match(ast.unparse(node)))
    decorators = getattr(node, "decorator_list", [])
    is_fixture = any("fixture" in ast.unparse(decorator) for decorator in decorators)
    return is_fixture or (is_test_definition(node) and contains_assertion(node))


def _extract(source: str, nodes: Iterable[ast.stmt]) -> tuple[str, str]:
    """The source without these statements, and the source of the statements."""
    extracted: set[int] = set()
    for node in nodes:
        start = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        extracted.update(range(start, (node.end_lineno or start) + 1))
    lines = list(enumerate(source.split("\n"), start=1))
    return (
        _trim("\n".join(line for number, line in lines if number not in extracted)),
        _trim("\n".join(line for number, line in lines if number in extracted)),
    )


def _trim(source: str) -> str:
    """Without spaces on blank lines, or blank lines at either end."""
    source = re.sub(r"(?m)^[ \t]+$", "", source).strip("\n")
    return f"{source}\n" if source else ""


def _statements(source: str) -> list[ast.stmt]:
    try:
        return parse(source).body
    except SyntaxError:
        return []


def _has_definitions(source: str) -> bool:
    return any(isinstance(node, DEFINITIONS) for node in _statements(source))


def _has_tests(source: str) -> bool:
    try:
        return count_tests(parse(source)) > 0
    except SyntaxError:
        # The run will report the error. Until then, guess from how the lines start.
        starts = re.findall(r"^(def test|assert |def |class (?!Test))", source, re.MULTILINE)
        return bool(starts) and set(starts) <= {"def test", "assert "}
