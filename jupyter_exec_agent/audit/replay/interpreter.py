"""Runs a replay's cells in one kernel, through the same executor as a session's runs."""

import logging
import time
from pathlib import Path

from ...kernels.kernel import Kernel
from ...record.records import RunRecord
from ...runs.executor import RunExecutor
from ...runs.live import LiveRun
from ...runs.output.router import OutputRouter
from ...runs.repository import RunRepository
from ...runs.request import RunRequest
from ...settings import ExecAgentSettings
from ...workspace.folder import Folder
from ...workspace.workspace import Workspace
from .memory_store import MemoryRunStore

_log = logging.getLogger(__name__)


class Interpreter:
    """One kernel of a replay. It is the `KernelSource` of its own executor, and has no hooks."""

    def __init__(
        self,
        kernel: Kernel,
        *,
        isolation: str,
        clean: bool,
        output_folder: Path,
        settings: ExecAgentSettings,
        workspace: Workspace,
        start_folder: Folder,
    ) -> None:
        self.kernel = kernel
        self.isolation = isolation
        self._is_broken = False
        self._changed_run_ids: set[str] = set()
        store = MemoryRunStore(output_folder)
        repository = RunRepository(store, settings, workspace, self._on_run_saved, _log)
        self._router = OutputRouter(None, repository, _log)
        self._executor = RunExecutor(
            settings=settings,
            workspace=workspace,
            start_folder=start_folder,
            repository=repository,
            router=self._router,
            hooks=[],
            clean=clean,
            clock=time.monotonic,
            log=_log,
        )
        kernel.on_message = self._executor.inbox.deliver

    @property
    def is_usable(self) -> bool:
        return not self._is_broken and not self.kernel.exited.done()

    async def execute(self, request: RunRequest, record: RunRecord, timeout_secs: float) -> LiveRun:
        """Returns the run once it has its final status."""
        run = self._executor.create(request, record, timeout_secs, self.kernel)
        await self._executor.execute(run, self, self.kernel)
        self._changed_run_ids.discard(run.id)
        return run

    async def take_changed_run_ids(self) -> set[str]:
        """The finished runs that have had more output since the last call. It is saved first."""
        await self._router.save_all()
        changed, self._changed_run_ids = self._changed_run_ids, set()
        return changed

    async def close(self) -> None:
        await self.kernel.kill()
        await self._router.wait_until_saved()

    async def wait_for_turn(self, run: LiveRun) -> Kernel:
        return self.kernel

    def stop_kernel(self, reason: str) -> None:
        self._is_broken = True  # the replayer closes it before the next cell

    def discard_clean_kernel(self) -> None:
        """A replay does not decide this: the record says which runs had a fresh kernel."""

    def _on_run_saved(self, record: RunRecord, status_changed: bool) -> None:
        self._changed_run_ids.add(record.run_id)
