"""Puts the server's own changes to files in a session's record."""

import contextlib
from collections.abc import AsyncIterator

from ...errors import StorageUnavailable
from ...file_history.manager import FileHistory
from ...record.notebooks import NotebookWriter
from ...record.records import RunRecord
from ...runs.file_run import FileRunRequest, finish_file_run, start_file_run
from ...runs.live import ChangeSummary
from ...runs.repository import RunRepository
from ...workers import HISTORY
from ..session import Session


class FileRunRecorder:
    """Such a run does not wait in the session's queue, so a file can be edited during a job."""

    def __init__(
        self, repository: RunRepository, files: FileHistory, notebooks: NotebookWriter
    ) -> None:
        self._repository = repository
        self._files = files
        self._notebooks = notebooks

    @contextlib.asynccontextmanager
    async def recording(
        self, session: Session, request: FileRunRequest
    ) -> AsyncIterator[RunRecord]:
        """The run is stored before the block changes anything, and ends with the block."""
        record = start_file_run(self._repository, session.record, request)
        failure = None
        try:
            yield record
        except Exception as error:
            failure = error
            raise
        finally:
            changes: ChangeSummary = ([], 0)
            with contextlib.suppress(StorageUnavailable):
                changes = await HISTORY.run(self._files.views.summary, record.run_id)
            finish_file_run(self._repository, record, changes, failure)
            session.mark_used()
            if session.record.closed:
                await self._notebooks.release(session.id)
