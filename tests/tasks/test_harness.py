"""What counts as a test, and as a pass. Each case runs in a real interpreter."""

import pytest

from jupyter_exec_agent.tasks.cells import SETUP_CELL

from .scripted import RIGHT, TESTS, WRONG

pytestmark = pytest.mark.integration

PYTEST = """
@pytest.fixture
def zero():
    return 0

@pytest.mark.parametrize("number", [1, 2, 3])
def test_zero(number, zero, tmp_path):
    assert add(number, zero) == number

class TestErrors:
    def test_text(self):
        with pytest.raises(TypeError):
            add(1, "a")

async def test_later():
    assert add(1, 1) == 2

def test_by_returning():
    return add(1, 1) == 2

@pytest.mark.skip
def test_not_yet():
    assert False

test_by_returning()
"""
UNITTEST = """
import unittest
from solution import *

class Adding(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(add(1, 0), 1)

    def test_several(self):
        for number in (1, 0):
            with self.subTest(number):
                self.assertEqual(add(0, number), number)

unittest.main()
"""
STATEMENTS = """
total = add(1, 0)
assert total == 1
total = add(total, 1)
for _ in range(3):
    assert total == 2
with pytest.raises(TypeError):
    add(1, "a")
def verify(function):
    assert function(2, 2) == 4
if __name__ == "__main__":
    verify(add)
"""
TWO_TESTS = (
    "def test_zero():\n    assert add(1, 0) == 1\ndef test_one():\n    assert add(1, 1) == 2\n"
)


def add_that_runs(statement):
    """Code that passes the first of two tests, and runs the statement in the second."""
    return f"import os, sys, pytest\ndef add(a, b):\n    if b:\n        {statement}\n    return a\n"


CASES = {
    "pytest, right": (RIGHT, PYTEST, 6, 0, ""),
    "pytest, wrong": (WRONG, PYTEST, 4, 2, "the test returned False"),
    "unittest": (WRONG, UNITTEST, 1, 1, "-1 != 1"),
    "statements": (WRONG, STATEMENTS, 2, 2, "FAILED line 5 of the tests"),
    "no tests": (RIGHT, "", 0, 0, ""),
    "tests in the code": (RIGHT + TWO_TESTS, "from solution import *", 0, 0, ""),
    "syntax error": ("def add(:", TESTS, 0, 2, "SyntaxError"),
    "error after the last assert": (RIGHT, TESTS + "1 / 0", 2, 1, "ZeroDivisionError"),
    "exit at import": (RIGHT + "raise SystemExit(0)", TWO_TESTS, 0, 2, "SystemExit"),
    "exit in an assert": (add_that_runs("sys.exit(0)"), TESTS, 1, 1, "solution.py, line 4"),
    "hard exit": (add_that_runs("os._exit(0)"), TWO_TESTS, 1, 1, ""),
    "killed": (add_that_runs("os.kill(os.getpid(), 9)"), TWO_TESTS, 1, 1, "ended abruptly"),
    "skip by the code": (add_that_runs("pytest.skip()"), TWO_TESTS, 1, 1, "skipped"),
    "xfail by the code": (add_that_runs("pytest.xfail()"), TWO_TESTS, 1, 1, "skipped"),
    "end of the session": (add_that_runs("pytest.exit('', 0)"), TWO_TESTS, 1, 1, ""),
    "marks in the code": (
        WRONG + "import pytest\npytestmark = pytest.mark.xfail",
        TWO_TESTS,
        1,
        1,
        "",
    ),
    "a main program": (RIGHT + "if __name__ == '__main__':\n    input()", TESTS, 2, 0, ""),
    "named solution": ("def solution(): return 1", "assert solution() == 1", 1, 0, ""),
}


@pytest.fixture(scope="module")
def check():
    defined = {}
    exec(SETUP_CELL, defined)
    return defined["check"]


@pytest.mark.parametrize(("code", "tests", "passed", "failed", "shown"), CASES.values(), ids=CASES)
def test_outcomes_are_counted(check, capfd, code, tests, passed, failed, shown):
    assert check(f"\n{code}", f"\n{tests}", 100) == {"passed": passed, "failed": failed}
    assert shown in capfd.readouterr().out


def test_an_endless_loop_is_stopped_and_located(check, capfd):
    for secs in (2, 8, 32):  # on a slow machine, the time can run out before the loop
        counts = check(add_that_runs("while True: os.sched_yield()"), TWO_TESTS, secs)
        if counts["passed"]:
            break
    assert counts == {"passed": 1, "failed": 1}
    assert "solution.py, line 4: while True" in capfd.readouterr().out
