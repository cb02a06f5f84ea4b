"""The rules that docs/architecture.md states, and its pointers into the code."""

import ast
import re
from pathlib import Path

import pytest

import jupyter_exec_agent

PACKAGE = Path(jupyter_exec_agent.__file__).parent
PAGE = (Path(__file__).parents[1] / "docs/architecture.md").read_text()


def test_every_file_that_the_page_names_exists():
    paths = re.findall(r"`([\w/]+\.py)`", PAGE)
    assert paths
    assert [path for path in paths if not (PACKAGE / path).is_file()] == []


@pytest.mark.parametrize(("name", "path"), re.findall(r"`([\w.]+)` in `([\w/]+\.py)`", PAGE))
def test_each_name_is_defined_where_the_page_says(name, path):
    source = (PACKAGE / path).read_text()
    for part in name.split("."):
        assert re.search(rf"\b(class|def) {part}\b|^{part}\b", source, re.MULTILINE)


def test_every_public_class_says_what_it_is():
    undocumented = [
        f"{path.relative_to(PACKAGE)}: {node.name}"
        for path in PACKAGE.rglob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef) and node.name[0] != "_" and not ast.get_docstring(node)
    ]
    assert undocumented == []
