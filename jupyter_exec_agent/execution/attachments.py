"""Writes a run's rich outputs to disk, and collects the files that its code wrote. It blocks."""

import base64
import contextlib
import hashlib
import io
import itertools
import json
import posixpath
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal
from urllib.parse import unquote, urlsplit

from ..errors import ExecAgentError
from ..models import Attachment
from ..outputs import summaries
from ..outputs.bounds import one_line, shorten
from ..outputs.bundles import INLINE_BYTES, Bundle
from ..outputs.encodings import text_blocks
from ..outputs.html import markdown_to_html
from ..record.records import OutputRecord, RunRecord
from ..sandbox.workspace import Workspace, artifact_dir
from ..settings import ExecAgentSettings

SUMMARY_FILES: dict[Literal["task", "session"], str] = {
    "task": "task-summary.md",
    "session": "session-summary.md",
}
_NODE_BYTES = 2048


@dataclass(frozen=True)
class RunFiles:
    settings: ExecAgentSettings
    workspace: Workspace
    record: RunRecord
    folder: Path
    """The run's own folder in the record."""

    @property
    def artifacts(self) -> str:
        return artifact_dir(self.record.session_id, self.record.run_id)

    def save(self, output: OutputRecord, bundle: Bundle, name: str) -> str:
        """Fill in the output's attachment and notebook form, and return its text."""
        text = bundle.text()
        if bundle.file_mime:
            output.attachment = self._attach(bundle, f"{self.artifacts}/{name}{bundle.extension}")
        pointer = f"[in full: {output.attachment.path}]" if output.attachment else ""
        short = shorten(text, INLINE_BYTES)
        data = bundle.embedded(short, self.settings.preview_max_bytes, pointer)
        node = {"output_type": output.kind, "data": data, "metadata": bundle.metadata}
        encoded = json.dumps(node, ensure_ascii=False).encode()
        if len(encoded) <= _NODE_BYTES:
            output.node = node
        else:
            self._write(f"{name}.json", encoded)
            output.blob = f"{name}.json"
        return text

    def discard(self, output: OutputRecord) -> None:
        if output.blob:
            (self.folder / output.blob).unlink(missing_ok=True)
        if output.attachment:
            with contextlib.suppress(ExecAgentError):
                self.workspace.remove(output.attachment.path)

    def collect(self, charts: dict[str, str]) -> None:
        """`charts` has the summaries of the figures that were saved, by absolute path."""
        record = self.record
        known = {attachment.path for attachment in record.attachments}
        known |= {path for kind in SUMMARY_FILES if (path := self._keep_summary(kind))}
        found = (path for path, _ in self.workspace.walk(self.artifacts) if path not in known)
        room = max(0, self.settings.artifact_max_files_per_run - len(record.attachments))
        files = []
        for path in itertools.islice(found, room):
            with contextlib.suppress(ExecAgentError), self.workspace.open(path) as file:
                chart = charts.get(str(self.workspace.root / path), "")
                files.append(self._describe(path, file, summaries.mime_of(path), chart))
        record.files = files
        if more := sum(1 for _ in found):
            record.notify(
                "artifact_limit",
                f"{more:,} more files in {self.artifacts} are not listed: a run has at most "
                f"{self.settings.artifact_max_files_per_run} attachments. glob_files finds them.",
            )

    def _attach(self, bundle: Bundle, path: str) -> Attachment | None:
        try:
            data = bundle.file_bytes()
            with self.workspace.replace(path) as file:
                file.write(data)
        except (ValueError, OSError, ExecAgentError) as error:
            self.record.notify(
                "attachment_failed", f"{path} was not written: {one_line(str(error))}"
            )
            return None
        return self._describe(path, io.BytesIO(data), bundle.file_mime or "", bundle.summary)

    def _describe(self, path: str, file: BinaryIO, mime: str, chart: str) -> Attachment:
        digest, size = hashlib.sha256(), 0
        while block := file.read(2**20):
            digest.update(block)
            size += len(block)
        summary = "; ".join(filter(None, [summaries.summarize(file, mime, size), chart]))
        return Attachment(
            path=path,
            mime=mime,
            size_bytes=size,
            sha256=digest.hexdigest(),
            run_id=self.record.run_id,
            summary=one_line(summary, 600),
        )

    def _keep_summary(self, kind: Literal["task", "session"]) -> str | None:
        """Copy a summary into the record. Returns its path, unless it is to be an attachment."""
        path, limit = f"{self.artifacts}/{SUMMARY_FILES[kind]}", self.settings.summary_max_bytes
        try:
            with self.workspace.open(path) as file:
                data = file.read(limit + 1)
        except ExecAgentError:
            return None
        markdown = b"".join(text_blocks(io.BytesIO(data)) or []).decode()
        too_large = len(data) > limit
        if too_large:
            self.record.notify(
                "artifact_limit",
                f"{path} is over summary_max_bytes ({limit:,}), so it is linked and not shown.",
            )
            markdown = (
                f"This summary is too large to show: [{SUMMARY_FILES[kind]}]({SUMMARY_FILES[kind]})"
            )
        if markdown.strip():
            html = markdown_to_html(markdown, self._embed)
            node: dict[str, Any] = {
                "output_type": "display_data",
                "data": {"text/html": html, "text/plain": shorten(markdown, INLINE_BYTES)},
                "metadata": {"exec_agent": {"summary": kind}},
            }
            self._write(f"{kind}-summary.json", json.dumps(node).encode())
            self._write(f"{kind}-summary.md", markdown.encode())
            self.record.summaries = [*self.record.summaries, kind]
        return None if too_large else path

    def _embed(self, url: str, is_image: bool) -> str | None:
        """A notebook stands alone, so it holds a summary's images, and has no links to files."""
        path = linked_path(self.workspace, self.artifacts, url)
        if not is_image or path is None or not summaries.mime_of(path).startswith("image/"):
            return None
        with contextlib.suppress(ExecAgentError), self.workspace.open(path) as file:
            data = file.read(self.settings.preview_max_bytes + 1)
            if len(data) <= self.settings.preview_max_bytes:
                return f"data:{summaries.mime_of(path)};base64,{base64.b64encode(data).decode()}"
            self.record.notify(
                "artifact_limit",
                f"{path} is over preview_max_bytes, so the notebook does not hold it.",
            )
        return None

    def _write(self, name: str, data: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{name}.draft"
        draft.write_bytes(data)
        draft.replace(self.folder / name)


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
