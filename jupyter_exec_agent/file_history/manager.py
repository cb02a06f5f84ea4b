"""Builds the parts of file history, and finishes what a crash cut off."""

import contextlib
import logging
import os
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from pathlib import Path

from ..checkpoints.history import History
from ..clock import Clock
from ..record.file_changes import FileTables
from ..record.records import RunRecord
from ..record.store import Store
from ..sandbox.policy import GrantedPaths
from ..settings import ExecAgentSettings, Paths
from .area import Area, Exclusions
from .index import FileIndex
from .tracker import FileTracker
from .transaction import Transaction, remove_drafts
from .views import ChangeViews
from .watcher import Watcher


class FileHistory:
    """File history as the rest of the server uses it."""

    def __init__(
        self,
        *,
        store: Store,
        history: History,
        settings: ExecAgentSettings,
        paths: Paths,
        secrets: Collection[Path],
        get_granted: Callable[[], GrantedPaths],
        clock: Clock,
        log: logging.Logger,
    ) -> None:
        """`get_granted` gives what any session has been granted. A thread may call it."""
        self._history = history
        self._settings = settings
        self._paths = paths
        self._get_granted = get_granted
        exclusions = Exclusions(paths, list(secrets))
        self._watcher = Watcher(exclusions, is_enabled=settings.track_changes == "auto")
        self.blobs = history.blobs
        self.tables = FileTables(store, paths.root)
        self._index = FileIndex(self.tables, history, self._watcher, exclusions, settings)
        self.views = ChangeViews(self.tables, history.blobs, paths)
        self.tracker = FileTracker(
            index=self._index,
            tables=self.tables,
            watcher=self._watcher,
            exclusions=exclusions,
            get_lasting_paths=self._lasting_paths,
            clock=clock,
            log=log,
        )

    @contextlib.asynccontextmanager
    async def transaction(
        self, run_id: str, session_id: str | None, paths: Collection[str]
    ) -> AsyncIterator[Transaction]:
        """Meanwhile, nothing else of ours looks at these paths."""
        async with self.tracker.exclusive(paths) as authors, self._history.lease() as lease:
            yield Transaction(
                run_id,
                session_id,
                index=self._index,
                tables=self.tables,
                lease=lease,
                earlier_authors=authors,
                is_in_a_rule=self._is_in_a_rule,
            )

    def recover(self, cut_off: Iterable[RunRecord]) -> None:
        """Record what these runs had changed when the server died. It blocks."""
        areas = self.tables.areas()
        running: dict[str, Area] = {}
        for run in cut_off:
            if run.run_id in areas:
                self._recover_own_changes(run.run_id, areas[run.run_id])
            elif run.started_at and not run.file_action and run.session_id in areas:
                running[run.run_id] = Area(areas[run.session_id])
        self._index.update_trees(
            Area(root for area in running.values() for root in area.roots),
            lambda path: [(run_id, "unknown") for run_id, area in running.items() if path in area],
        )
        self._index.forget(["/"], self.tracker.wanted_area())

    def close(self) -> None:
        self._watcher.close()

    def _recover_own_changes(self, run_id: str, paths: Collection[str]) -> None:
        remove_drafts(run_id, paths)
        with self._index.lease() as lease:
            self._index.update_entries(paths, lambda _: [(run_id, "unknown")], lease)
        self.tables.remove_area(run_id)

    def _lasting_paths(self) -> list[Path]:
        if self._settings.track_changes == "off":
            return []
        return [self._paths.workspace, *self._get_granted().write]

    def _is_in_a_rule(self, path: str) -> bool:
        """Whether a kernel's sandbox may name this very file, and not only a folder above it."""
        granted = self._get_granted()
        named = [*self._settings.read_paths, *self._settings.write_paths]
        rules = {*granted.read, *granted.write, *map(self._paths.named, named)}
        return os.path.dirname(path) == str(self._paths.root) or Path(path) in rules
