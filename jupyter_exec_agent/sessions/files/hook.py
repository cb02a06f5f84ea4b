"""A hook that finds the files that each run changed."""

import logging

from ...checkpoints.wording import short_list
from ...errors import StorageUnavailable
from ...file_history.area import Area
from ...file_history.listing import MAX_ENTRIES
from ...file_history.manager import FileHistory
from ...kernels.kernel import Kernel
from ...models import Notice
from ...outputs.bounds import one_line
from ...runs.hooks import RunHook
from ...runs.live import LiveRun
from ...runs.outcome import RunOutcome
from ...workers import HISTORY


class ChangeTracking(RunHook):
    """Gives each run its `changes`, and adds `changes_not_tracked`. It also reverts the files of a
    restore, so that they and the variables are one run, which one call undoes."""

    def __init__(
        self, session_id: str, files: FileHistory, log: logging.Logger, *, is_on: bool
    ) -> None:
        self._session_id = session_id
        self._files = files
        self._log = log
        self._is_on = is_on
        self._kernel: Kernel | None = None
        self._area: Area | None = None
        self._protected = Area()
        self._told_folders: set[str] = set()

    def on_kernel(self, kernel: Kernel) -> None:
        """The index of what it can write is then built while the agent thinks."""
        self._kernel, self._area = kernel, None
        self._protected = Area(kernel.protected_paths)
        try:
            self._get_area()
        except StorageUnavailable as error:  # the first run tries again
            self._log.debug("%s: %s", self._session_id, error)

    async def before_run(self, run: LiveRun) -> list[Notice]:
        try:
            if area := self._get_area():
                has_started = run.kernel is not None
                await self._files.tracker.begin(
                    run.id, area, self._protected, has_started=has_started
                )
        except (StorageUnavailable, OSError) as error:
            return [self._failure(run, error)]
        return []

    async def after_run(self, run: LiveRun, outcome: RunOutcome) -> list[Notice]:
        restore = run.request.restore
        try:
            has_changes = await self._files.tracker.end(run.id)
            if restore and restore.revert_files and run.record.step.is_restore:
                await restore.revert_files(run.id)
                has_changes = True
            if has_changes:
                run.changes = await HISTORY.run(self._files.views.summary, run.id)
        except (StorageUnavailable, OSError) as error:
            return [self._failure(run, error)]
        return [] if run.record.actor == "human" else self._take_untracked_folders()

    def _get_area(self) -> Area | None:
        if self._area is None and self._is_on and self._kernel and self._kernel.writable_paths:
            self._area = self._files.tracker.set_area(self._session_id, self._kernel.writable_paths)
        return self._area

    def _take_untracked_folders(self) -> list[Notice]:
        untracked = self._files.tracker.untracked_folders(self._area) if self._area else []
        untold = [folder for folder in untracked if folder not in self._told_folders]
        self._told_folders.update(untold)
        if not untold:
            return []
        message = (
            f"Changes in {one_line(short_list(untold), 600)} are not listed and cannot be undone: "
            f"such a folder has over {MAX_ENTRIES:,} entries, or takes too long to list."
        )
        return [Notice(code="changes_not_tracked", message=message)]

    def _failure(self, run: LiveRun, error: Exception) -> Notice:
        self._log.warning("The changes of %s could not be recorded: %s", run.id, error)
        message = "This run's changes to files could not be recorded: the disk is full or failing."
        return Notice(code="changes_not_tracked", message=message)
