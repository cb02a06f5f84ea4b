"""Finds the code and its tests in what a model wrote."""

import ast
import re
import warnings
from collections.abc import Iterable
from typing import NamedTuple

from markdown_it import MarkdownIt

from .harness import DEFINITIONS, asserts, checks, count_tests, is_test_definition

_PYTHON = re.compile(r"(i?python3?|py)\b", re.IGNORECASE)
_TEST_IMPORT = re.compile(r"(import|from) (pytest|solution)\b")


class Draft(NamedTuple):
    code: str
    tests: str

    def without_copies(self) -> "Draft":
        """Tests that bring their own copy of a function would not test the delivered one."""
        defined = {node.name for node in _body(self.code) if isinstance(node, DEFINITIONS)}
        copies = (n for n in _body(self.tests) if isinstance(n, DEFINITIONS) and n.name in defined)
        return Draft(self.code, _part(self.tests, copies)[0])


def parse(source: str) -> ast.Module:
    """Raises SyntaxError, whatever is wrong with the source. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        ast.unparse(tree)  # as the harness will
        return tree
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from None


def read_reply(text: str) -> tuple[Draft, str]:
    """The draft, of which either part may be empty, and the words around it."""
    text = re.sub(r"\r\n?", "\n", text)
    fences = [token for token in MarkdownIt().parse(text) if token.type == "fence"]
    if not fences and _defines(text):
        return _split(text), ""
    blocks = [fence.content for fence in fences if _PYTHON.match(fence.info.strip())]
    blocks = blocks or [fence.content for fence in fences if not fence.info.strip()]
    code: list[str] = []
    tests: list[str] = []
    for block in blocks:
        if code and _has_tests(block):
            tests.append(block)
        elif not code or _defines(block):  # what else follows the code is an example of its use
            draft = _split(block)
            code += filter(None, [draft.code])
            tests += filter(None, [draft.tests])
    fenced = {line for fence in fences for line in range(*fence.map or (0, 0))}
    words = "\n".join(line for number, line in enumerate(text.split("\n")) if number not in fenced)
    return Draft("\n\n".join(code), "\n\n".join(tests)), re.sub(r"\n{3,}", "\n\n", words).strip()


def _split(block: str) -> Draft:
    """One block may hold both. Then its tests are the test functions, and the closing asserts."""
    body = _body(block)
    own = [n for n in body if isinstance(n, DEFINITIONS) and not _serves_tests(n)]
    if not _has_tests(block):
        return Draft(_tidy(block), "")
    if not own and not any(isinstance(node, ast.Assign) for node in body):
        return Draft("", _tidy(block))
    tail = body[body.index(own[-1]) + 1 :] if own else body
    first = next((i for i, node in enumerate(tail) if checks(node)), len(tail))
    return Draft(*_part(block, [*filter(_serves_tests, body), *tail[first:]]))


def _serves_tests(node: ast.stmt) -> bool:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return bool(_TEST_IMPORT.match(ast.unparse(node)))
    decorators = getattr(node, "decorator_list", [])
    is_fixture = any("fixture" in ast.unparse(decorator) for decorator in decorators)
    return is_fixture or (is_test_definition(node) and asserts(node))


def _part(source: str, nodes: Iterable[ast.stmt]) -> tuple[str, str]:
    """The source without these statements, and the statements."""
    taken: set[int] = set()
    for node in nodes:
        start = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        taken.update(range(start, (node.end_lineno or start) + 1))
    lines = list(enumerate(source.split("\n"), start=1))
    return (
        _tidy("\n".join(line for number, line in lines if number not in taken)),
        _tidy("\n".join(line for number, line in lines if number in taken)),
    )


def _tidy(source: str) -> str:
    source = re.sub(r"(?m)^[ \t]+$", "", source).strip("\n")
    return f"{source}\n" if source else ""


def _body(source: str) -> list[ast.stmt]:
    try:
        return parse(source).body
    except SyntaxError:
        return []


def _defines(source: str) -> bool:
    return any(isinstance(node, DEFINITIONS) for node in _body(source))


def _has_tests(source: str) -> bool:
    try:
        return count_tests(parse(source)) > 0
    except SyntaxError:  # the run will report it
        starts = re.findall(r"^(def test|assert |def |class (?!Test))", source, re.MULTILINE)
        return bool(starts) and set(starts) <= {"def test", "assert "}
