"""Takes each output message to the run that caused it, however late, and saves as it goes."""

import asyncio
import logging
from typing import NamedTuple, TypeVar

from ...kernels.connection import Message
from ...outputs.widgets import VIEW, Widgets
from ...record.records import RunRecord
from ..repository import RunRepository, copy_output
from .collector import OutputCollector, display_id_of

T = TypeVar("T")

_SAVE_INTERVAL_SECS = 0.15
# These bound a session's memory, however many runs it has.
_MAX_CACHED_RUNS = 16
_MAX_REMEMBERED_IDS = 5000
LATE_OUTPUT_CHARS = 300


class _Destination(NamedTuple):
    record: RunRecord
    collector: OutputCollector


class OutputRouter:
    """Routes one session's output messages by their parent header, or by their display id."""

    def __init__(
        self, session_id: str | None, repository: RunRepository, log: logging.Logger
    ) -> None:
        """`session_id` is None in a replay, where a fork's runs come from several sessions."""
        self._session_id = session_id
        self._repository = repository
        self._log = log
        self._recent: dict[str, _Destination] = {}
        self._unsaved: dict[str, _Destination] = {}
        self._run_id_by_request: dict[str, str] = {}  # where the two ids differ
        self._run_ids_by_display: dict[str, list[str]] = {}
        self._widgets = Widgets()
        self._last_with_widgets: _Destination | None = None
        self._late_output: dict[str, str] = {}
        self._save_task: asyncio.Task[None] | None = None
        self._saving = asyncio.Lock()

    def follow(self, request_id: str, record: RunRecord, collector: OutputCollector) -> None:
        if request_id != record.run_id:
            _remember(self._run_id_by_request, request_id, record.run_id)
        self._cache(_Destination(record, collector))

    def cached_record(self, run_id: str) -> RunRecord | None:
        """A recent run's record, with any output that is not saved yet."""
        cached = self._recent.get(run_id)
        return copy_output(cached.collector, cached.record) if cached else None

    def route(self, message: Message) -> None:
        if message.kind in ("comm_open", "comm_msg"):
            if self._widgets.update(message.content) and self._last_with_widgets:
                self._save_soon(self._last_with_widgets)
        elif message.kind == "update_display_data":
            self._route_update(message)
        else:
            self._route_output(message)

    def take_late_output(self) -> dict[str, str]:
        """The end of what each finished run has put out since the last call, by run id."""
        late_output, self._late_output = self._late_output, {}
        return late_output

    async def save_other_runs(self, run_id: str) -> None:
        """Save other runs' pending output as this one ends. The executor saves this run's own."""
        self._show_widgets(run_id)
        self._unsaved.pop(run_id, None)
        await self.save_all()

    async def save_all(self) -> None:
        async with self._saving:
            for run_id in list(self._unsaved):
                if destination := self._unsaved.pop(run_id, None):
                    try:
                        await self._save(destination)
                    except Exception:  # the other runs' output is still to be saved
                        self._log.exception("Could not save the output of %s", run_id)

    async def wait_until_saved(self) -> None:
        if self._save_task:
            await asyncio.shield(self._save_task)

    def _route_update(self, message: Message) -> None:
        for run_id in self._run_ids_by_display.get(display_id_of(message.content) or "", ()):
            if destination := self._destination(run_id):
                destination.collector.on_message(message.kind, message.content)
                self._save_soon(destination)

    def _route_output(self, message: Message) -> None:
        run_id = self._run_id_by_request.get(message.parent_id, message.parent_id)
        destination = self._destination(run_id)
        if destination is None:
            return
        content = message.content
        if display_id := display_id_of(content):
            run_ids = self._run_ids_by_display.get(display_id, [])
            if run_id not in run_ids:
                _remember(self._run_ids_by_display, display_id, [*run_ids, run_id])
        if VIEW in (content.get("data") or ()):
            self._last_with_widgets = destination
        destination.collector.on_message(message.kind, content)
        if destination.collector.code_ended and message.kind != "clear_output":
            text = str(content.get("text") or content.get("evalue") or "[a display]")
            text = self._late_output.get(run_id, "") + text[-LATE_OUTPUT_CHARS:]
            self._late_output[run_id] = text[-LATE_OUTPUT_CHARS:]
        self._save_soon(destination)

    def _destination(self, run_id: str) -> _Destination | None:
        destination = self._recent.get(run_id) or self._unsaved.get(run_id)
        if destination is None:
            record = self._repository.get(run_id)
            if record is None or self._session_id not in (None, record.session_id):
                return None
            destination = _Destination(record, self._repository.collector_for(record))
            self._cache(destination)
        return destination

    def _cache(self, destination: _Destination) -> None:
        self._recent[destination.record.run_id] = destination
        for run_id, old in list(self._recent.items())[:-_MAX_CACHED_RUNS]:
            if old.record.is_finished and run_id not in self._unsaved:
                del self._recent[run_id]

    def _show_widgets(self, run_id: str) -> None:
        if self._last_with_widgets and self._last_with_widgets.record.run_id == run_id:
            self._last_with_widgets.collector.show_widgets(self._widgets)

    def _save_soon(self, destination: _Destination) -> None:
        run_id = destination.record.run_id
        self._repository.mark_changing(run_id)
        self._unsaved[run_id] = destination
        if self._save_task is None or self._save_task.done():
            self._save_task = asyncio.create_task(self._save_at_intervals())

    async def _save_at_intervals(self) -> None:
        while self._unsaved:
            await asyncio.sleep(_SAVE_INTERVAL_SECS)
            await self.save_all()

    async def _save(self, destination: _Destination) -> None:
        record, collector = destination
        self._repository.mark_changing(record.run_id)
        self._show_widgets(record.run_id)
        await collector.save()
        self._repository.save(copy_output(collector, record))


def _remember(memory: dict[str, T], key: str, value: T) -> None:
    """Add an entry, and forget the oldest if there are too many."""
    memory[key] = value
    if len(memory) > _MAX_REMEMBERED_IDS:
        del memory[next(iter(memory))]
