"""Decides when the index is updated, and whose the changes are.

A change is a run's if it is found between that run's start and its end, in the area that its
kernel can write. The system does not say who wrote a file, so where that fits two runs, both get
the change, marked as uncertain.
"""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..clock import Clock
from ..errors import StorageUnavailable
from ..models import OtherAuthor
from ..record.file_changes import FileTables, most_cautious
from ..sandbox.filesystem import inode_without_symlinks
from ..workers import HISTORY
from .area import Area, Exclusions, parents_of
from .index import Authors, FileIndex
from .watcher import Watcher

_MAX_UPDATES_BEFORE_A_RUN = 3
# Every run looks through the paths that wait, so more than this give way to a scan of their roots.
_MAX_WAITING_REPORTS = 256
_RETRY_TOO_LARGE_SECS = 600


@dataclass
class _Running:
    area: Area
    protected: Area
    """What its kernel cannot write, although that is in the area."""
    others_paths: dict[str, OtherAuthor] = field(default_factory=dict)
    """What someone else is known to have written meanwhile."""
    has_changes: bool = False


class FileTracker:
    """Follows the files that all sessions can write. Only the event loop calls it."""

    def __init__(
        self,
        *,
        index: FileIndex,
        tables: FileTables,
        watcher: Watcher,
        exclusions: Exclusions,
        get_lasting_paths: Callable[[], Iterable[Path]],
        clock: Clock,
        log: logging.Logger,
    ) -> None:
        """The lasting paths stay tracked while no session has them, as the next one will."""
        self._index = index
        self._tables = tables
        self._watcher = watcher
        self._exclusions = exclusions
        self._get_lasting_paths = get_lasting_paths
        self._clock = clock
        self._log = log
        self._session_areas: dict[str, Area] = {}
        self._running: dict[str, _Running] = {}
        self._roots: dict[str, int | None] = {}
        """What kernels can write, each with its inode."""
        self._reported: set[str] = set()
        self._to_scan_once: set[str] = set()
        self._unwatched: set[str] = set()
        """These are scanned at every update."""
        self._retry_times: dict[str, float] = {}
        """Of the folders that are too large to track."""
        self._claims: list[tuple[Area, asyncio.Event]] = []
        self._lasting_paths: set[Path] = set()
        self._has_unwanted_rows = False

    # Sessions

    def set_area(self, session_id: str, writable: Iterable[Path]) -> Area:
        """For each kernel that a session gets."""
        area = Area(path for path in writable if not self._exclusions.has_root(str(path)))
        last = self._session_areas.get(session_id)
        if last is None or last.roots != area.roots:
            self._tables.save_area(session_id, session_id, area.roots)
            self._session_areas[session_id] = area
            self._has_unwanted_rows = self._has_unwanted_rows or last is not None
        for root in area.roots:
            # No event tells of a root that was replaced together with a folder above it.
            inode = inode_without_symlinks(Path(root))
            if root not in self._roots or self._roots[root] != inode:
                self._to_scan_once.add(root)
            self._roots[root] = inode
        return area

    def forget_session(self, session_id: str) -> None:
        self._tables.remove_area(session_id)
        self._session_areas.pop(session_id, None)
        self._has_unwanted_rows = True

    def untracked_folders(self, area: Area) -> list[str]:
        return sorted(filter(area.touches, self._retry_times))

    # Runs

    async def begin(self, run_id: str, area: Area, protected: Area, *, has_started: bool) -> None:
        """Code that `has_started` may have changed files already, so those are not set aside."""
        if not has_started or any(map(area.touches, self._to_scan_once)):
            # Someone may change more files during a long update.
            for _ in range(_MAX_UPDATES_BEFORE_A_RUN):
                await self._update(area)
                self._read_reports()
                if self._is_in_use(area) or not any(map(area.touches, self._reported)):
                    break
        self._running[run_id] = _Running(area, protected)

    async def end(self, run_id: str) -> bool:
        """Returns whether the run has changes."""
        running = self._running.get(run_id)
        if running is None:
            return False
        try:
            await self._update(running.area)
        finally:
            del self._running[run_id]
        return running.has_changes

    def note_write(self, path: Path, author: OtherAuthor) -> None:
        """Someone wrote this outside any run. No run under way may claim it as its own."""
        for running in self._running.values():
            if running.area.touches(str(path)):
                earlier = running.others_paths.get(str(path))
                running.others_paths[str(path)] = most_cautious([earlier, author]) or author

    @contextlib.asynccontextmanager
    async def exclusive(self, paths: Collection[str]) -> AsyncIterator[Authors]:
        """For the server's own changes. Yields the authors of what has changed there so far."""
        area = Area(paths)
        await self._wait_for_claims(area)
        with self._claim(area):
            for running in self._running.values():
                running.has_changes = running.has_changes or running.area.overlaps(area)
            yield self._authors()

    # Between runs

    async def maintain(self) -> None:
        """Do in a pause what the next run would otherwise wait for."""
        self._read_reports()
        for path, retry_at in list(self._retry_times.items()):
            if retry_at < self._clock() and not self._is_in_use(Area([path])):
                del self._retry_times[path]
                self._to_scan_once.add(path)
        try:
            for area in list(self._session_areas.values()):
                waiting = (*self._to_scan_once, *self._reported)
                if waiting and not self._is_in_use(area) and any(map(area.touches, waiting)):
                    await self._update(area)
            lasting_before, self._lasting_paths = (
                self._lasting_paths,
                set(self._get_lasting_paths()),
            )
            if self._has_unwanted_rows or lasting_before - self._lasting_paths:
                await self._forget_unwanted()
        except (StorageUnavailable, OSError) as error:
            self._log.debug("The index of files was not updated: %s", error)

    def wanted_area(self) -> Area:
        stored = (path for paths in self._tables.areas().values() for path in paths)
        return Area([*stored, *self._get_lasting_paths()])

    async def _forget_unwanted(self) -> None:
        self._has_unwanted_rows = False
        wanted = self.wanted_area()
        unwanted = Area(root for root in self._roots if root not in wanted)
        if any(unwanted.overlaps(area) for area, _ in self._claims):
            self._has_unwanted_rows = True
        elif unwanted.roots:
            self._roots = {root: inode for root, inode in self._roots.items() if root in wanted}
            for paths in (self._reported, self._to_scan_once, self._unwatched):
                paths -= {path for path in paths if path not in wanted}
            with self._claim(unwanted):
                await HISTORY.run(self._index.forget, unwanted.roots, wanted)

    # Updating the index

    async def _update(self, area: Area) -> None:
        await self._wait_for_claims(area)
        self._read_reports()
        taken = [
            {path for path in paths if area.touches(path)}
            for paths in (self._reported, self._to_scan_once, self._unwatched)
        ]
        reported, to_scan_once, unwatched = taken
        behind = Area(path for paths in taken for path in paths)
        if not behind.roots:
            return
        if any(behind.overlaps(claimed) for claimed, _ in self._claims):
            await self._wait_for_claims(behind)  # it can be wider than the area
            await self._update(area)
            return
        self._reported -= reported
        self._to_scan_once -= to_scan_once
        self._unwatched -= unwatched
        for path in reported & self._retry_times.keys():  # it may have been deleted or replaced
            del self._retry_times[path]
        try:
            with self._claim(behind):
                update = await HISTORY.run(
                    self._index.update_trees,
                    behind,
                    self._authors(),
                    reported=reported,
                    roots=frozenset(self._roots),
                    too_large=frozenset(self._retry_times),
                )
        except BaseException:
            self._to_scan_once |= behind.roots
            raise
        self._unwatched |= Area(update.listing.unwatched).roots
        for run_id in update.changed_run_ids & self._running.keys():
            self._running[run_id].has_changes = True
        if too_large := update.listing.too_large:
            self._retry_times |= dict.fromkeys(too_large, self._clock() + _RETRY_TOO_LARGE_SECS)
            self._watcher.stop_watching(Area(too_large).__contains__)

    def _read_reports(self) -> None:
        reported = self._watcher.read()
        if reported is None:
            self._to_scan_once.update(self._roots)
        self._reported |= reported or set()
        if len(self._reported) > _MAX_WAITING_REPORTS:
            above = {each for path in self._reported for each in (path, *parents_of(path))}
            self._to_scan_once |= above & self._roots.keys()
            self._reported.clear()

    def _authors(self) -> Authors:
        """As of now. A thread may call the result."""
        snapshot = list(self._running.items())

        def authors(path: str) -> Sequence[tuple[str, OtherAuthor | None]]:
            suspects = [
                (run_id, running)
                for run_id, running in snapshot
                if path in running.area and path not in running.protected
            ]
            others: list[OtherAuthor | None] = ["agent" if len(suspects) > 1 else None]
            for _, running in suspects:
                others += map(running.others_paths.get, (path, *parents_of(path)))
            return [(run_id, most_cautious(others)) for run_id, _ in suspects]

        return authors

    def _is_in_use(self, area: Area) -> bool:
        return any(area.overlaps(running.area) for running in self._running.values())

    async def _wait_for_claims(self, area: Area) -> None:
        while ends := [ended for claimed, ended in self._claims if area.overlaps(claimed)]:
            await ends[0].wait()

    @contextlib.contextmanager
    def _claim(self, area: Area) -> Iterator[None]:
        """Other work on these paths waits. Work elsewhere goes on."""
        claim = (area, asyncio.Event())
        self._claims.append(claim)
        try:
            yield
        finally:
            self._claims.remove(claim)
            claim[1].set()
