"""What a model reads over MCP, for each kind of reply."""

import pytest

from jupyter_exec_agent import models
from jupyter_exec_agent.api.text import as_brief_text, as_text
from jupyter_exec_agent.models.base import now
from jupyter_exec_agent.models.refusals import Refusal
from jupyter_exec_agent.models.tasks import TaskResult, TaskUsage

STATUS = {
    "run_id": "run-1",
    "job_id": "run-1",
    "session_id": "sess-1",
    "status": "completed",
    "terminal": True,
    "background": False,
    "description": None,
    "first_line": "train()",
    "language": "python",
    "actor": "agent",
    "created_at": now(),
    "started_at": None,
    "finished_at": None,
    "duration_ms": 1250,
    "last_line": "",
    "attachment_count": 0,
    "tool_call_count": 0,
}
OUTPUT = {
    "stdout": "",
    "stderr": "",
    "truncated": {},
    "result": None,
    "error": None,
    "exit_code": None,
    "attachments": [],
    "summaries": [],
    "notices": [],
    "state_lost": False,
    "auto_promoted": False,
    "usage": models.Usage(),
}
PAGE = {"text": "a\nb\n", "start_line": 3, "end_line": 4, "total_lines": 9, "truncated": False}
FILE = {**PAGE, "path": "a.txt", "mime": "text/plain", "size_bytes": 4, "binary": False}
TASK = {
    "runId": "task-1",
    "status": "completed",
    "sessionId": "sess-1",
    "task": "Add.",
    "activity": "",
    "iteration": 2,
    "max_iterations": 5,
    "token_budget": 1000,
    "usage": TaskUsage(total_tokens=70),
    "error": None,
    "created_at": now(),
    "finished_at": None,
}


def run(**fields):
    return models.Run(**STATUS | OUTPUT | fields)


def test_a_run_that_only_printed_is_brief():
    assert as_brief_text(run(stdout="7\n")) == "completed\n7"


@pytest.mark.parametrize(
    "more",
    [
        {"result": 0},
        {"stderr": "careful"},
        {"status": "failed"},
        {"summaries": ["task"]},
        {"notices": [models.Notice(code="late", message="More came.")]},
    ],
)
def test_a_run_with_anything_more_keeps_its_id(more):
    assert as_brief_text(run(stdout="7\n", **more)).startswith("run-1 ")


def test_a_failed_run_gives_its_exit_code_and_says_that_variables_are_gone():
    error = models.RunError(type="KernelDied", message="It ran out of memory.")
    failed = run(status="failed", exit_code=137, state_lost=True, stdout="begun\n", error=error)
    assert as_text(failed) == (
        "run-1 failed in 1.25 s, exit code 137, variables not kept\n"
        "stdout:\nbegun\nerror:\nKernelDied: It ran out of memory."
    )


def test_a_result_is_json_with_its_letters_unescaped():
    assert as_text(run(result={"é": [1]}, summaries=["task"])).splitlines()[1:] == [
        "result:",
        '{"é": [1]}',
        "summaries collected: task",
    ]


def test_a_status_says_who_ran_it_and_what_it_last_printed():
    fields = {"status": "running", "terminal": False, "actor": "human", "last_line": "epoch 3"}
    assert as_text(models.Status(**STATUS | fields)) == (
        "run-1 running for 1.25 s (run by a person): train() | last line: epoch 3"
    )


def test_a_cancellation_gives_the_run_or_says_that_there_was_none():
    stopped = run(status="cancelled", duration_ms=None)
    assert as_text(models.Cancellation(cancelled=True, run=stopped)) == "run-1 cancelled"
    assert as_text(models.Cancellation(cancelled=False, run=None)) == "Nothing was running."


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({}, "a\nb\n[lines 3-4 of 9]"),
        ({"text": ""}, "[nothing found; there are 9 lines]"),
        ({"truncated": True, "next_line": 5}, "a\nb\n[lines 3-4 of 9; continue with start_line=5]"),
        (
            {"truncated": True, "next_line": 4, "next_offset": 80},
            "a\nb\n[lines 3-4 of 9; continue with start_line=4, offset=80]",
        ),
    ],
)
def test_a_page_of_a_log_says_where_it_is_and_how_to_go_on(fields, text):
    assert as_text(models.LogPage(**PAGE | fields)) == text


def test_a_file_says_when_it_is_binary_or_its_encoding_is_a_guess():
    binary = models.FileContent(**FILE | {"binary": True, "text": "4 bytes"})
    assert as_text(binary) == "a.txt: 4 bytes"
    guessed = models.FileContent(**FILE, encoding="cp1252", encoding_guessed=True)
    assert "[read as cp1252, which is a guess;" in as_text(guessed)


def test_files_are_given_with_their_sizes():
    assert as_text(models.FileEntry(path="a", size_bytes=1200)) == "a (1,200 bytes)"
    assert as_text(models.DeletedFile(path="a", size_bytes=1200)) == "Deleted a (1,200 bytes)."


def test_matches_have_line_numbers_and_say_what_was_not_searched():
    matches = models.MatchList(
        matches=[models.Match(path="a", line=5, text="hit", before=["up"], after=["down"])],
        skipped_binary=2,
        guessed_encodings={"a": "cp1252"},
        next_cursor="c1",
    )
    assert as_text(matches).splitlines() == [
        "a:4- up",
        "a:5: hit",
        "a:6- down",
        "[2 binary file(s) were not searched]",
        "[a was read as cp1252, which is a guess]",
        '[there are more: pass cursor="c1"]',
    ]


def test_an_empty_page_says_so():
    assert as_text(models.MatchList(matches=[], skipped_binary=0)) == "No matches."


def test_a_variable_is_one_line():
    variable = models.Variable(name="m", type="ndarray", shape=[2, 3], preview="[[0, …]]")
    assert as_text(variable) == "m: ndarray[2, 3] = [[0, …]]"


def test_a_running_task_says_which_call_waits_for_it():
    assert as_text(models.TaskSummary(**TASK | {"status": "running"})).splitlines() == [
        "task-1 running, iteration 2/5, 70 tokens, in sess-1",
        'Call agent_status(runId="task-1", wait_secs=45).',
    ]


def test_a_failed_task_gives_its_error_and_its_best_code():
    error = Refusal(code="budget", message="No tokens are left.", hint="Raise the budget.")
    result = TaskResult(code="x = 1", tests_passed=3, tests_failed=1)
    task = models.Task(**TASK | {"status": "failed", "error": error}, result=result)
    assert as_text(task).splitlines()[1:] == [
        "budget: No tokens are left. Raise the budget.",
        "3 tests passed, 1 failed",
        "code:",
        "x = 1",
    ]
