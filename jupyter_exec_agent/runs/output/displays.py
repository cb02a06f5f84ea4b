"""Saves rich outputs to disk. This is where a plot becomes a file. It blocks."""

import contextlib
import io
import json
import os

from ...errors import ExecAgentError
from ...models import Attachment
from ...outputs.bounds import one_line, shorten
from ...outputs.bundles import INLINE_BYTES, Bundle
from ...record.records import OutputRecord, RunRecord
from ...settings import ExecAgentSettings
from ...workspace.layout import artifact_dir
from ...workspace.workspace import Workspace
from .attachments import AttachmentMaker
from .blobs import BlobFolder
from .notices import OutputNotices

# A notebook output above this size goes to a blob, to keep the store's rows small.
_MAX_INLINE_NODE_BYTES = 2048
# How much of a display's text is shown when all of it is in a file.
_EXCERPT_BYTES = 2048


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
        self._last_number = _last_display_number(record)

    def save(self, output: OutputRecord, bundle: Bundle) -> None:
        """Fill in `output`, which holds the display's place."""
        name = self._next_name(bundle.extension)
        if bundle.file_mime:
            path = f"{self._artifact_dir}/{name}{bundle.extension}"
            output.attachment = self._write_attachment(path, bundle)
        text = _text_for_agent(bundle, output.attachment)
        if bundle.text and output.kind == "display_data":
            output.text = text + "\n"

        limit = self._settings.preview_max_bytes
        data = {mime: value for mime, value in bundle.data.items() if bundle.sizes[mime] <= limit}
        is_partial = len(data) < len(bundle.data)
        if is_partial:
            self._notices.not_embedded()
        if bundle.text or is_partial:
            data["text/plain"] = text
        node = {"output_type": output.kind, "data": data, "metadata": bundle.metadata}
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

    def _next_name(self, extension: str) -> str:
        """A name that the code has not given to a file of its own."""
        while True:
            self._last_number += 1
            name = f"display-{self._last_number}"
            path = f"{self._workspace.root}/{self._artifact_dir}/{name}{extension}"
            if not extension or not os.path.lexists(path):
                return name

    def _write_attachment(self, path: str, bundle: Bundle) -> Attachment | None:
        try:
            data = bundle.file_bytes()
            try:
                self._write(path, data)
            except FileNotFoundError:  # the run ended just now, and removed its empty folder
                self._write(path, data)
        except (ValueError, OSError, ExecAgentError) as error:
            message = f"{path} was not written: {one_line(str(error))}"
            self._notices.add("attachment_failed", message)
            return None
        mime = bundle.file_mime or ""
        return self._attachments.describe(path, io.BytesIO(data), mime, bundle.summary)

    def _write(self, path: str, data: bytes) -> None:
        with self._workspace.replace(path) as file:
            file.write(data)


def _text_for_agent(bundle: Bundle, attachment: Attachment | None) -> str:
    if attachment is None:
        return shorten(bundle.text, INLINE_BYTES).removesuffix("\n")
    excerpt = shorten(bundle.text, _EXCERPT_BYTES).removesuffix("\n")
    return f"{excerpt}\n[in full: {attachment.path}]".strip("\n")


def _last_display_number(record: RunRecord) -> int:
    names = [output.blob or "" for output in record.outputs]
    names += [attachment.path for attachment in record.attachments]
    numbers = (name.rpartition("display-")[2].partition(".")[0] for name in names)
    return max((int(number) for number in numbers if number.isdecimal()), default=0)
