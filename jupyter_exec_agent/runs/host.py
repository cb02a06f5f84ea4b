"""What all sessions of one server share."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ..changes import ChangeNotifier
from ..errors import StorageUnavailable
from ..kernels.factory import KernelFactory
from ..kernels.kernel import Kernel
from ..kernels.pool import KernelPool
from ..record.notebooks import NotebookWriter
from ..record.records import RunRecord
from ..record.store import Store
from ..settings import ExecAgentSettings, Paths
from ..workspace.workspace import Workspace
from .output.attachments import RunFiles
from .output.collector import OutputCollector


async def _nothing(session_id: str, kernel: Kernel) -> None:
    pass


@dataclass(frozen=True)
class Host:
    settings: ExecAgentSettings
    paths: Paths
    workspace: Workspace
    store: Store
    notebooks: NotebookWriter
    kernel_factory: KernelFactory
    pool: KernelPool
    log: logging.Logger
    changes: ChangeNotifier
    on_kernel: Callable[[str, Kernel], Awaitable[None]] = _nothing
    """Takes a session's id and each kernel that it gets, before any run is sent there."""
    unsaved: dict[str, RunRecord] = field(default_factory=dict)
    """Records that the store would not take. They are tried again."""

    def capture(self, record: RunRecord) -> OutputCollector:
        folder = self.store.files_of(record.session_id, record.run_id)
        return OutputCollector(RunFiles(self.settings, self.workspace, record, folder))

    def save(self, record: RunRecord, new_status: bool = False) -> bool:
        """Store a change to a run, and tell those who watch. False if it could not be stored."""
        try:
            self.store.save_run(record)
        except StorageUnavailable as error:
            if self.unsaved.setdefault(record.run_id, record) is record and new_status:
                self.log.error("Run %s could not be saved: %s", record.run_id, error.message)
            return False
        self.unsaved.pop(record.run_id, None)
        self.changed(record, new_status)
        return True

    def save_again(self) -> None:
        for record in list(self.unsaved.values()):
            if self.save(record):
                self.changed(record, new_status=True)

    def changed(self, record: RunRecord, new_status: bool) -> None:
        self.notebooks.changed(record.session_id, record.run_id)
        self.changes.run_changed(
            record.session_id, record.run_id, is_job_status=new_status and record.background
        )
