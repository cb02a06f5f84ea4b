"""The prompts for the model. It answers in plain text, so it need not be able to call tools."""

from ..outputs.bounds import shorten
from ..record.tasks import TaskRecord
from .runner import TestReport

MAX_REPLY_BYTES = 32 * 1024
_TESTS_SHOWN_BYTES = 16 * 1024

_SYSTEM_PROMPT = """\
You write Python that solves a task. {reply_format}
The code is saved as solution.py and tested in a new interpreter, without stdin. \
It must stand alone. If a test fails you are shown why: then send the whole corrected code."""
_CODE_ONLY = "Reply with one ```python block that holds the complete code, and no tests."
_CODE_AND_TESTS = (
    "Reply with two ```python blocks: first the complete code, then its tests, as pytest "
    "functions or plain asserts that cover the edge cases. The tests can use the code's names "
    "without importing them."
)

NO_CODE = (
    "Your reply had no code, so nothing was tested. Only a run of the tests ends the task. "
    "Send the complete code in a ```python block."
)
TOO_LONG = "Your reply was too long. Send shorter code, and little else."


def system_prompt(record: TaskRecord) -> str:
    reply_format = _CODE_ONLY if record.tests else _CODE_AND_TESTS
    return _SYSTEM_PROMPT.format(reply_format=reply_format)


def task_prompt(record: TaskRecord) -> str:
    if not record.tests:
        return record.task
    tests = shorten(record.tests, _TESTS_SHOWN_BYTES).strip()
    return (
        f"{record.task}\n\nThe code must pass these tests, which you cannot change:\n"
        f"```python\n{tests}\n```"
    )


def failure_feedback(report: TestReport, *, repeated: bool, truncated: bool) -> str:
    """`repeated`: the draft was tested before. `truncated`: the reply hit its token limit."""
    parts = [report.output]
    if truncated:
        parts.append(TOO_LONG)
    if repeated:
        parts.append("You have sent exactly this before. Try another approach.")
    if report.failed:
        parts.append("Find the cause, and send the whole corrected code.")
    else:
        parts.append("No test ran. Send tests in a ```python block of their own.")
    return "\n\n".join(parts)
