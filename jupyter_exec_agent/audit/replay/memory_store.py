"""A `RunStore` for runs that nobody keeps."""

import tempfile
from pathlib import Path

from ...record.records import RunRecord


class MemoryRunStore:
    """Holds records in memory. Their logs and large outputs go beneath `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._records: dict[str, RunRecord] = {}
        self._run_folders: dict[str, Path] = {}

    def add_run(self, record: RunRecord, code: str) -> None:
        self._records[record.run_id] = record
        # The folder is not named by the id, which comes from the notebook and may be repeated.
        self._run_folders[record.run_id] = Path(tempfile.mkdtemp(dir=self._folder))

    def save_run(self, record: RunRecord) -> None:
        self._records[record.run_id] = record

    def run(self, run_id: str) -> RunRecord | None:
        return self._records.get(run_id)

    def runs(
        self, before: int, limit: int, *, session_id: str, with_attachments: bool
    ) -> list[tuple[int, RunRecord]]:
        """Newest first. They are all of one session."""
        found = [
            (seq, record)
            for seq, record in enumerate(self._records.values())
            if seq < before and (record.attachments or not with_attachments)
        ]
        return found[::-1][:limit]

    def mark_changing(self, run_id: str) -> None:
        """Nobody else reads these files, so nobody needs the warning."""

    def files_of(self, session_id: str, run_id: str) -> Path:
        return self._run_folders[run_id]
