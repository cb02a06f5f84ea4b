"""Saves rich outputs to disk. This is where a plot becomes a file. It blocks."""

import contextlib
import io
import json
import os
from typing import Any

from ...errors import ExecAgentError
from ...models import Attachment
from ...outputs.bounds import one_line, shorten
from ...outputs.bundles import EXCERPT_BYTES, INLINE_BYTES, KERNEL_TEXT, ONLY_IN_FILE, Bundle
from ...outputs.charts.bokeh_page import with_installed_scripts
from ...outputs.readings import File
from ...record.records import OutputRecord, RunRecord
from ...settings import ExecAgentSettings
from ...workspace.layout import artifact_dir
from ...workspace.workspace import Workspace
from .attachments import AttachmentMaker
from .blobs import BlobFolder
from .notices import OutputNotices

# A notebook output above this size goes to a blob, to keep the store's rows small.
_MAX_INLINE_NODE_BYTES = 2048
# Bokeh's scripts add megabytes to each page. Past this much in a run, pages link to them.
_MAX_SCRIPT_BYTES = 32 * 2**20


class DisplayWriter:
    """Gives each rich output of one run its file, its text for the agent and its notebook form."""

    def __init__(
        self,
        record: RunRecord,
        settings: ExecAgentSettings,
        workspace: Workspace,
        blobs: BlobFolder,
        attachments: AttachmentMaker,
        notices: OutputNotices,
    ) -> None:
        self._settings = settings
        self._workspace = workspace
        self._blobs = blobs
        self._attachments = attachments
        self._notices = notices
        self._artifact_dir = artifact_dir(record.session_id, record.run_id)
        self._script_bytes_left = min(
            _MAX_SCRIPT_BYTES, settings.artifact_max_total_bytes_per_run // 4
        )
        self._last_number = _last_display_number(record)

    def save(self, output: OutputRecord, bundle: Bundle) -> None:
        """Fill in `output`, which holds the display's place."""
        name = self._next_name(bundle.file.extension if bundle.file else "")
        if bundle.file:
            path = f"{self._artifact_dir}/{name}{bundle.file.extension}"
            output.attachment = self._write_attachment(path, bundle.file, bundle.summary)
        text = _text_for_agent(bundle, output.attachment)
        if bundle.text and output.kind == "display_data" and not bundle.shows_result_variable:
            output.text = text + "\n"

        node = self._notebook_output(output, bundle, text)
        encoded = json.dumps(node, ensure_ascii=False).encode()
        if len(encoded) <= _MAX_INLINE_NODE_BYTES:
            output.node = node
        else:
            self._blobs.write(f"{name}.json", encoded)
            output.blob = f"{name}.json"

    def delete(self, output: OutputRecord) -> None:
        """Remove the files of an output that was cleared or replaced."""
        if output.blob:
            self._blobs.remove(output.blob)
        if output.attachment:
            with contextlib.suppress(ExecAgentError):
                self._workspace.remove(output.attachment.path)

    def _notebook_output(self, output: OutputRecord, bundle: Bundle, text: str) -> dict[str, Any]:
        """Every format that fits, so that Jupyter draws it. Its plain text is the agent's."""
        limit = self._settings.preview_max_bytes
        data = bundle.notebook_data(limit)
        is_partial = any(size > limit for size in bundle.sizes.values())
        if is_partial and (bundle.file or bundle.text):
            self._notices.not_embedded()
        if bundle.text:
            data["text/plain"] = text
        elif output.attachment and bundle.is_recognized:
            data["text/plain"] = described(output.attachment)
        elif is_partial:
            data["text/plain"] = text
        metadata = bundle.metadata
        if bundle.reading.replaces_plain_text:
            metadata = {**metadata, KERNEL_TEXT: _excerpt(bundle.plain_text, output.attachment)}
        is_large = is_partial or (output.attachment and output.attachment.size_bytes > limit)
        if is_large and bundle.is_recognized:
            metadata = {**metadata, ONLY_IN_FILE: True}
        return {"output_type": output.kind, "data": data, "metadata": metadata}

    def _next_name(self, extension: str) -> str:
        """A name that the code has not given to a file of its own."""
        while True:
            self._last_number += 1
            name = f"display-{self._last_number}"
            path = f"{self._workspace.root}/{self._artifact_dir}/{name}{extension}"
            if not extension or not os.path.lexists(path):
                return name

    def _write_attachment(self, path: str, file: File, summary: str) -> Attachment | None:
        try:
            data = self._with_scripts(file.content()) if file.is_bokeh_page else file.content()
            try:
                self._write(path, data)
            except FileNotFoundError:  # the run ended just now, and removed its empty folder
                self._write(path, data)
        except (ValueError, OSError, ExecAgentError) as error:
            message = f"{path} was not written: {one_line(str(error))}"
            self._notices.add("attachment_failed", message)
            return None
        return self._attachments.describe(path, io.BytesIO(data), file.mime, summary)

    def _with_scripts(self, page: bytes) -> bytes:
        """A Bokeh page that needs no network, if there is room for one."""
        whole = with_installed_scripts(page.decode()).encode()
        added = len(whole) - len(page)
        if added > self._script_bytes_left or len(whole) > self._settings.artifact_max_file_bytes:
            return page
        self._script_bytes_left -= added
        return whole

    def _write(self, path: str, data: bytes) -> None:
        with self._workspace.replace(path) as file:
            file.write(data)


def described(attachment: Attachment) -> str:
    """The line that stands for a file where text is expected."""
    return f"[{attachment.summary}: {attachment.path}]"


def _text_for_agent(bundle: Bundle, attachment: Attachment | None) -> str:
    # A recognized display is large for its images or styles, and its text may well be short.
    fits = bundle.is_recognized and len(bundle.text.encode()) <= INLINE_BYTES
    return _excerpt(bundle.text, None if fits else attachment)


def _excerpt(text: str, attachment: Attachment | None) -> str:
    if attachment is None:
        return shorten(text, INLINE_BYTES).removesuffix("\n")
    excerpt = shorten(text, EXCERPT_BYTES).removesuffix("\n")
    return f"{excerpt}\n[in full: {attachment.path}]".strip("\n")


def _last_display_number(record: RunRecord) -> int:
    names = [output.blob or "" for output in record.outputs]
    names += [attachment.path for attachment in record.attachments]
    numbers = (name.rpartition("display-")[2].partition(".")[0] for name in names)
    return max((int(number) for number in numbers if number.isdecimal()), default=0)
