"""One kernel of a replay. nbclient executes the cells, and their output is folded as a run's is,
so that the two can be compared."""

import asyncio
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionComplete

from ...kernels.connection import Message
from ...kernels.kernel import Kernel
from ...kernels.resources import ResourceMonitor
from ...outputs.widgets import VIEW, Widgets
from ...runs.outcome import outcome_of
from ...runs.output.collector import KINDS, OutputCollector
from ...runs.state import LiveRun
from ...runs.watchdog import Watchdog
from ...settings import ExecAgentSettings


class _Client(NotebookClient):
    def process_message(self, msg: dict[str, Any], cell: Any, cell_index: int) -> None:
        """It keeps no output: a flood would fill the memory, which a capture bounds."""
        if msg["content"].get("execution_state") == "idle":
            raise CellExecutionComplete


class Interpreter:
    def __init__(self, kernel: Kernel, manager: Any, settings: ExecAgentSettings) -> None:
        self.kernel, self._settings = kernel, settings
        self.changed: set[str] = set()
        """The runs that have had output, until the caller clears it."""
        self._captures: dict[str, OutputCollector] = {}  # by the id of their request
        self._run: LiveRun | None = None
        self._widgets, self._with_widgets = Widgets(), set[OutputCollector]()
        self._client = _Client(nbformat.v4.new_notebook(), km=manager, allow_errors=True)
        self._client.timeout, self._client.record_timing = None, False
        self._client.on_cell_executed = self._on_reply
        self._channels = self._client.kc = manager.client()
        self._channels.allow_stdin = False
        kernel.on_message = self._on_message

    async def connect(self) -> None:
        self._channels.start_channels(stdin=False, hb=False, control=False)
        await self._channels.wait_for_ready(timeout=120)

    async def close(self) -> None:
        self._channels.stop_channels()
        await self.kernel.kill()

    async def execute(self, run: LiveRun, metadata: dict[str, Any]) -> None:
        """Under the deadline and limits of any run. Its record gets the error, if there is one."""
        if not run.request.code.strip():  # nbclient would not send it
            return
        kernel, settings = self.kernel, self._settings
        self._run, run.kernel, self._channels.session.metadata = run, kernel, metadata
        cell = nbformat.v4.new_code_cell(run.request.code)
        self._client.nb.cells = [cell]
        meter = ResourceMonitor(kernel.process, settings, None) if kernel.process else None
        supervision = Watchdog(run, kernel, meter, settings.interrupt_grace_secs, lambda: False)
        executing = asyncio.create_task(self._client.async_execute_cell(cell, 0))
        try:
            await supervision.until_it_ends()
        finally:
            executing.cancel()
            await asyncio.gather(executing, return_exceptions=True)
        ending = kernel.exited.result() if kernel.exited.done() else None
        run.record.error = outcome_of(run, ending, False).error
        await self.settle(run.capture)
        await run.capture.finish(run.report.get("charts", {}))

    async def settle(self, capture: OutputCollector) -> None:
        if capture in self._with_widgets:
            capture.show_widgets(self._widgets)
        await capture.save()

    def _on_reply(self, execute_reply: dict[str, Any], **_: Any) -> None:
        if self._run:
            if self._run.record.actor == "human":  # `len?` went to their console, not the record
                execute_reply["content"].pop("payload", None)
            parts = ("header", "parent_header", "metadata", "content")
            self._run.hear(Message.of("shell", *(execute_reply[part] for part in parts)))

    def _on_message(self, message: Message) -> None:
        kind, run = message.kind, self._run
        if run and kind == "execute_input":
            self._captures[message.parent_id] = run.capture
        capture = self._captures.get(message.parent_id)
        if kind in ("comm_open", "comm_msg"):
            self._widgets.update(message.content)
            self.changed |= {shown.record.run_id for shown in self._with_widgets}
        elif kind == "update_display_data":
            for shown in self._captures.values():
                if any(output.display_id for output in shown.record.outputs):
                    self._take(shown, message)
        elif capture and kind in KINDS:
            if VIEW in (message.content.get("data") or ()):
                self._with_widgets.add(capture)
            if run and capture is run.capture and kind == "error":
                run.shown_error = message.content
            self._take(capture, message)
        elif run and capture is run.capture:
            run.hear(message)
        elif run and run.reply and message.parent_id in run.nudges:
            run.hear_nudge(message)

    def _take(self, capture: OutputCollector, message: Message) -> None:
        capture.take(message.kind, message.content)
        self.changed.add(capture.record.run_id)
