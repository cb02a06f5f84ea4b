"""The list of a run's rich outputs, kept within the limits on attachments."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ...outputs.bounds import one_line
from ...outputs.bundles import Bundle
from ...record.records import OutputRecord
from ...settings import ExecAgentSettings
from .notices import OutputNotices


class PendingWrites(NamedTuple):
    """What must be done to make the disk match the list."""

    to_save: list[tuple[OutputRecord, Bundle]]
    to_delete: list[OutputRecord]


class RichOutputList:
    """A run's displays, results and errors, in order. It does no I/O."""

    def __init__(
        self, stored: Iterable[OutputRecord], settings: ExecAgentSettings, notices: OutputNotices
    ) -> None:
        self.items = list(stored)
        self._settings = settings
        self._notices = notices
        # These three are keyed by `id(output)`, because equal outputs are still separate ones.
        self._unsaved: dict[int, tuple[OutputRecord, Bundle]] = {}
        self._file_sizes = {
            id(output): output.attachment.size_bytes for output in self.items if output.attachment
        }
        self._inline_sizes: dict[int, int] = {}
        self._to_delete: list[OutputRecord] = []
        self._left_out: Counter[str] = Counter()  # by the name of the limit

    @property
    def inline_count(self) -> int:
        """How many outputs have no file."""
        return len(self.items) - len(self._file_sizes)

    @property
    def inline_size(self) -> int:
        """The size of the outputs that have no file. A loader has no text, yet may be megabytes."""
        return sum(self._inline_sizes.values())

    @property
    def inline_text_size(self) -> int:
        unsaved = (bundle.text for _, bundle in self._unsaved.values() if not bundle.file)
        saved = (output.text for output in self.items if not output.attachment)
        return sum(map(len, unsaved)) + sum(map(len, saved))

    def check_limits(self, bundle: Bundle) -> bool:
        """Whether the limits allow this output. If not, a notice says so."""
        settings = self._settings
        for mime, size in bundle.left_out.items():  # its other formats may still be of use
            self._leave_out("artifact_max_file_bytes", mime, size)
        if not bundle.file:
            return True
        size = bundle.file.size
        if size > settings.artifact_max_file_bytes:
            limit = "artifact_max_file_bytes"
        elif len(self._file_sizes) >= settings.artifact_max_files_per_run:
            limit = "artifact_max_files_per_run"
        elif sum(self._file_sizes.values()) + size > settings.artifact_max_total_bytes_per_run:
            limit = "artifact_max_total_bytes_per_run"
        else:
            return True
        self._leave_out(limit, bundle.file.mime, size)
        return False

    def append(self, output: OutputRecord, bundle: Bundle | None = None) -> None:
        """With a bundle, the output is a placeholder until it is saved."""
        self.items.append(output)
        if bundle:
            self._queue_save(output, bundle)

    def update(self, display_id: str, bundle: Bundle) -> None:
        """Replace each output that has this display id, if the limits allow."""
        for index, old in enumerate(self.items):
            if old.display_id != display_id:
                continue
            old_size = self._file_sizes.pop(id(old), None)  # it does not count against its update
            if self.check_limits(bundle):
                self._queue_delete(old)
                self.items[index] = OutputRecord(kind=old.kind, at=old.at, display_id=display_id)
                self._queue_save(self.items[index], bundle)
            elif old_size is not None:
                self._file_sizes[id(old)] = old_size

    def remove(self, outputs: Iterable[OutputRecord]) -> None:
        removed = {id(output) for output in outputs}
        for output in self.items:
            if id(output) in removed:
                self._queue_delete(output)
        self.items = [output for output in self.items if id(output) not in removed]

    def take_pending_writes(self) -> PendingWrites:
        pending = PendingWrites(list(self._unsaved.values()), self._to_delete)
        self._unsaved = {}
        self._to_delete = []
        return pending

    def _queue_save(self, output: OutputRecord, bundle: Bundle) -> None:
        self._unsaved[id(output)] = (output, bundle)
        if bundle.file:
            self._file_sizes[id(output)] = bundle.file.size
        else:
            self._inline_sizes[id(output)] = bundle.size

    def _queue_delete(self, output: OutputRecord) -> None:
        self._file_sizes.pop(id(output), None)
        self._inline_sizes.pop(id(output), None)
        if self._unsaved.pop(id(output), None) is None:
            self._to_delete.append(output)

    def _leave_out(self, setting: str, mime: str, size: int) -> None:
        self._left_out[setting] += 1
        last = one_line(f"{mime} of {size:,} bytes")
        what = f"{self._left_out[setting]:,} output(s) were left out, the last being {last}"
        self._notices.limit_passed(setting, what)
