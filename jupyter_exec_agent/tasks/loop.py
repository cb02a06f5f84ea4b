"""One task's work: ask, test, report the failures, and ask again."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..models.tasks import TaskResult
from ..outputs.bounds import shorten
from ..record.tasks import TaskRecord
from . import prompts
from .drafts import Draft, read_reply
from .ending import Ending, exhausted
from .runner import Outcome, TestRunner

if TYPE_CHECKING:
    from .model import Model, Reply

_EXCHANGES_KEPT = 2
_REPLY_TOKENS, _FEWEST_REPLY_TOKENS = 8192, 1024
_BYTES_A_TOKEN = 4


class Loop:
    def __init__(
        self, record: TaskRecord, model: "Model", bench: TestRunner, save: Callable[[], None]
    ) -> None:
        self._record, self._model, self._bench, self._save = record, model, bench, save
        self._exchanges: deque[tuple[str, str]] = deque(maxlen=_EXCHANGES_KEPT)
        self._reply_tokens = _REPLY_TOKENS
        self._draft = Draft("", "")
        self._tried: dict[Draft, TaskResult] = {}

    async def run(self) -> None:
        """Returns if the task is completed, and raises its Ending if not."""
        record = self._record
        async with self._model:
            await self._bench.prepare()  # before any token is spent
            while record.iteration < record.max_iterations:
                reply = await self._ask()
                feedback = await self._try(reply)
                if feedback is None:
                    return
                said = shorten(reply.text, prompts.MAX_REPLY_BYTES).strip() or "(nothing)"
                self._exchanges.append((said, feedback))
        message = f"No code passed its tests in {record.max_iterations} iteration(s)."
        raise exhausted("maxIterations", message)

    async def _ask(self) -> "Reply":
        record, usage = self._record, self._record.usage
        rules, iteration = prompts.rules(record), record.iteration + 1

        def on_request() -> None:
            record.iteration = iteration
            usage.requests += 1
            self._show("Waiting for the model")

        while True:
            turns = [prompts.task(record), *(turn for pair in self._exchanges for turn in pair)]
            prompt_tokens = _estimate(rules, *turns)
            room = record.token_budget - usage.total_tokens - prompt_tokens
            if room <= 0:
                spent = f"{usage.total_tokens:,} of {record.token_budget:,} tokens are used"
                raise exhausted("token_budget", f"{spent}, and the next request would not fit.")
            try:
                reply = await self._model.ask(
                    rules, turns, min(room, self._reply_tokens), on_request, self._show
                )
                break
            except Ending as ending:
                if ending.error.code != "model_context_exceeded" or not self._ask_for_less():
                    raise
        usage.estimated |= not (reply.input_tokens and reply.output_tokens)
        usage.input_tokens += reply.input_tokens or prompt_tokens
        usage.output_tokens += reply.output_tokens or _estimate(reply.text)
        usage.total_tokens = usage.input_tokens + usage.output_tokens
        record.result.iterations = iteration
        return reply

    def _ask_for_less(self) -> bool:
        """Some servers count the room for the reply against the context."""
        if len(self._exchanges) <= 1 and self._reply_tokens > _FEWEST_REPLY_TOKENS:
            self._reply_tokens //= 2
        elif self._exchanges:
            self._exchanges.popleft()
        else:
            return False
        return True

    async def _try(self, reply: "Reply") -> str | None:
        """What to tell the model. None if its code passed."""
        record = self._record
        if len(reply.text.encode()) > prompts.MAX_REPLY_BYTES:
            return prompts.TOO_LONG
        written, words = read_reply(reply.text)
        words = shorten(words, 2000)
        if not record.result.code:
            record.result.answer = words
        # A reply may mend the code alone, or its own tests alone.
        tests = record.tests or written.tests or self._draft.tests
        self._draft = draft = Draft(written.code or self._draft.code, tests)
        if not draft.code or not (written.code or (written.tests and not record.tests)):
            return prompts.TOO_LONG if reply.cut_off else prompts.NO_CODE
        if not record.tests:
            draft = draft.without_copies()
        repeated = draft in self._tried

        self._show("Running the tests")
        outcome = await self._bench.test(draft, f"Attempt {record.iteration}")
        self._keep(draft, words, outcome)
        if outcome.success:
            # Code that passes by luck, or on its first run alone, is not delivered.
            self._show("Running the final check")
            outcome = await self._bench.test(draft, f"Final check of attempt {record.iteration}")
            self._keep(draft, words, outcome)
        return None if outcome.success else prompts.failure(outcome, repeated, reply.cut_off)

    def _keep(self, draft: Draft, words: str, outcome: Outcome) -> None:
        """A draft stands with its last counts. The best has the largest share of passes."""
        record = self._record
        self._tried.pop(draft, None)
        self._tried[draft] = TaskResult(
            code=draft.code,
            tests=None if record.tests else draft.tests,
            tests_passed=outcome.passed,
            tests_failed=outcome.failed,
            answer=words,
            run_id=outcome.run_id,
        )
        latest_first = reversed(self._tried.values())
        best = max(latest_first, key=lambda r: r.tests_passed / (_total(r) or 1))
        record.result = best.model_copy(update={"iterations": record.iteration})

    def _show(self, activity: str) -> None:
        self._record.activity = activity
        self._save()


def _total(result: TaskResult) -> int:
    return result.tests_passed + result.tests_failed


def _estimate(*texts: str) -> int:
    return sum(len(text.encode()) for text in texts) // _BYTES_A_TOKEN
