"""A run's result: the value of its last expression, or of its result variable."""

import pytest


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("{'a': [1, 2.5, None, True], 3: ('x',)}", {"a": [1, 2.5, None, True], "3": ["x"]}),
        ("'text'", "text"),
        ("0", 0),
        ('text = """\n>>> a\n  \n... b"""\ntext', "\n>>> a\n  \n... b"),
        (">>> 1 + 1", 2),
        ("False", False),
        ("import numpy; {'mean': numpy.arange(4).mean()}", {"mean": 1.5}),
        ("import numpy; numpy.arange(3)", "array([0, 1, 2])"),
        ("{1, 2}", "{1, 2}"),
        ("loop = []; loop.append(loop); loop", "[[...]]"),
        ("import asyncio; await asyncio.sleep(0, 'awaited')", "awaited"),
        ("5;", None),
        ("x = 5", None),
        ("", None),
        ("  \n# only a comment", None),
    ],
)
def test_the_result_is_json_where_it_is_plain_data_and_else_text(python, code, result):
    python.run("'an earlier result'")
    run = python.run(code)
    assert (run["status"], run["exit_code"], run["error"]) == ("completed", 0, None)
    assert (run["result"], type(run["result"]), run["stdout"]) == (result, type(result), "")


def test_a_result_variable_counts_only_if_this_run_assigned_it(python):
    def answer(code):
        return python.run(code, result_variable="answer")["result"]

    assert answer("answer = 7; 'not this'") == 7
    assert answer("'nor this'") is None
    assert answer("answer = 7") == 7
    assert answer("if False: answer = 7") is None
    assert answer("def assign():\n    global answer\n    answer = 8\nassign()") == 8
    assert answer("def other():\n    answer = 7\nother()") is None
    assert answer("for answer in [7]: pass") == 7
    assert answer("answer = range(3)") == "range(0, 3)"
    assert answer("del answer") is None


def test_help_and_magics_work_as_in_a_notebook(python):
    assert "Return the number of items" in python.run("len?")["stdout"]
    assert "Return the number of items" in python.run("help(len)")["stdout"]
    timed = python.run("%time 1")
    assert (timed["result"], "Wall time" in timed["stdout"]) == (1, True)
    assert python.run("lines = !echo a; echo b\nlist(lines)")["result"] == ["a", "b"]
    assert python.run("word = 'hi'\n!echo {word}")["stdout"] == "hi\n"
    captured = python.run("%%capture caught\nprint('quiet')")
    assert (captured["stdout"], python.run("caught.stdout")["result"]) == ("", "quiet\n")
