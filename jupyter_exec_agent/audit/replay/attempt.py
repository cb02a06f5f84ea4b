"""Compares a cell that was replayed with its record."""

import contextlib
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import ExecAgentError
from ...inkernel.protocol import FIGURE_COPIES
from ...models import RunError
from ...models.audit import Outcome
from ...outputs.bounds import one_line, shorten
from ...record import cells
from ...record.integrity import StoredRun
from ...record.records import RunRecord
from ...workspace.folder import Folder
from ..zip_layout import attachment_name
from . import additions, comparison, file_content, incidental
from .recorded import RecordedCell, RecordedRun
from .scratch import repoint

_DISPLAY_FILE = re.compile(r"^(?:[^/]+/){3}display-\d+\.[\w.]+$")


@dataclass
class Attempt:
    """A cell that was replayed, and its comparison with the record."""

    cell: RecordedCell
    run: RecordedRun
    replayed: RunRecord
    output_folder: Path
    """Holds the logs and large outputs of `replayed`."""
    recorded_folders: dict[str, str]
    """The recorded folder that each scratch folder, or a moved project's, stands for."""
    period: incidental.Period
    """When it was replayed."""
    recorded_files: list[str] = field(default_factory=list)
    replayed_files: list[str] = field(default_factory=list)
    """Both hold the lines of the attachments whose hashes differ."""
    uncompared_files: list[str] = field(default_factory=list)

    def compare_files(
        self, originals: Sequence[Folder], workspace: Folder, embed_limit: int
    ) -> None:
        """Call this right after the run, as a later one may write to the same files.

        A display above `embed_limit` bytes is not in the notebook, so its file is compared.
        """
        replayed = self.replayed.attachments
        before = {found.path: found.sha256 for found in self.run.attachments}
        after = {found.path: found.sha256 for found in replayed}
        not_embedded = {found.path for found in replayed if found.size_bytes > embed_limit}
        for path in sorted(before.keys() | after.keys()):
            if before.get(path) == after.get(path):
                continue
            if _DISPLAY_FILE.match(path) and not (path in not_embedded and path in before):
                continue  # it is compared as the output that it is
            name = path.split("/", 3)[-1]
            if name.startswith(f"{FIGURE_COPIES}/") and path not in before:
                continue  # earlier releases made no such copies
            old = _lines_of_copy(originals, path, before.get(path))
            new = _lines_of_copy([workspace], path, after.get(path))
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

    def compare(self) -> tuple[Outcome, str]:
        """The cell's outcome, and the detail to show with it."""
        error = self.replayed.error
        if error and (self.run.error is None or not self._is_same_error(self.run.error, error)):
            if error.type == "StdinNotImplementedError" and self.run.actor == "human":
                return "skipped", "It asks for what the person typed, which is not recorded."
            return "fails", shorten(
                repoint(f"{error.type}: {error.message}", self.recorded_folders), 1000
            )
        if self.run.gaps:
            return "skipped", "It ran, but the record has lost some of the output to compare with."
        if additions.has_changed_form(self.cell.outputs, self._outputs()):
            return (
                "skipped",
                "It ran, but an older release saved its large display in another form.",
            )
        recorded, replayed = self._lines()
        detail = "The recorded error recurs." if error else ""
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

    def may_await_output(self) -> bool:
        """Whether it lacks only the end of its output, which may still come late."""
        recorded, replayed = map(self._masked, self._lines())
        return len(replayed) < len(recorded) and recorded[: len(replayed)] == replayed

    def _is_same_error(self, recorded: RunError, replayed: RunError) -> bool:
        messages = [
            self._masked([repoint(e.message, self.recorded_folders)]) for e in (recorded, replayed)
        ]
        return recorded.type == replayed.type and messages[0] == messages[1]

    def _outputs(self) -> list[cells.Node]:
        run = StoredRun(self.replayed, self.output_folder, is_changing=True)
        return [*cells.summary_outputs(run), *cells.run_outputs(run)]

    def _lines(self) -> tuple[list[str], list[str]]:
        recorded_outputs, outputs = additions.comparable(self.cell.outputs, self._outputs())
        replayed = comparison.output_lines(outputs) + self.replayed_files
        recorded = comparison.output_lines(recorded_outputs) + self.recorded_files
        return (
            [repoint(line, self.recorded_folders) for line in recorded],
            [repoint(line, self.recorded_folders) for line in replayed],
        )

    def _masked(self, lines: list[str]) -> list[str]:
        periods = [self.period]
        if self.run.started_at and self.run.finished_at:
            periods.append((self.run.started_at, self.run.finished_at))
        return incidental.mask(lines, periods)


def _lines_of_copy(folders: Sequence[Folder], path: str, sha256: str | None) -> list[str] | None:
    """The lines of a copy with that hash, from a workspace or from an unpacked zip."""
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
