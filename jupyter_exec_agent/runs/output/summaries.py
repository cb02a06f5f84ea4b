"""Copies the Markdown summaries that a run's code wrote into the record. It blocks."""

import base64
import contextlib
import io
import json
import os
import posixpath
from typing import Literal
from urllib.parse import unquote, urlsplit

from ...errors import ExecAgentError
from ...outputs.bounds import shorten
from ...outputs.bundles import INLINE_BYTES
from ...outputs.encodings import open_text
from ...outputs.html import markdown_to_html
from ...outputs.summaries import mime_of
from ...settings import ExecAgentSettings
from ...workspace.workspace import Workspace
from .blobs import BlobFolder
from .notices import OutputNotices

# In these stored names, "task" means one run. It has nothing to do with `agent_run`.
SummaryKind = Literal["task", "session"]
SUMMARY_FILES: dict[SummaryKind, str] = {
    "task": "task-summary.md",
    "session": "session-summary.md",
}


class SummaryWriter:
    """Saves one run's summaries, as Markdown and as notebook outputs."""

    def __init__(
        self,
        settings: ExecAgentSettings,
        workspace: Workspace,
        artifact_dir: str,
        blobs: BlobFolder,
        notices: OutputNotices,
    ) -> None:
        self.read_paths: set[str] = set()
        """The files that were read whole, and so need not be attachments too."""
        self._settings = settings
        self._workspace = workspace
        self._artifact_dir = artifact_dir
        self._blobs = blobs
        self._notices = notices

    def save(self, kind: SummaryKind) -> bool:
        """Returns False if the code wrote no such summary."""
        name = SUMMARY_FILES[kind]
        path = f"{self._artifact_dir}/{name}"
        limit = self._settings.summary_max_bytes
        try:
            with self._workspace.open(path) as file:
                data = file.read(limit + 1)
        except ExecAgentError:
            return False
        if len(data) > limit:
            what = f"{name} is linked and not shown"
            self._notices.limit_passed("summary_max_bytes", what, case=name)
            markdown = f"This summary is too large to show: [{name}]({name})"
        elif text := open_text(io.BytesIO(data)):
            markdown = text.read()
            self.read_paths.add(path)
            if text.guessed:
                self._notices.encoding_guessed(path, text.encoding)
        else:  # a binary file
            return False
        if not markdown.strip():
            return False
        self._write(kind, markdown)
        return True

    def _write(self, kind: SummaryKind, markdown: str) -> None:
        node = {
            "output_type": "display_data",
            "data": {
                "text/html": self._self_contained_html(markdown),
                "text/plain": shorten(markdown, INLINE_BYTES),
            },
            "metadata": {"exec_agent": {"summary": kind}},
        }
        self._blobs.write(f"{kind}-summary.json", json.dumps(node).encode())
        self._blobs.write(f"{kind}-summary.md", markdown.encode())

    def _self_contained_html(self, markdown: str) -> str:
        """HTML for the notebook, which embeds its images and has no links to files."""
        bytes_left = self._settings.preview_max_bytes

        def embed(url: str, is_image: bool) -> str | None:
            nonlocal bytes_left
            path = linked_path(self._workspace, self._artifact_dir, url) if is_image else None
            if path is None or not mime_of(path).startswith("image/"):
                return None
            with contextlib.suppress(ExecAgentError), self._workspace.open(path) as file:
                size = os.fstat(file.fileno()).st_size
                if size <= bytes_left:
                    bytes_left -= size
                    encoded = base64.b64encode(file.read(size)).decode()
                    return f"data:{mime_of(path)};base64,{encoded}"
                self._notices.not_embedded()
            return None

        return markdown_to_html(markdown, embed)


def linked_path(workspace: Workspace, artifact_dir: str, url: str) -> str | None:
    """The file that a summary's link means: beside the summary, or else from the workspace."""
    try:
        target = unquote(urlsplit(url).path)
        beside_summary = posixpath.normpath(f"{artifact_dir}/{target}")
        for path in (beside_summary, target.removeprefix(f"{workspace.root}/")):
            if workspace.resolve(path).is_file():
                return workspace.relative(workspace.resolve(path))
    except (ExecAgentError, ValueError, OSError):
        return None
    return beside_summary
