"""Writes a run's rich outputs to disk, and collects the files that its code wrote. It blocks."""

import base64
import contextlib
import hashlib
import io
import itertools
import json
import os
import posixpath
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, Literal
from urllib.parse import unquote, urlsplit

from ...errors import ExecAgentError
from ...models import Attachment
from ...outputs import summaries
from ...outputs.bounds import one_line, shorten
from ...outputs.bundles import INLINE_BYTES, Bundle
from ...outputs.encodings import open_text
from ...outputs.html import markdown_to_html
from ...record.records import OutputRecord, RunRecord
from ...settings import ExecAgentSettings
from ...workers import check_cancelled
from ...workspace.workspace import Workspace, artifact_dir

SUMMARY_FILES: dict[Literal["task", "session"], str] = {
    "task": "task-summary.md",
    "session": "session-summary.md",
}
_NOT_EMBEDDED = "The notebook does not embed every output or image; the files are whole"
_NODE_BYTES = 2048
# The text of a display that is whole in a file.
_GLIMPSE_BYTES = 2048
_BLOCK_BYTES = 2**20


class _OutOfTime(Exception):
    """A file's hashing was given up."""


class RunFiles:
    def __init__(
        self, settings: ExecAgentSettings, workspace: Workspace, record: RunRecord, folder: Path
    ) -> None:
        """`folder` is the run's own in the record."""
        self.settings, self.workspace = settings, workspace
        self.record, self.folder = record, folder
        self.artifacts = artifact_dir(record.session_id, record.run_id)
        self._limits = {n.code: n.message for n in record.notices if n.code == "artifact_limit"}
        self._skipped: dict[str, str] = {}
        self._guessed_encodings: dict[str, str] = {}
        names = [output.blob or "" for output in record.outputs]
        names += [attachment.path for attachment in record.attachments]
        numbers = (name.rpartition("display-")[2].partition(".")[0] for name in names)
        self._serial = max((int(number) for number in numbers if number.isdecimal()), default=0)

    def report_limit(self, setting: str, what: str, case: str = "") -> None:
        """One notice tells of every limit that the run has passed, once for each `case`."""
        self._limits[setting + case] = f"{what} ({setting} is {getattr(self.settings, setting):,})."
        self.record.notify("artifact_limit", " ".join(list(self._limits.values())))

    def skip(self, path: str, reason: str) -> None:
        """Tell the agent of something in the run's folder that does not become an attachment."""
        name = os.fsencode(path.removeprefix(f"{self.artifacts}/"))
        self._skipped[one_line(name.decode(errors="backslashreplace"))] = reason
        shown = itertools.islice(self._skipped.items(), 5)
        listed = "; ".join(f"{name} ({reason})" for name, reason in shown)
        message = f"{len(self._skipped):,} file(s) in {self.artifacts} are not attached: {listed}."
        self.record.notify("attachment_skipped", message)

    def save(self, output: OutputRecord, bundle: Bundle) -> None:
        """Fill in the output's attachment, its text and its notebook form."""
        name = self._free_name(bundle.extension)
        if bundle.file_mime:
            output.attachment = self._attach(bundle, f"{self.artifacts}/{name}{bundle.extension}")
        pointer = f"[in full: {output.attachment.path}]" if output.attachment else ""
        text = shorten(bundle.text, _GLIMPSE_BYTES if pointer else INLINE_BYTES).removesuffix("\n")
        shown = f"{text}\n{pointer}".strip("\n") if pointer else text
        if bundle.text and output.kind == "display_data":
            output.text = shown + "\n"

        limit = self.settings.preview_max_bytes
        data = {mime: value for mime, value in bundle.data.items() if bundle.sizes[mime] <= limit}
        if len(data) < len(bundle.data):
            self.report_limit("preview_max_bytes", _NOT_EMBEDDED)
        if bundle.text or len(data) < len(bundle.data):
            data["text/plain"] = shown
        node = {"output_type": output.kind, "data": data, "metadata": bundle.metadata}
        encoded = json.dumps(node, ensure_ascii=False).encode()
        if len(encoded) <= _NODE_BYTES:
            output.node = node
        else:
            self._write(f"{name}.json", encoded)
            output.blob = f"{name}.json"

    def discard(self, output: OutputRecord) -> None:
        if output.blob:
            (self.folder / output.blob).unlink(missing_ok=True)
            checksums = self.record.checksums.items()
            self.record.checksums = {name: crc for name, crc in checksums if name != output.blob}
        if output.attachment:
            with contextlib.suppress(ExecAgentError):
                self.workspace.remove(output.attachment.path)

    def collect(
        self, charts: dict[str, str], out_of_time: Callable[[], bool] = lambda: False
    ) -> None:
        """Make attachments of the files that the code wrote.

        `charts` has the summaries of the figures that were saved, by absolute path. Once
        `out_of_time` is true, only small files are still taken.
        """
        record = self.record
        known = {attachment.path for attachment in record.attachments}
        known |= {path for kind in SUMMARY_FILES if (path := self._keep_summary(kind))}
        listed = self.workspace.walk(self.artifacts, on_skip=self.skip)
        found = (path for path, _ in listed if path not in known)
        room = max(0, self.settings.artifact_max_files_per_run - len(record.attachments))
        files = []
        for path in itertools.islice(found, room):
            chart = charts.get(str(self.workspace.root / path), "")
            mime = summaries.mime_of(path)
            try:
                with self.workspace.open(path) as file:
                    files.append(self._describe(path, file, mime, chart, out_of_time))
            except ExecAgentError:
                self.skip(path, "it cannot be read")
            except _OutOfTime:
                self.skip(path, "the run was stopped or timed out before the file was hashed")
        record.files = files
        if more := sum(1 for _ in found):
            self.report_limit(
                "artifact_max_files_per_run",
                f"{more:,} more file(s) in {self.artifacts} are not listed; glob_files finds them",
                "files",
            )
        self.workspace.remove_if_empty(self.artifacts)

    def _free_name(self, extension: str) -> str:
        while True:
            self._serial += 1
            name = f"display-{self._serial}"
            taken = self.workspace.root / self.artifacts / f"{name}{extension}"
            if not extension or not os.path.lexists(taken):
                return name

    def _attach(self, bundle: Bundle, path: str) -> Attachment | None:
        try:
            data = bundle.file_bytes()
            try:
                self._put(path, data)
            except FileNotFoundError:  # the run ended just now, and removed its empty folder
                self._put(path, data)
        except (ValueError, OSError, ExecAgentError) as error:
            self.record.notify(
                "attachment_failed", f"{path} was not written: {one_line(str(error))}"
            )
            return None
        return self._describe(path, io.BytesIO(data), bundle.file_mime or "", bundle.summary)

    def _put(self, path: str, data: bytes) -> None:
        with self.workspace.replace(path) as file:
            file.write(data)

    def _describe(
        self,
        path: str,
        file: BinaryIO,
        mime: str,
        chart: str,
        out_of_time: Callable[[], bool] = lambda: False,
    ) -> Attachment:
        # The size is taken first, because a process in the background may write on for ever.
        digest, size = hashlib.sha256(), file.seek(0, os.SEEK_END)
        file.seek(0)
        while block := file.read(min(_BLOCK_BYTES, size - file.tell())):
            check_cancelled()
            if size > _BLOCK_BYTES and out_of_time():
                raise _OutOfTime
            digest.update(block)
        line, guessed_encoding = summaries.summarize(file, mime, size)
        if guessed_encoding:
            self._report_guess(path, guessed_encoding)
        summary = "; ".join(filter(None, [line, chart]))
        return Attachment(
            path=path,
            mime=mime,
            size_bytes=size,
            sha256=digest.hexdigest(),
            run_id=self.record.run_id,
            summary=one_line(summary, 600),
        )

    def _report_guess(self, path: str, encoding: str) -> None:
        self._guessed_encodings[posixpath.relpath(path, self.artifacts)] = encoding
        guesses = ", ".join(f"{name} as {codec}" for name, codec in self._guessed_encodings.items())
        message = f"Not UTF-8, and read by a guess: {one_line(guesses, 500)}."
        self.record.notify("encoding_guessed", message)

    def _keep_summary(self, kind: Literal["task", "session"]) -> str | None:
        """Copy a summary into the record. Returns its path, unless it is to be an attachment."""
        name, limit = SUMMARY_FILES[kind], self.settings.summary_max_bytes
        path = f"{self.artifacts}/{name}"
        try:
            with self.workspace.open(path) as file:
                data = file.read(limit + 1)
        except ExecAgentError:
            return None
        text, too_large = open_text(io.BytesIO(data)), len(data) > limit
        if too_large:
            self.report_limit("summary_max_bytes", f"{name} is linked and not shown", name)
            markdown = f"This summary is too large to show: [{name}]({name})"
        elif text is None:
            return None
        else:
            markdown = text.read()
            if text.guessed:
                self._report_guess(path, text.encoding)
        if markdown.strip():
            node: dict[str, Any] = {
                "output_type": "display_data",
                "data": {
                    "text/html": self._standing_alone(markdown),
                    "text/plain": shorten(markdown, INLINE_BYTES),
                },
                "metadata": {"exec_agent": {"summary": kind}},
            }
            self._write(f"{kind}-summary.json", json.dumps(node).encode())
            self._write(f"{kind}-summary.md", markdown.encode())
            self.record.summaries = [*self.record.summaries, kind]
        return None if too_large else path

    def _standing_alone(self, markdown: str) -> str:
        """A summary for the notebook, which holds its images and has no links to files."""
        room = self.settings.preview_max_bytes

        def embed(url: str, is_image: bool) -> str | None:
            nonlocal room
            path = linked_path(self.workspace, self.artifacts, url) if is_image else None
            if path is None or not (mime := summaries.mime_of(path)).startswith("image/"):
                return None
            with contextlib.suppress(ExecAgentError), self.workspace.open(path) as file:
                size = os.fstat(file.fileno()).st_size
                if size <= room:
                    room -= size
                    return f"data:{mime};base64,{base64.b64encode(file.read(size)).decode()}"
                self.report_limit("preview_max_bytes", _NOT_EMBEDDED)
            return None

        return markdown_to_html(markdown, embed)

    def _write(self, name: str, data: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{name}.draft"
        draft.write_bytes(data)
        draft.replace(self.folder / name)
        # A new dictionary, because the event loop may be serializing the old one.
        self.record.checksums = {**self.record.checksums, name: zlib.crc32(data)}


def linked_path(workspace: Workspace, artifacts: str, url: str) -> str | None:
    """The file that a summary's link means: beside the summary, else from the workspace."""
    try:
        target = unquote(urlsplit(url).path)
        beside = posixpath.normpath(f"{artifacts}/{target}")
        for path in (beside, target.removeprefix(f"{workspace.root}/")):
            if workspace.resolve(path).is_file():
                return workspace.relative(workspace.resolve(path))
    except (ExecAgentError, ValueError, OSError):
        return None
    return beside
