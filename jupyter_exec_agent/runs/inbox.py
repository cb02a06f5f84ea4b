"""Hands each message from a kernel to the run that it is about."""

from ..kernels.connection import Message
from .live import LiveRun
from .output.collector import OUTPUT_KINDS
from .output.router import OutputRouter
from .state import Phase


class KernelInbox:
    """Knows which runs are in the kernel, by the message id of their requests."""

    def __init__(self, router: OutputRouter) -> None:
        self._router = router
        self._runs: dict[str, LiveRun] = {}

    def follow(self, request_id: str, run: LiveRun) -> None:
        self._runs[request_id] = run
        self._router.follow(request_id, run.record, run.output)

    def is_following(self, request_id: str) -> bool:
        return request_id in self._runs

    def forget(self, run: LiveRun) -> None:
        """The run has ended. The router still takes any output that comes late."""
        self._runs = {key: other for key, other in self._runs.items() if other is not run}

    def is_blocked(self, run: LiveRun) -> bool:
        """Whether this run waits behind someone else's code on the kernel's main thread."""
        if run.state.has_started:
            return False
        return any(
            other.state.has_started and not other.subshell_request_id
            for other in self._runs.values()
        )

    def deliver(self, message: Message) -> None:
        run = self._runs.get(message.parent_id)
        if message.kind in OUTPUT_KINDS or message.kind.startswith("comm_"):
            if run:
                run.state.on_message(message)
            if run and run.request.cell and message.kind in OUTPUT_KINDS:
                run.request.cell.on_output(message.kind, message.content)
            self._router.route(message)
        elif run:
            _deliver_to_run(run, message)
        else:
            for pinging in self._runs.values():
                if pinging.state.is_ping_answer(message):
                    pinging.state.on_ping_answer(message)
                    pinging.wakeup.set()


def _deliver_to_run(run: LiveRun, message: Message) -> None:
    run.state.on_message(message)
    if message.kind == "execute_input":
        count = message.content.get("execution_count")
        run.record.execution_count = count if isinstance(count, int) else None
    elif message is run.state.reply:
        for payload in message.content.get("payload") or []:
            if payload.get("source") == "page":  # what `len?` shows
                run.output.write("stdout", str(payload["data"].get("text/plain", "")) + "\n")
    if run.state.stop or run.state.phase is Phase.ANSWERED:
        run.wakeup.set()
