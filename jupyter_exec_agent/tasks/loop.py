"""The loop of one task: ask the model for code, test it, report the failures, and ask again."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..models.tasks import TaskResult
from ..outputs.bounds import shorten
from ..record.tasks import TaskRecord
from . import prompts
from .drafts import Draft, read_reply
from .errors import TaskError, exhausted
from .runner import TestReport, TestRunner

if TYPE_CHECKING:
    from .model import ModelClient, Reply

_MAX_HISTORY = 2
_MAX_REPLY_TOKENS = 8192
_MIN_REPLY_TOKENS = 1024
_BYTES_PER_TOKEN = 4
_MAX_ANSWER_BYTES = 2000


class TaskLoop:
    """Works on one task, and keeps its progress, usage and best result in its record."""

    def __init__(
        self, record: TaskRecord, model: "ModelClient", runner: TestRunner, save: Callable[[], None]
    ) -> None:
        self._record = record
        self._model = model
        self._runner = runner
        self._save = save
        # The latest replies, each with the feedback on it.
        self._history: deque[tuple[str, str]] = deque(maxlen=_MAX_HISTORY)
        self._max_reply_tokens = _MAX_REPLY_TOKENS
        self._draft = Draft("", "")
        # The latest result of each draft, with the most recently tested last.
        self._results: dict[Draft, TaskResult] = {}

    async def run(self) -> None:
        """Returns if the task is completed, and raises TaskError if not."""
        record = self._record
        async with self._model:
            await self._runner.prepare()  # if this fails, no token has been spent
            while record.iteration < record.max_iterations:
                reply = await self._ask_model()
                feedback = await self._test_reply(reply)
                if feedback is None:
                    return
                text = shorten(reply.text, prompts.MAX_REPLY_BYTES).strip() or "(nothing)"
                self._history.append((text, feedback))
        message = f"No code passed its tests in {record.max_iterations} iteration(s)."
        raise exhausted("maxIterations", message)

    async def _ask_model(self) -> "Reply":
        record = self._record
        system_prompt = prompts.system_prompt(record)
        iteration = record.iteration + 1

        def on_request() -> None:
            record.iteration = iteration
            record.usage.requests += 1
            self._set_activity("Waiting for the model")

        while True:
            turns = [
                prompts.task_prompt(record),
                *(turn for pair in self._history for turn in pair),
            ]
            prompt_tokens = _estimate_tokens(system_prompt, *turns)
            max_tokens = self._reply_token_limit(prompt_tokens)
            try:
                reply = await self._model.ask(
                    system_prompt, turns, max_tokens, on_request, self._set_activity
                )
                break
            except TaskError as failure:
                if failure.error.code != "model_context_exceeded" or not self._shrink_request():
                    raise
        self._add_usage(reply, prompt_tokens)
        record.result.iterations = iteration
        return reply

    def _reply_token_limit(self, prompt_tokens: int) -> int:
        """Raises TaskError if the prompt alone would use up the token budget."""
        used = self._record.usage.total_tokens
        budget = self._record.token_budget
        remaining = budget - used - prompt_tokens
        if remaining <= 0:
            message = f"{used:,} of {budget:,} tokens are used, and the next request would not fit."
            raise exhausted("token_budget", message)
        return min(remaining, self._max_reply_tokens)

    def _add_usage(self, reply: "Reply", estimated_prompt_tokens: int) -> None:
        usage = self._record.usage
        if not reply.input_tokens or not reply.output_tokens:
            usage.estimated = True
        usage.input_tokens += reply.input_tokens or estimated_prompt_tokens
        usage.output_tokens += reply.output_tokens or _estimate_tokens(reply.text)
        usage.total_tokens = usage.input_tokens + usage.output_tokens

    def _shrink_request(self) -> bool:
        """Make the next request need less of the model's context. False if it cannot."""
        # Some servers count the reply's token limit against the context.
        if len(self._history) <= 1 and self._max_reply_tokens > _MIN_REPLY_TOKENS:
            self._max_reply_tokens //= 2
            return True
        if self._history:
            self._history.popleft()
            return True
        return False

    async def _test_reply(self, reply: "Reply") -> str | None:
        """The feedback for the model, or None if its code passed."""
        record = self._record
        if len(reply.text.encode()) > prompts.MAX_REPLY_BYTES:
            return prompts.TOO_LONG
        received, prose = read_reply(reply.text)
        answer = shorten(prose, _MAX_ANSWER_BYTES)
        if not record.result.code:
            record.result.answer = answer
        draft = self._update_draft(received)
        if draft is None:
            return prompts.TOO_LONG if reply.truncated else prompts.NO_CODE
        repeated = draft in self._results

        self._set_activity("Running the tests")
        report = await self._runner.test(draft, f"Attempt {record.iteration}")
        self._record_result(draft, answer, report)
        if report.success:
            # Code that passes by luck, or only on its first run, is not delivered.
            self._set_activity("Running the final check")
            report = await self._runner.test(draft, f"Final check of attempt {record.iteration}")
            self._record_result(draft, answer, report)
        if report.success:
            return None
        return prompts.failure_feedback(report, repeated=repeated, truncated=reply.truncated)

    def _update_draft(self, received: Draft) -> Draft | None:
        """The draft to test, or None if the reply gave nothing to test.

        A reply may fix only the code, or only the model's own tests. It never replaces the
        caller's tests.
        """
        callers_tests = self._record.tests
        self._draft = Draft(
            code=received.code or self._draft.code,
            tests=callers_tests or received.tests or self._draft.tests,
        )
        if callers_tests:
            return self._draft if received.code else None
        if self._draft.code and (received.code or received.tests):
            return self._draft.without_redefinitions()
        return None

    def _record_result(self, draft: Draft, answer: str, report: TestReport) -> None:
        """The task's result is the draft with the best pass rate. The latest wins a tie."""
        record = self._record
        self._results.pop(draft, None)
        self._results[draft] = TaskResult(
            code=draft.code,
            tests=None if record.tests else draft.tests,
            tests_passed=report.passed,
            tests_failed=report.failed,
            answer=answer,
            run_id=report.run_id,
        )
        best = max(reversed(self._results.values()), key=_pass_rate)
        record.result = best.model_copy(update={"iterations": record.iteration})

    def _set_activity(self, activity: str) -> None:
        self._record.activity = activity
        self._save()


def _pass_rate(result: TaskResult) -> float:
    total = result.tests_passed + result.tests_failed
    return result.tests_passed / total if total else 0


def _estimate_tokens(*texts: str) -> int:
    return sum(len(text.encode()) for text in texts) // _BYTES_PER_TOKEN
