"""Copies the Markdown summaries that a run's code wrote into the record. It blocks."""

import base64
import contextlib
import io
import json
import os
from typing import Any, Literal

from ...errors import ExecAgentError
from ...outputs.bounds import shorten
from ...outputs.bundles import INLINE_BYTES
from ...outputs.encodings import open_text
from ...outputs.html import markdown_to_html
from ...outputs.summaries import mime_of
from ...settings import ExecAgentSettings
from ...workspace.workspace import Workspace
from .blobs import BlobFolder
from .links import LinkFinder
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
        links: LinkFinder,
    ) -> None:
        self.read_paths: set[str] = set()
        """The files that were read whole, and so need not be attachments too."""
        self._settings = settings
        self._workspace = workspace
        self._artifact_dir = artifact_dir
        self._blobs = blobs
        self._notices = notices
        self._links = links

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
        earlier_files: dict[str, str] = {}
        html = self._self_contained_html(markdown, earlier_files)
        notes: dict[str, Any] = {"summary": kind}
        if earlier_files:  # stored, so that a later file of the same name does not take the link
            notes["earlier_files"] = earlier_files
        node = {
            "output_type": "display_data",
            "data": {
                "text/html": html,
                "text/plain": shorten(markdown, INLINE_BYTES),
            },
            "metadata": {"exec_agent": notes},
        }
        self._blobs.write(f"{kind}-summary.json", json.dumps(node).encode())
        self._blobs.write(f"{kind}-summary.md", markdown.encode())

    def _self_contained_html(self, markdown: str, earlier_files: dict[str, str]) -> str:
        """HTML for the notebook, which embeds its images and has no links to files.

        Each link that leads to an earlier run's file is added to `earlier_files`.
        """
        bytes_left = self._settings.preview_max_bytes

        def embed(url: str, is_image: bool) -> str | None:
            nonlocal bytes_left
            path = self._links.own_file(url)
            if path is None and (path := self._links.earlier_file(url)):
                earlier_files[url] = path
            if path is None and url:
                self._notices.dead_link(url, leaves_workspace=self._links.leaves_workspace(url))
            if path is None or not is_image or not mime_of(path).startswith("image/"):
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


def earlier_files_of(node: dict[str, Any]) -> dict[str, str]:
    """For a summary's output: the path of each earlier run's file that it links, by the link."""
    try:
        return dict(node["metadata"]["exec_agent"]["earlier_files"])
    except (KeyError, TypeError, ValueError):
        return {}
