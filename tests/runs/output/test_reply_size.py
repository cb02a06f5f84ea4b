"""However large a result or an error is, the reply and the notebook's cell stay small."""

import json

import pytest

from ...support.replies import cell_of


def json_bytes(value):
    return len(json.dumps(value, ensure_ascii=False).encode())


@pytest.mark.parametrize(
    "code",
    [
        "list(range(1_000_000))",
        "'é' * 3_000_000",
        "{str(i): 'v' * 500 for i in range(2000)}",
        "raise ValueError('m' * 10_000_000)",
        "raise type('E' * 100_000, (Exception,), {})()",
        "display(*range(3000))",
    ],
)
def test_no_field_can_flood_a_reply(python, code):
    run = python.run(code)
    assert json_bytes(run) < 12_000
    assert run["result"] or run["error"] or run["stdout"]
    assert json_bytes(cell_of(python, run)) < 60_000


def test_a_result_that_was_cut_is_whole_in_a_file(python):
    run = python.run("'x' * 100_000")
    assert "omitted" in run["result"]
    (attachment,) = run["attachments"]
    assert (python.server.workspace / attachment["path"]).read_text() == repr("x" * 100_000)


def test_heavy_output_cannot_crowd_out_the_error(python):
    run = python.run("import sys\nprint('x' * 5_000_000, file=sys.stderr)\nratio = 1 / 0")
    assert (run["status"], run["exit_code"]) == ("failed", 1)
    assert run["error"]["type"] == "ZeroDivisionError"
    assert "line 3\n    ratio = 1 / 0\n" in run["error"]["traceback"]
    assert cell_of(python, run).outputs[-1].ename == "ZeroDivisionError"
