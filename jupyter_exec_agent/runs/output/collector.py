"""Folds a run's output messages into its record and logs, within the limits."""

import asyncio
import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ... import workers
from ...inkernel import KEY
from ...models import Stream
from ...outputs.bounds import one_line, shorten
from ...outputs.bundles import INLINE_BYTES, Bundle
from ...outputs.terminal import fold
from ...outputs.widgets import VIEW, Widgets
from ...record.logs import LogWriter, Transcript
from ...record.records import OutputRecord
from .attachments import RunFiles

KINDS = {"stream", "display_data", "update_display_data", "execute_result", "error", "clear_output"}
# Past these, a display's text goes straight to the log, and so stays out of the store's rows.
_MAX_PLAIN_OUTPUTS, _MAX_TEXT_BYTES = 100, 64 * 1024


class OutputCollector:
    """It can be made again from a stored record, to take output that comes late."""

    def __init__(self, files: RunFiles) -> None:
        self.files, self.record = files, files.record
        self.result_bytes = max(1024, self.record.max_output_bytes // 2)
        self.result_text: str | None = None
        self.code_ended = self.record.finished_at is not None
        """Whether any further output is late."""
        self._logs: dict[Stream, LogWriter] = {}
        self._unsaved: dict[int, tuple[OutputRecord, Bundle]] = {}
        self._discarded: list[OutputRecord] = []
        outputs = self.record.outputs
        # Of the files that outputs have or will have.
        self._sizes = {id(o): o.attachment.size_bytes for o in outputs if o.attachment}
        self._in_widgets: dict[str, list[OutputRecord]] = {}  # by Output widget
        self._clear_next = False
        self._left_out: Counter[str] = Counter()
        self._saving = asyncio.Lock()

    def take(self, kind: str, content: dict[str, Any]) -> None:
        if kind == "update_display_data":
            self._update(content)
        elif kind == "clear_output" and KEY in content:
            self._clear_widget(str(content[KEY]))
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
                await workers.RUN_OUTPUTS.run(self._save, unsaved, discarded)
            else:
                self._save(unsaved, discarded)
            self.flush()

    async def finish(
        self, charts: dict[str, str], out_of_time: Callable[[], bool] = lambda: False
    ) -> None:
        """Save the output, and collect the run's files as `RunFiles.collect` does."""
        for log in self._logs.values():
            log.settle()
        await self.save()
        if os.path.lexists(self.files.workspace.root / self.files.artifacts):
            async with self._saving:
                with self._despite_the_disk():
                    await workers.RUN_OUTPUTS.run(self.files.collect, charts, out_of_time)
        if full := [stream for stream, totals in self.record.logs.items() if totals.dropped_bytes]:
            message = f"The middle of {' and '.join(full)} was not kept: it passed max_log_bytes."
            self.record.notify("log_limit", message)

    def tail(self, stream: Stream) -> str:
        log = Transcript(self.files.folder, self.record, stream)
        return log.read(max(0, log.size - 4096), 4096).decode(errors="ignore")

    def _save(
        self, unsaved: list[tuple[OutputRecord, Bundle]], discarded: list[OutputRecord]
    ) -> None:
        for output in discarded:
            with self._despite_the_disk():
                self.files.discard(output)
        for output, bundle in unsaved:
            with self._despite_the_disk():
                self.files.save(output, bundle)
            if output.kind == "execute_result":
                file = output.attachment
                described = f"[{file.summary}: {file.path}]" if file else ""
                self.result_text = shorten(bundle.text or described, self.result_bytes)

    def _add(self, is_result: bool, content: dict[str, Any]) -> None:
        bundle = Bundle(content, self.result_bytes if is_result else INLINE_BYTES)
        display_id = display_id_of(content)
        if isinstance(view := bundle.data.pop(VIEW, None), dict):
            # Without its kernel a widget is only text, which `show_widgets` keeps current.
            display_id, is_result = one_line(f"{VIEW}{view.get('model_id')}"), False
        if not self._admit(bundle):
            return
        if not is_result and not bundle.is_figure and "stdout" in self._logs:
            self._logs["stdout"].end_line()
        if not is_result and not bundle.file_mime:
            plain = len(self.record.outputs) - len(self._sizes)
            if plain >= _MAX_PLAIN_OUTPUTS or self._text_held() > _MAX_TEXT_BYTES:
                self.write("stdout", bundle.text + "\n")
                return
        output = OutputRecord(
            kind="execute_result" if is_result else "display_data",
            at=self._place(is_result),
            display_id=display_id,
        )
        self.record.outputs.append(output)
        self._hold(output, bundle)
        if KEY in content:
            self._in_widgets.setdefault(str(content[KEY]), []).append(output)

    def _text_held(self) -> int:
        unsaved = (bundle for _, bundle in self._unsaved.values() if not bundle.file_mime)
        saved = (output for output in self.record.outputs if not output.attachment)
        return sum(len(bundle.text) for bundle in unsaved) + sum(len(o.text) for o in saved)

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
        settings, mime = self.files.settings, bundle.file_mime
        size = bundle.sizes[mime] if mime else 0
        for too_large in bundle.left_out.items():  # its other formats may still be of use
            self._leave_out("artifact_max_file_bytes", *too_large)
        if not mime:
            return True
        if size > settings.artifact_max_file_bytes:
            self._leave_out("artifact_max_file_bytes", mime, size)
        elif len(self._sizes) >= settings.artifact_max_files_per_run:
            self._leave_out("artifact_max_files_per_run", mime, size)
        elif sum(self._sizes.values()) + size > settings.artifact_max_total_bytes_per_run:
            self._leave_out("artifact_max_total_bytes_per_run", mime, size)
        else:
            return True
        return False

    def _leave_out(self, setting: str, mime: str, size: int) -> None:
        self._left_out[setting] += 1
        last = one_line(f"{mime} of {size:,} bytes")
        self.files.report_limit(
            setting, f"{self._left_out[setting]:,} output(s) were left out, the last being {last}"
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
        self.record.outputs, self._clear_next, self._in_widgets = [], False, {}
        for stream in {*self._logs, *self.record.logs}:
            self._log(stream).clear()

    def _clear_widget(self, widget: str) -> None:
        """Its displays go. What it printed is in the log with the run's own text, and stays."""
        cleared = {id(output) for output in self._in_widgets.pop(widget, [])}
        for output in self.record.outputs:
            if id(output) in cleared:
                self._drop(output)
        self.record.outputs = [o for o in self.record.outputs if id(o) not in cleared]

    def _place(self, at_the_end: bool) -> int:
        """Where the next output goes in stdout."""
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
