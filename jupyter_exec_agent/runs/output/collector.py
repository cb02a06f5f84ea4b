"""Turns one run's output messages into logs, rich outputs and attachments."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ... import workers
from ...inkernel.protocol import KEY
from ...models import Attachment, Notice, Stream
from ...outputs.bounds import one_line, shorten
from ...outputs.bundles import INLINE_BYTES, Bundle
from ...outputs.progress import ProgressReader
from ...outputs.readings import File
from ...outputs.terminal import fold
from ...outputs.widgets import VIEW, Widgets
from ...record.logs import LogWriter
from ...record.records import LogTotals, OutputRecord, RunRecord
from ...settings import ExecAgentSettings
from ...workspace.layout import artifact_dir
from ...workspace.workspace import Workspace
from .attachments import AttachmentMaker
from .blobs import BlobFolder
from .displays import DisplayWriter, described
from .links import LinkFinder, RunsWithAttachments
from .notices import OutputNotices
from .rich_outputs import PendingWrites, RichOutputList
from .summaries import SUMMARY_FILES, SummaryKind, SummaryWriter

OUTPUT_KINDS = frozenset(
    {"stream", "display_data", "update_display_data", "execute_result", "error", "clear_output"}
)
# Past these, a display's text goes straight to the log, and so stays out of the store's rows.
_MAX_INLINE_OUTPUTS = 100
_MAX_INLINE_TEXT = 64 * 1024
# Saving an output this small takes less time than handing it to a thread.
_SMALL_OUTPUT_BYTES = 4096
_MAX_TRACEBACK_BYTES = 16_000
_LAST_LINE_CHARS = 200


class CollectedOutput(NamedTuple):
    """What a collector has found so far. The fields are those of `RunRecord`."""

    outputs: list[OutputRecord]
    logs: dict[Stream, LogTotals]
    last_line: str
    progress: float | None
    files: list[Attachment]
    summaries: list[SummaryKind]
    checksums: dict[str, int]
    new_notices: list[Notice]
    """Those that no earlier snapshot had."""


class OutputCollector:
    """Collects one run's output, within the limits. It never writes the run's record.

    It starts from the output that the record has, so a new one can take output that comes late.
    """

    def __init__(
        self,
        record: RunRecord,
        folder: Path,
        settings: ExecAgentSettings,
        workspace: Workspace,
        runs_with_attachments: RunsWithAttachments = tuple,
    ) -> None:
        """`folder` is the run's own in the record."""
        self.folder = folder
        self.artifact_dir = artifact_dir(record.session_id, record.run_id)
        self.notices = OutputNotices(settings, self.artifact_dir, record.notices)
        self.result_text: str | None = None
        self.code_ended = record.finished_at is not None
        """Whether any further output is late."""
        self._settings = settings
        self._workspace = workspace
        self._runs_with_attachments = runs_with_attachments
        self._max_result_bytes = max_result_bytes(record)

        self._logs: dict[Stream, LogWriter] = {}
        self._log_totals = dict(record.logs)
        self._last_line = record.last_line
        self._progress = ProgressReader()
        self._outputs = RichOutputList(record.outputs, settings, self.notices)
        self._outputs_by_widget: dict[str, list[OutputRecord]] = {}
        self._clear_on_next_output = False
        self._variable_text: str | None = None
        self._result_is_variable = False
        self._files = record.files
        self._summaries = record.summaries

        self._saving = asyncio.Lock()
        self._blobs = BlobFolder(folder, record.checksums)
        self._attachments = AttachmentMaker(
            workspace, record.run_id, self.artifact_dir, self.notices
        )
        self._displays = DisplayWriter(
            record, settings, workspace, self._blobs, self._attachments, self.notices
        )

    @property
    def attachments(self) -> list[Attachment]:
        of_displays = [output.attachment for output in self._outputs.items if output.attachment]
        return of_displays + self._files

    @property
    def result_variable_text(self) -> str | None:
        """What stands for the result variable, if it was displayed."""
        return self.result_text if self._result_is_variable else self._variable_text

    def snapshot(self) -> CollectedOutput:
        """The log totals are those of the last `flush_logs`."""
        return CollectedOutput(
            outputs=list(self._outputs.items),
            logs=dict(self._log_totals),
            last_line=self._last_line,
            progress=self._progress.percent,
            files=self._files,
            summaries=self._summaries,
            checksums=self._blobs.checksums,
            new_notices=self.notices.take_new(),
        )

    def on_message(self, kind: str, content: dict[str, Any]) -> None:
        """Take a message of one of the `OUTPUT_KINDS`."""
        if kind == "update_display_data":
            if display_id := display_id_of(content):
                self._outputs.update(display_id, Bundle(content))
            return
        if kind == "clear_output":
            self._on_clear_output(content)
            return
        if self._clear_on_next_output:
            self._clear()
        if kind == "stream":
            stream: Stream = "stderr" if content.get("name") == "stderr" else "stdout"
            self.write(stream, str(content.get("text", "")))
        elif kind == "error":
            self._add_error(content)
        else:
            self._add_display(content, is_result=kind == "execute_result")

    def write(self, stream: Stream, text: str) -> None:
        if text:
            log = self._log(stream)
            with self._ignore_disk_errors():
                log.write(text)
            self._last_line = one_line(log.last_line[-_LAST_LINE_CHARS:]) or self._last_line
            self._progress.feed(text)

    def show_widgets(self, widgets: Widgets) -> None:
        """Bring the text of the displayed widgets up to date."""
        texts = []
        for output in list(self._outputs.items):
            if output.display_id and output.display_id.startswith(VIEW):
                text = widgets.text(output.display_id.removeprefix(VIEW))
                texts.append(text)
                if text and text != output.text.strip():
                    self._outputs.update(output.display_id, Bundle({"data": {"text/plain": text}}))
                    self._last_line = text[:_LAST_LINE_CHARS]
        self._progress.read_widgets(texts)

    def mark_code_ended(self) -> None:
        self.code_ended = True

    def flush_logs(self) -> None:
        for stream, log in self._logs.items():
            with self._ignore_disk_errors():
                log.flush()
            self._log_totals[stream] = log.totals

    async def save(self) -> None:
        """Put on disk all that has arrived so far."""
        async with self._saving:
            pending = self._outputs.take_pending_writes()
            if _needs_thread(pending):
                await workers.RUN_OUTPUTS.run(self._write_outputs, pending)
            else:
                self._write_outputs(pending)
            self.flush_logs()

    async def finish(self, charts: Mapping[str, str], out_of_time: Callable[[], bool]) -> None:
        """Once the code has ended: save its output, and then `collect_files`."""
        for log in self._logs.values():
            log.finalize_text()
        await self.save()
        if os.path.lexists(self._workspace.root / self.artifact_dir):
            async with self._saving:
                with self._ignore_disk_errors():
                    await workers.RUN_OUTPUTS.run(self.collect_files, charts, out_of_time)
            self.flush_logs()  # the code's threads may have printed meanwhile
        full = [stream for stream, totals in self._log_totals.items() if totals.dropped_bytes]
        if full:
            message = f"The middle of {' and '.join(full)} was not kept: it passed max_log_bytes."
            self.notices.add("log_limit", message)

    def collect_files(self, charts: Mapping[str, str], out_of_time: Callable[[], bool]) -> None:
        """Take the summaries and files that the code wrote, as `find_files` does. It blocks."""
        links = LinkFinder(self._workspace, self.artifact_dir, self._runs_with_attachments)
        summaries = SummaryWriter(
            self._settings, self._workspace, self.artifact_dir, self._blobs, self.notices, links
        )
        for kind in SUMMARY_FILES:
            if summaries.save(kind):
                self._summaries = [*self._summaries, kind]
        attached = self.attachments
        known_paths = summaries.read_paths | {attachment.path for attachment in attached}
        max_files = max(0, self._settings.artifact_max_files_per_run - len(attached))
        self._files = self._attachments.find_files(known_paths, max_files, charts, out_of_time)
        self._workspace.remove_if_empty(self.artifact_dir)

    def _add_display(self, content: dict[str, Any], is_result: bool) -> None:
        bundle = Bundle(content, self._max_result_bytes if is_result else INLINE_BYTES)
        display_id = display_id_of(content)
        widget_view = bundle.data.pop(VIEW, None)
        if isinstance(widget_view, dict):
            # Without its kernel a widget is only text, which `show_widgets` keeps current.
            display_id = one_line(f"{VIEW}{widget_view.get('model_id')}")
            is_result = False
        if bundle.shows_result_variable and not bundle.data:
            self._result_is_variable = True
            return
        if bundle.shows_result_variable and bundle.has_text and not bundle.is_recognized:
            return  # the kernel's report has the same text
        if not self._outputs.check_limits(bundle):
            return
        if not is_result and not bundle.shows_result_variable:
            if bundle.has_text and "stdout" in self._logs:
                self._logs["stdout"].end_line()
            if not bundle.file and self._has_too_much_inline():
                self.write("stdout", bundle.text + "\n" if bundle.has_text else "")
                return
        output = OutputRecord(
            kind="execute_result" if is_result else "display_data",
            at=0 if is_result else self._stdout_offset(),
            display_id=display_id,
        )
        self._outputs.append(output, bundle)
        added = [output]
        if not display_id:  # an update replaces one output, and would leave the others behind
            added += self._add_files(bundle.reading.more_files)
        if KEY in content:  # the id of the Output widget that captured it
            self._outputs_by_widget.setdefault(str(content[KEY]), []).extend(added)

    def _add_files(self, files: Iterable[File]) -> list[OutputRecord]:
        """An output has one attachment, so each further file gets an output that shows nothing."""
        added = []
        for bundle in map(Bundle.of_file, files):
            if self._outputs.check_limits(bundle):
                added.append(OutputRecord(kind="display_data", at=self._stdout_offset()))
                self._outputs.append(added[-1], bundle)
        return added

    def _has_too_much_inline(self) -> bool:
        return (
            self._outputs.inline_count >= _MAX_INLINE_OUTPUTS
            or self._outputs.inline_text_size > _MAX_INLINE_TEXT
            or self._outputs.inline_size > self._settings.artifact_max_total_bytes_per_run
        )

    def _add_error(self, content: dict[str, Any]) -> None:
        traceback = "\n".join(map(str, content.get("traceback") or []))
        traceback = shorten(fold(traceback), _MAX_TRACEBACK_BYTES)
        if self._outputs.inline_count > _MAX_INLINE_OUTPUTS:
            self.write("stderr", traceback + "\n")
            return
        node = {
            "output_type": "error",
            "ename": one_line(str(content.get("ename"))),
            "evalue": shorten(fold(str(content.get("evalue"))), 500),
            "traceback": traceback.splitlines(),
        }
        self._outputs.append(OutputRecord(kind="error", at=0, node=node))

    def _on_clear_output(self, content: dict[str, Any]) -> None:
        if KEY in content:
            # An Output widget loses its displays. What it printed is in the log, and stays.
            self._outputs.remove(self._outputs_by_widget.pop(str(content[KEY]), []))
        elif content.get("wait"):
            self._clear_on_next_output = True
        else:
            self._clear()

    def _clear(self) -> None:
        self._outputs.remove(self._outputs.items)
        self._outputs_by_widget = {}
        self._clear_on_next_output = False
        for stream in {*self._logs, *self._log_totals}:
            self._log(stream).clear()

    def _write_outputs(self, pending: PendingWrites) -> None:
        for output in pending.to_delete:
            with self._ignore_disk_errors():
                self._displays.delete(output)
        for output, bundle in pending.to_save:
            with self._ignore_disk_errors():
                self._displays.save(output, bundle)
            if output.kind == "execute_result":
                self.result_text = self._result_text(output, bundle)
            elif bundle.shows_result_variable:
                self._variable_text = self._result_text(output, bundle)

    def _result_text(self, output: OutputRecord, bundle: Bundle) -> str:
        text = bundle.text or (described(output.attachment) if output.attachment else "")
        return shorten(text, self._max_result_bytes)

    def _stdout_offset(self) -> int:
        """Where in stdout the next display goes."""
        if "stdout" not in self._logs and "stdout" not in self._log_totals:
            return 0
        log = self._log("stdout")
        log.finalize_text()
        return log.size

    def _log(self, stream: Stream) -> LogWriter:
        if stream not in self._logs:
            self._logs[stream] = LogWriter(
                self.folder / stream, self._settings.max_log_bytes, self._log_totals.get(stream)
            )
        return self._logs[stream]

    @contextlib.contextmanager
    def _ignore_disk_errors(self) -> Iterator[None]:
        """A full disk costs output, and a notice says so. It does not fail the run."""
        try:
            yield
        except OSError as error:
            message = f"Some output could not be stored: {error.strerror}."
            self.notices.add("record_incomplete", message)


def max_result_bytes(record: RunRecord) -> int:
    return max(1024, record.max_output_bytes // 2)


def display_id_of(content: dict[str, Any]) -> str | None:
    transient = content.get("transient")
    display_id = transient.get("display_id") if isinstance(transient, dict) else None
    return one_line(str(display_id)) if display_id else None


def _needs_thread(pending: PendingWrites) -> bool:
    if pending.to_delete:
        return True
    return any(bundle.file or bundle.size > _SMALL_OUTPUT_BYTES for _, bundle in pending.to_save)
