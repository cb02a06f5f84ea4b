"""Which part of a failed cell the clean view keeps."""

import pytest

from jupyter_exec_agent.audit.export.partial_cells import (
    affects_any,
    names_needed_before,
    part_that_ran,
)
from jupyter_exec_agent.models import RunError

from ...support.records import run_record


def failed(line, error_type="ValueError"):
    traceback = f"Traceback (most recent call last):\n  Cell In[1], line {line}\n" if line else ""
    return run_record(error=RunError(type=error_type, message="no", traceback=traceback))


@pytest.mark.parametrize(
    ("code", "line", "kept"),
    [
        ("a = 1\nb = 2\nfail()", 3, "a = 1\nb = 2"),
        ("fail()\na = 1", 1, ""),
        ("a = 1\nfor b in c:\n    fail()", 3, "a = 1"),
        ("a = 1\nb = (\n    2); fail()", 3, "a = 1"),
        ("a = 1\nb = 2", None, ""),
        ("a = 1\nb = (", 2, ""),
    ],
)
def test_only_whole_statements_before_the_failure_are_kept(code, line, kept):
    assert part_that_ran(failed(line), code) == kept


def test_a_cell_goes_on_after_a_failed_command_but_a_cell_magic_does_not():
    record = failed(None, "ShellExit")
    assert part_that_ran(record, "!false\na = 1") == "!false\na = 1"
    assert part_that_ran(record, "%%bash\nfalse") == ""


@pytest.mark.parametrize(
    ("code", "needed"),
    [
        ("a = b", {"b"}),
        ("a += 1", {"a"}),
        ("if c:\n    a = 1", {"a", "c"}),
        ("def a(): pass", set()),
        ("import a.b", set()),
    ],
)
def test_a_name_is_needed_until_code_is_sure_to_bind_it(code, needed):
    assert names_needed_before(code, {"a"}) == needed


def test_any_word_of_a_magic_may_be_a_name():
    assert "rows" in names_needed_before("%time sum(rows)", set())


@pytest.mark.parametrize(
    "code",
    [
        "a = 1",
        "b, a = c",
        "a.b = 1",
        "del a[0]",
        "a.b[0].sort()",
        "from m import *",
        "class a: ...",
    ],
)
def test_code_that_binds_or_changes_a_name_affects_it(code):
    assert affects_any(code, {"a"})


@pytest.mark.parametrize("code", ["b = a", "b = a.copy()", "def f(): a.sort()", "f().a = 1", "a ="])
def test_code_that_only_reads_a_name_does_not_affect_it(code):
    assert not affects_any(code, {"a"})
