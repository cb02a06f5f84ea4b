"""Judges a cell that was replayed against its record."""

import contextlib
import hashlib
import re
from dataclasses import dataclass, field

from ..errors import ExecAgentError
from ..execution.capture import Capture
from ..models import RunError
from ..models.audit import Outcome
from ..models.base import now
from ..outputs.bounds import shorten
from ..record import cells
from ..record.integrity import StoredRun
from ..sandbox.folder import Folder
from . import comparison
from .recorded import RecordedCell, RecordedRun
from .scratch import repoint

# A display's file is compared as the output that it is.
_OF_A_DISPLAY = re.compile(r"^(?:[^/]+/){3}display-\d+\.[\w.]+$")
_MAX_FILE_BYTES = 8 * 2**20


@dataclass
class Attempt:
    cell: RecordedCell
    run: RecordedRun
    capture: Capture
    folders: dict[str, str]
    """The recorded folder that each scratch folder stands for."""
    recorded_files: list[str] = field(default_factory=list)
    replayed_files: list[str] = field(default_factory=list)
    """Both hold the lines of the attachments whose hashes differ."""

    def compare_files(self, originals: Folder, workspace: Folder) -> None:
        """At once after the run: a later one may write to them."""
        before = {found.path: found.sha256 for found in self.run.attachments}
        after = {found.path: found.sha256 for found in self.capture.record.attachments}
        for path in sorted(before.keys() | after.keys()):
            if before.get(path) == after.get(path) or _OF_A_DISPLAY.match(path):
                continue
            old = _content(originals, path, before.get(path))
            new = _content(workspace, path, after.get(path))
            if old is None or new is None:
                old, new = (
                    [f"sha256 {hashes[path]:.12}"] if path in hashes else []
                    for hashes in (before, after)
                )
            name = path.split("/", 3)[-1]
            self.recorded_files += [f"{name}: {line}" for line in old]
            self.replayed_files += [f"{name}: {line}" for line in new]

    def verdict(self) -> tuple[Outcome, str]:
        error = self.capture.record.error
        if error and (self.run.error is None or not self._recurs(self.run.error, error)):
            return "fails", shorten(repoint(f"{error.type}: {error.message}", self.folders), 1000)
        recorded, replayed = self._lines()
        if recorded == replayed:
            return "same", "The recorded error recurs." * bool(error)
        recorded, replayed = self._steady(recorded), self._steady(replayed)
        if recorded == replayed:
            return "same", "Apart from addresses or timings."
        return "differs", comparison.diff(recorded, replayed)

    def may_be_early(self) -> bool:
        """Whether all that it lacks is the end of its output, which may yet come late."""
        recorded, replayed = map(self._steady, self._lines())
        return len(replayed) < len(recorded) and recorded[: len(replayed)] == replayed

    def _recurs(self, recorded: RunError, replayed: RunError) -> bool:
        messages = self._steady([recorded.message, repoint(replayed.message, self.folders)])
        return recorded.type == replayed.type and messages[0] == messages[1]

    def _lines(self) -> tuple[list[str], list[str]]:
        run = StoredRun(self.capture.record, self.capture.files.folder, is_changing=True)
        outputs = [*cells.summary_outputs(run), *cells.run_outputs(run)]
        replayed = comparison.output_lines(outputs) + self.replayed_files
        return (
            comparison.output_lines(self.cell.outputs) + self.recorded_files,
            [repoint(line, self.folders) for line in replayed],
        )

    def _steady(self, lines: list[str]) -> list[str]:
        moments = [at for at in (self.run.started_at, self.run.finished_at, now()) if at]
        return comparison.steady(lines, moments)


def _content(folder: Folder, path: str, sha256: str | None) -> list[str] | None:
    with contextlib.suppress(ExecAgentError), folder.open(path) as file:
        data = file.read(_MAX_FILE_BYTES)
        if hashlib.sha256(data).hexdigest() == sha256:
            return comparison.file_lines(data)
    return None
