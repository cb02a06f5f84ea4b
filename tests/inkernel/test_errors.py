"""How a run fails or exits: its error, its traceback and its exit code."""

import json

import pytest

from ..support.replies import cell_of
from ..support.server import notices


@pytest.mark.parametrize("base", ["object", "dict"])
def test_a_repr_that_raises_is_an_error_and_the_session_goes_on(python, base):
    run = python.run(
        f"class Odd({base}):\n"
        "    def __repr__(self): raise RuntimeError('no repr')\n"
        "    def items(self): raise RuntimeError('no items')\n"
        "Odd()"
    )
    assert (run["status"], run["error"]["message"], run["result"]) == ("failed", "no repr", None)
    assert python.run("1")["result"] == 1


def test_library_frames_are_folded_in_the_reply_and_kept_in_the_notebook(python):
    run = python.run("import pandas\npandas.DataFrame({'a': [1]})['missing']")
    error = run["error"]
    assert (error["type"], error["message"]) == ("KeyError", "'missing'")
    assert "line 2\n    pandas.DataFrame({'a': [1]})['missing']" in error["traceback"]
    assert "library frame" in error["traceback"]
    assert "site-packages" not in error["traceback"]
    assert "pandas/core" in "\n".join(cell_of(python, run).outputs[-1].traceback)


def test_frames_in_the_users_own_module_are_shown(python):
    (python.server.workspace / "own_module.py").write_text("def rate():\n    return 1 / 0\n")
    error = python.run("import own_module; own_module.rate()")["error"]
    assert "own_module.py, line 2, in rate\n    return 1 / 0" in error["traceback"]


def test_an_exception_that_misbehaves_still_fails_the_run(python):
    run = python.run("class Odd(Exception): __getattr__ = {}.__getitem__\nraise Odd")
    assert (run["status"], run["error"]["type"]) == ("failed", "Odd")


def test_an_error_that_did_not_stop_the_code_is_in_stderr(python):
    run = python.run("class Page: _repr_html_ = lambda _: 1 / 0\ndisplay(Page()); 'went on'")
    assert (run["status"], run["result"]) == ("completed", "went on")
    assert run["stderr"].endswith("ZeroDivisionError: division by zero\n")


def test_endless_recursion_gives_a_short_traceback(python):
    error = python.run("def down(n):\n    return down(n + 1)\ndown(0)")["error"]
    assert error["type"] == "RecursionError"
    assert "line 3\n    down(0)" in error["traceback"]
    assert len(json.dumps(error, ensure_ascii=False).encode()) < 2000


def test_an_error_names_its_cause_and_has_no_colour(python):
    error = python.run("raise ValueError('\\x1b[31mred\\x1b[0m') from OSError('why')")["error"]
    assert error["message"] == "red"
    assert error["traceback"].endswith("ValueError: red\nCaused by OSError: why")


@pytest.mark.parametrize(
    ("code", "exit_code", "said"),
    [
        ("!false", 1, "`false` exited with status 1"),
        ("!exit 4", 4, "status 4"),
        ("%%bash\nexit 3", 3, "status 3"),
        ("%%sh\nexit 3", 3, "status 3"),
        ("import sys; sys.exit(2)", 2, "SystemExit: 2"),
        ("import sys; sys.exit('bad input')", 1, "bad input"),
        ("exit(5)", 5, "SystemExit: 5"),
        ("\nx = = 2", 1, "line 2\n    x = = 2\nSyntaxError"),
        ("if True:\npass", 1, "IndentationError"),
        ("%nonsense", 1, "%nonsense"),
        ("%%nonsense\n1", 1, "%%nonsense"),
    ],
)
def test_a_failure_is_visible_with_its_exit_code_and_the_session_goes_on(
    python, code, exit_code, said
):
    python.run("kept = 'yes'")
    run = python.run(code)
    assert (run["status"], run["exit_code"], run["state_lost"]) == ("failed", exit_code, False)
    assert said in run["error"]["traceback"]
    assert [o.output_type for o in cell_of(python, run).outputs].count("error") == 1
    assert python.run("kept")["result"] == "yes"


@pytest.mark.parametrize("call", ["exit()", "quit()", "import sys; sys.exit(0)"])
def test_a_clean_exit_ends_the_run_and_not_the_session(python, call):
    run = python.run(f"before = 1; print('said'); {call}; print('not said')")
    assert (run["status"], run["stdout"], run["stderr"]) == ("completed", "said\n", "")
    assert notices(run) == ["exited"]
    assert python.run("before")["result"] == 1


def test_exit_after_a_reset_does_not_end_the_kernel(session):
    session.run("%reset -f")
    assert session.run("exit(3)")["exit_code"] == 3
