"""Judges a cell that was replayed against its record."""

import contextlib
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...errors import ExecAgentError
from ...models import RunError
from ...models.audit import Outcome
from ...outputs.bounds import one_line, shorten
from ...record import cells
from ...record.integrity import StoredRun
from ...runs.output.collector import OutputCollector
from ...workspace.folder import Folder
from ..export.archive import attachment_name
from . import comparison, file_content, incidental
from .recorded import RecordedCell, RecordedRun
from .scratch import repoint

_OF_A_DISPLAY = re.compile(r"^(?:[^/]+/){3}display-\d+\.[\w.]+$")


@dataclass
class Attempt:
    """A cell that was replayed, and its comparison with the record."""

    cell: RecordedCell
    run: RecordedRun
    capture: OutputCollector
    folders: dict[str, str]
    """The recorded folder that each scratch folder, or a moved project's, stands for."""
    period: incidental.Period
    """When it was replayed."""
    recorded_files: list[str] = field(default_factory=list)
    replayed_files: list[str] = field(default_factory=list)
    """Both hold the lines of the attachments whose hashes differ."""
    uncompared_files: list[str] = field(default_factory=list)

    def compare_files(self, originals: Sequence[Folder], workspace: Folder) -> None:
        """At once after the run: a later one may write to them."""
        replayed = self.capture.record.attachments
        before = {found.path: found.sha256 for found in self.run.attachments}
        after = {found.path: found.sha256 for found in replayed}
        limit = self.capture.files.settings.preview_max_bytes
        not_embedded = {found.path for found in replayed if found.size_bytes > limit}
        for path in sorted(before.keys() | after.keys()):
            if before.get(path) == after.get(path):
                continue
            if _OF_A_DISPLAY.match(path) and not (path in not_embedded and path in before):
                continue  # it is compared as the output that it is
            name = path.split("/", 3)[-1]
            old = _content(originals, path, before.get(path))
            new = _content([workspace], path, after.get(path))
            if old is None or new is None:
                if path in before and path in after and _varies_by_run(workspace, path):
                    self.uncompared_files.append(name)
                    continue
                old, new = (
                    [f"sha256 {hashes[path]:.12}"] if path in hashes else []
                    for hashes in (before, after)
                )
            self.recorded_files += [f"{name}: {line}" for line in old]
            self.replayed_files += [f"{name}: {line}" for line in new]

    def verdict(self) -> tuple[Outcome, str]:
        error = self.capture.record.error
        if error and (self.run.error is None or not self._recurs(self.run.error, error)):
            if error.type == "StdinNotImplementedError" and self.run.actor == "human":
                return "skipped", "It asks for what the person typed, which is not recorded."
            return "fails", shorten(repoint(f"{error.type}: {error.message}", self.folders), 1000)
        if self.run.gaps:
            return "skipped", "It ran, but the record has lost some of the output to compare with."
        recorded, replayed = self._lines()
        detail = "The recorded error recurs." * bool(error)
        if recorded != replayed:
            recorded, replayed = self._masked(recorded), self._masked(replayed)
            if recorded != replayed:
                return "differs", comparison.diff(recorded, replayed)
            detail = "Apart from addresses, timings or the order within a set."
        if self.uncompared_files:
            return "skipped", (
                f"It ran with the same output, but {one_line(', '.join(self.uncompared_files))} "
                "could not be compared: such a file has a new hash each time, and the recorded "
                "one is too large or was not found."
            )
        return "same", detail

    def may_be_early(self) -> bool:
        """Whether all that it lacks is the end of its output, which may yet come late."""
        recorded, replayed = map(self._masked, self._lines())
        return len(replayed) < len(recorded) and recorded[: len(replayed)] == replayed

    def _recurs(self, recorded: RunError, replayed: RunError) -> bool:
        messages = [self._masked([repoint(e.message, self.folders)]) for e in (recorded, replayed)]
        return recorded.type == replayed.type and messages[0] == messages[1]

    def _lines(self) -> tuple[list[str], list[str]]:
        run = StoredRun(self.capture.record, self.capture.files.folder, is_changing=True)
        outputs = [*cells.summary_outputs(run), *cells.run_outputs(run)]
        replayed = comparison.output_lines(outputs) + self.replayed_files
        recorded = comparison.output_lines(self.cell.outputs) + self.recorded_files
        return (
            [repoint(line, self.folders) for line in recorded],
            [repoint(line, self.folders) for line in replayed],
        )

    def _masked(self, lines: list[str]) -> list[str]:
        periods = [self.period]
        if self.run.started_at and self.run.finished_at:
            periods.append((self.run.started_at, self.run.finished_at))
        return incidental.mask(lines, periods)


def _content(folders: Sequence[Folder], path: str, sha256: str | None) -> list[str] | None:
    """Of a copy with that hash: in a workspace, or in a zip that was unpacked."""
    for folder in folders:
        for name in (path, attachment_name(path)):
            with contextlib.suppress(ExecAgentError), folder.open(name) as file:
                data = file.read(file_content.MAX_BYTES)
                if hashlib.sha256(data).hexdigest() == sha256:
                    return file_content.file_lines(data)
    return None


def _varies_by_run(workspace: Folder, path: str) -> bool:
    with contextlib.suppress(ExecAgentError), workspace.open(path) as file:
        return file_content.varies_by_run(file.read(1024))
    return False
