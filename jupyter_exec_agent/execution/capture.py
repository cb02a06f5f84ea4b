"""Folds a run's output messages into its record and logs, within the limits."""

import asyncio
import contextlib
import os
from collections.abc import Iterator
from typing import Any

from ..models import Stream
from ..outputs.bounds import one_line, shorten
from ..outputs.bundles import INLINE_BYTES, Bundle
from ..outputs.terminal import fold
from ..outputs.widgets import VIEW, Widgets
from ..record.logs import LogWriter, Transcript
from ..record.records import OutputRecord
from .attachments import RunFiles

KINDS = {"stream", "display_data", "update_display_data", "execute_result", "error", "clear_output"}
# Past these, a display's text goes straight to the log, and so stays out of the store's rows.
_MAX_PLAIN_OUTPUTS, _MAX_TEXT_BYTES = 100, 64 * 1024


class Capture:
    """It can be made again from a stored record, to take output that comes late."""

    def __init__(self, files: RunFiles) -> None:
        self.files, self.record = files, files.record
        self.result_bytes = max(1024, self.record.max_output_bytes // 2)
        self.result_text: str | None = None
        self._logs: dict[Stream, LogWriter] = {}
        self._unsaved: dict[int, tuple[OutputRecord, Bundle]] = {}
        self._discarded: list[OutputRecord] = []
        self._sizes: dict[int, int] = {}  # of the files that outputs have or will have
        self._text_bytes = 0
        self._serial = _last_serial(files)
        self._clear_next = False
        self._left_out = 0
        self._saving = asyncio.Lock()

    def take(self, kind: str, content: dict[str, Any]) -> None:
        if kind == "update_display_data":
            self._update(content)
        elif kind == "clear_output" and content.get("wait"):
            self._clear_next = True
        elif kind == "clear_output":
            self._clear()
        else:
            if self._clear_next:
                self._clear()
            if kind == "stream":
                self.write(
                    "stderr" if content.get("name") == "stderr" else "stdout",
                    str(content.get("text", "")),
                )
            elif kind == "error":
                self._add_error(content)
            else:
                self._add(kind == "execute_result", content)

    def write(self, stream: Stream, text: str) -> None:
        if text:
            log = self._log(stream)
            with self._despite_the_disk():
                log.write(text)
            self.record.last_line = one_line(log.last_line[-200:]) or self.record.last_line

    def show_widgets(self, widgets: Widgets) -> None:
        """Bring the text of the displayed widgets up to date."""
        for output in list(self.record.outputs):
            if output.display_id and output.display_id.startswith(VIEW):
                text = widgets.text(output.display_id.removeprefix(VIEW))
                if text and text != output.text.strip():
                    self._update(
                        {
                            "data": {"text/plain": text},
                            "transient": {"display_id": output.display_id},
                        }
                    )
                    self.record.last_line = text[:200]

    def flush(self) -> None:
        for stream, log in self._logs.items():
            with self._despite_the_disk():
                log.flush()
            self.record.logs[stream] = log.totals

    async def save(self) -> None:
        """Put on disk all that has come so far."""
        async with self._saving:
            unsaved, discarded = list(self._unsaved.values()), self._discarded
            self._unsaved, self._discarded = {}, []
            if discarded or any(bundle.file_mime or bundle.size > 4096 for _, bundle in unsaved):
                await asyncio.to_thread(self._save, unsaved, discarded)
            else:
                self._save(unsaved, discarded)
            self.flush()

    async def finish(self, charts: dict[str, str]) -> None:
        await self.save()
        if os.path.lexists(self.files.workspace.root / self.files.artifacts):
            with self._despite_the_disk():
                await asyncio.to_thread(self.files.collect, charts)
        for stream, totals in self.record.logs.items():
            if totals.dropped_bytes:
                self.record.notify(
                    "log_limit",
                    f"{totals.dropped_bytes:,} bytes from the middle of {stream} were not kept: its log is at max_log_bytes.",
                )

    def tail(self, stream: Stream) -> str:
        log = Transcript(self.files.folder, self.record, stream)
        return log.read(max(0, log.size - 4096), 4096).decode(errors="ignore")

    def _save(
        self, unsaved: list[tuple[OutputRecord, Bundle]], discarded: list[OutputRecord]
    ) -> None:
        with self._despite_the_disk():
            for output in discarded:
                self.files.discard(output)
            for output, bundle in unsaved:
                self._serial += 1
                text = self.files.save(output, bundle, f"output-{self._serial}")
                if output.kind == "execute_result":
                    self.result_text = shorten(
                        text or bundle.data.get("text/plain", ""), self.result_bytes
                    )
                elif text:
                    output.text = shorten(text, INLINE_BYTES).removesuffix("\n") + "\n"

    def _add(self, is_result: bool, content: dict[str, Any]) -> None:
        bundle = Bundle(content, self.result_bytes if is_result else INLINE_BYTES)
        display_id = display_id_of(content)
        if isinstance(view := bundle.data.pop(VIEW, None), dict):
            # Without its kernel a widget is only text, which `show_widgets` keeps current.
            display_id, is_result = f"{VIEW}{view.get('model_id')}", False
        if not self._admit(bundle):
            return
        if not is_result and not bundle.file_mime:
            self._text_bytes += bundle.sizes.get("text/plain", 0)
            plain = len(self.record.outputs) - len(self._sizes)
            if plain >= _MAX_PLAIN_OUTPUTS or self._text_bytes > _MAX_TEXT_BYTES:
                self.write("stdout", bundle.text() + "\n")
                return
        output = OutputRecord(
            kind="execute_result" if is_result else "display_data",
            at=self._place(is_result),
            display_id=display_id,
        )
        self.record.outputs.append(output)
        self._hold(output, bundle)

    def _update(self, content: dict[str, Any]) -> None:
        display_id = display_id_of(content)
        for index, old in enumerate(self.record.outputs):
            if display_id and old.display_id == display_id:
                bundle, size = Bundle(content), self._sizes.pop(id(old), None)
                if self._admit(bundle):
                    self._drop(old)
                    self.record.outputs[index] = OutputRecord(
                        kind=old.kind, at=old.at, display_id=display_id
                    )
                    self._hold(self.record.outputs[index], bundle)
                elif size is not None:
                    self._sizes[id(old)] = size

    def _add_error(self, content: dict[str, Any]) -> None:
        lines = shorten(fold("\n".join(map(str, content.get("traceback") or []))), 16_000)
        if len(self.record.outputs) - len(self._sizes) > _MAX_PLAIN_OUTPUTS:
            self.write("stderr", lines + "\n")
            return
        node = {
            "output_type": "error",
            "ename": one_line(str(content.get("ename"))),
            "evalue": shorten(fold(str(content.get("evalue"))), 500),
            "traceback": lines.splitlines(),
        }
        self.record.outputs.append(OutputRecord(kind="error", at=self._place(True), node=node))

    def _admit(self, bundle: Bundle) -> bool:
        """Whether the limits allow it. If not, a notice says so."""
        settings, size = self.files.settings, bundle.sizes.get(bundle.file_mime or "", 0)
        reason = None
        if bundle.left_out or size > settings.artifact_max_file_bytes:
            mime, size = next(iter(bundle.left_out.items()), (bundle.file_mime, size))
            reason = f"{mime} of {size:,} bytes is over artifact_max_file_bytes ({settings.artifact_max_file_bytes:,})"
        elif bundle.file_mime and len(self._sizes) >= settings.artifact_max_files_per_run:
            reason = f"a run has at most {settings.artifact_max_files_per_run} attachments"
        elif (
            bundle.file_mime
            and sum(self._sizes.values()) + size > settings.artifact_max_total_bytes_per_run
        ):
            reason = (
                f"a run's outputs take at most {settings.artifact_max_total_bytes_per_run:,} bytes"
            )
        if reason:
            self._left_out += 1
            self.record.notify(
                "artifact_limit",
                f"{self._left_out:,} output(s) were left out: {reason}. Show less, or write a file.",
            )
        return reason is None or (
            bool(bundle.left_out) and not bundle.file_mime and bool(bundle.data)
        )

    def _hold(self, output: OutputRecord, bundle: Bundle) -> None:
        self._unsaved[id(output)] = (output, bundle)
        if bundle.file_mime:
            self._sizes[id(output)] = bundle.sizes[bundle.file_mime]

    def _drop(self, output: OutputRecord) -> None:
        self._sizes.pop(id(output), None)
        if self._unsaved.pop(id(output), None) is None:
            self._discarded.append(output)

    def _clear(self) -> None:
        for output in self.record.outputs:
            self._drop(output)
        self.record.outputs, self._clear_next, self._text_bytes = [], False, 0
        for stream in {*self._logs, *self.record.logs}:
            self._log(stream).clear()

    def _place(self, at_the_end: bool) -> int:
        """Where the next output goes in stdout. Displayed text starts on a line of its own."""
        if at_the_end or ("stdout" not in self._logs and "stdout" not in self.record.logs):
            return 0
        log = self._log("stdout")
        log.settle()
        return log.size

    def _log(self, stream: Stream) -> LogWriter:
        if stream not in self._logs:
            max_bytes = self.files.settings.max_log_bytes
            self._logs[stream] = LogWriter(
                self.files.folder / stream, max_bytes, self.record.logs.get(stream)
            )
        return self._logs[stream]

    @contextlib.contextmanager
    def _despite_the_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.record.notify(
                "record_incomplete", f"Some output could not be stored: {error.strerror}."
            )


def display_id_of(content: dict[str, Any]) -> str | None:
    transient = content.get("transient")
    found = transient.get("display_id") if isinstance(transient, dict) else None
    return one_line(str(found)) if found else None


def _last_serial(files: RunFiles) -> int:
    names = [output.blob or "" for output in files.record.outputs]
    names += [attachment.path for attachment in files.record.attachments]
    numbers = (name.rpartition("output-")[2].partition(".")[0] for name in names)
    return max((int(number) for number in numbers if number.isdecimal()), default=0)
