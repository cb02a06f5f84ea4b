"""Takes each output message to the run that caused it, however late, and saves as it goes."""

import asyncio
from typing import Any

from ...kernels.connection import Message
from ...models import Notice
from ...outputs.bounds import one_line
from ...outputs.terminal import fold
from ...outputs.widgets import VIEW, Widgets
from ..host import Host
from .collector import OutputCollector, display_id_of

_SAVE_SECS = 0.15
_KEPT_CAPTURES, _KEPT_IDS = 16, 5000


class OutputRouter:
    def __init__(self, host: Host, session_id: str) -> None:
        self._host, self._session_id = host, session_id
        self._captures: dict[str, OutputCollector] = {}  # of the latest runs to have had output
        self._run_ids: dict[str, str] = {}  # by message id, where that is not the run's id
        self._displays: dict[str, dict[str, None]] = {}  # the runs that show each display id
        self._widgets = Widgets()
        self._with_widgets: OutputCollector | None = None
        self._unsaved: dict[str, OutputCollector] = {}
        self._saver: asyncio.Task[None] | None = None
        self._saving = asyncio.Lock()
        self._late: dict[str, str] = {}

    def follow(self, message_id: str, capture: OutputCollector) -> None:
        if message_id != capture.record.run_id:
            _remember(self._run_ids, message_id, capture.record.run_id)
        self._keep(capture)

    def held(self, run_id: str) -> OutputCollector | None:
        return self._captures.get(run_id)

    def route(self, message: Message) -> None:
        content, display_id = message.content, display_id_of(message.content)
        if message.kind in ("comm_open", "comm_msg"):
            if self._widgets.update(content) and self._with_widgets:
                self._save_soon(self._with_widgets)
            return
        if message.kind == "update_display_data":
            for run_id in self._displays.get(display_id or "", ()):
                if capture := self._capture(run_id):
                    capture.take(message.kind, content)
                    self._save_soon(capture)
            return
        capture = self._capture(self._run_ids.get(message.parent_id, message.parent_id))
        if capture is None:
            return
        run_id = capture.record.run_id
        if display_id:
            _remember(
                self._displays, display_id, {**self._displays.get(display_id, {}), run_id: None}
            )
        if VIEW in (content.get("data") or ()):
            self._with_widgets = capture
        capture.take(message.kind, content)
        if capture.code_ended and message.kind != "clear_output":
            said = content.get("text") or content.get("evalue") or "[a display]"
            self._late[run_id] = (self._late.get(run_id, "") + str(said)[-300:])[-300:]
        self._save_soon(capture)

    def refresh(self, capture: OutputCollector) -> None:
        if capture is self._with_widgets:
            capture.show_widgets(self._widgets)

    def late_notice(self) -> Notice | None:
        """What earlier runs have put out since the last call."""
        late, self._late = self._late, {}
        said = [
            f"{run_id}: {one_line(fold(text), 300)!r}" for run_id, text in list(late.items())[-3:]
        ]
        message = f"{len(late)} run(s) had output after they ended. It is in their logs. "
        return Notice(code="late_output", message=message + "; ".join(said)) if late else None

    async def flush(self) -> None:
        if self._saver:
            await asyncio.shield(self._saver)

    def _capture(self, run_id: str) -> OutputCollector | None:
        capture = self._captures.get(run_id) or self._unsaved.get(run_id)
        if capture is None:
            record = self._host.unsaved.get(run_id) or self._host.store.run(run_id)
            if record is None or record.session_id != self._session_id:
                return None
            capture = self._host.capture(record)
            self._keep(capture)
        return capture

    def _keep(self, capture: OutputCollector) -> None:
        self._captures[capture.record.run_id] = capture
        for run_id, old in list(self._captures.items())[:-_KEPT_CAPTURES]:
            if old.record.terminal and run_id not in self._unsaved:
                del self._captures[run_id]

    def _save_soon(self, capture: OutputCollector) -> None:
        self._host.store.mark_changing(capture.record.run_id)
        self._unsaved[capture.record.run_id] = capture
        if self._saver is None or self._saver.done():
            self._saver = asyncio.create_task(self._save())

    async def settle(self, ending: OutputCollector) -> None:
        """Before a run is acknowledged, save what it did to others. Its owner saves its own."""
        self.refresh(ending)
        self._unsaved.pop(ending.record.run_id, None)
        await self._save_all()

    async def _save(self) -> None:
        while self._unsaved:
            await asyncio.sleep(_SAVE_SECS)
            await self._save_all()

    async def _save_all(self) -> None:
        async with self._saving:
            for run_id in list(self._unsaved):
                if capture := self._unsaved.pop(run_id, None):
                    try:
                        self._host.store.mark_changing(run_id)
                        self.refresh(capture)
                        await capture.save()
                        self._host.save(capture.record)
                    except Exception:  # the other runs' output is still to be saved
                        self._host.log.exception("Could not save the output of %s", run_id)


def _remember(memory: dict[str, Any], key: str, value: Any) -> None:
    memory[key] = value
    if len(memory) > _KEPT_IDS:
        del memory[next(iter(memory))]
