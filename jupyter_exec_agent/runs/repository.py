"""Stores run records, and holds on to those that the disk refused."""

import functools
import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

from ..errors import StorageUnavailable
from ..models import Notice, ToolCall, ToolUse
from ..record.records import RunRecord
from ..settings import ExecAgentSettings
from ..workspace.workspace import Workspace
from .output.collector import OutputCollector
from .output.links import RunIndex, latest_runs_with_attachments

# A record counts the calls of this many tools by name, and those of the rest together.
_MAX_TOOL_NAMES = 100
_MAX_HOSTS = 100
_OTHERS = "(others)"


class RunStore(RunIndex, Protocol):
    """The part of `Store` that runs use. A replay has one in memory."""

    def add_run(self, record: RunRecord, code: str) -> None: ...

    def save_run(self, record: RunRecord) -> None: ...

    def run(self, run_id: str) -> RunRecord | None: ...

    def mark_changing(self, run_id: str) -> None: ...

    def files_of(self, session_id: str, run_id: str) -> Path: ...


class RunRepository:
    """Saves every change to a run's record, apart from those of crash recovery."""

    def __init__(
        self,
        store: RunStore,
        settings: ExecAgentSettings,
        workspace: Workspace,
        on_saved: Callable[[RunRecord, bool], None],
        log: logging.Logger,
    ) -> None:
        """`on_saved` takes each record that was stored, and whether its status changed."""
        self._store = store
        self._settings = settings
        self._workspace = workspace
        self._on_saved = on_saved
        self._log = log
        self._unsaved: dict[str, RunRecord] = {}

    def get(self, run_id: str) -> RunRecord | None:
        return self._unsaved.get(run_id) or self._store.run(run_id)

    def latest(self, stored: RunRecord) -> RunRecord:
        """The same record, or a newer version that could not be saved."""
        return self._unsaved.get(stored.run_id, stored)

    def collector_for(self, record: RunRecord) -> OutputCollector:
        """A collector that continues from the output in this record."""
        folder = self._store.files_of(record.session_id, record.run_id)
        runs = functools.partial(latest_runs_with_attachments, self._store, record.session_id)
        return OutputCollector(record, folder, self._settings, self._workspace, runs)

    def add(self, record: RunRecord, code: str) -> None:
        """Raises `StorageUnavailable` if the disk refuses it."""
        self._store.add_run(record, code)
        self._on_saved(record, True)

    def save(self, record: RunRecord, *, status_changed: bool = False) -> bool:
        """Returns False if the disk refuses it. `retry_unsaved` then tries again."""
        try:
            self._store.save_run(record)
        except StorageUnavailable as error:
            self._unsaved.setdefault(record.run_id, record)
            if status_changed:
                self._log.error("Run %s could not be saved: %s", record.run_id, error.message)
            return False
        self._unsaved.pop(record.run_id, None)
        self._on_saved(record, status_changed)
        return True

    def retry_unsaved(self) -> None:
        for record in list(self._unsaved.values()):
            if self.save(record):
                self._on_saved(record, True)

    def mark_changing(self, run_id: str) -> None:
        """Until the next `save`, the run's files may be ahead of its stored record."""
        self._store.mark_changing(run_id)

    def promote_to_job(self, record: RunRecord) -> None:
        record.background = True
        record.auto_promoted = True
        record.is_unfetched = True
        self.save(record, status_changed=True)

    def mark_fetched(self, record: RunRecord) -> None:
        if record.is_finished and record.is_unfetched:
            record.is_unfetched = False
            self.save(record)

    def add_host(self, record: RunRecord, host: str) -> None:
        if host not in record.hosts and record.hosts[-1:] != [_OTHERS]:
            record.hosts = [*record.hosts, host if len(record.hosts) < _MAX_HOSTS else _OTHERS]
            self.save(record)

    def count_tool_call(self, record: RunRecord, call: ToolCall) -> None:
        uses = {use.name: use for use in record.tools}
        name = call.name if call.name in uses or len(uses) < _MAX_TOOL_NAMES else _OTHERS
        use = uses.setdefault(name, ToolUse(name=name))
        use.calls += 1
        if call.outcome != "ok":
            use.failures += 1
        use.duration_ms += call.duration_ms
        use.sent_bytes += call.sent_bytes
        use.received_bytes += call.received_bytes
        record.tools = list(uses.values())
        self.save(record)


def copy_output(collector: OutputCollector, record: RunRecord) -> RunRecord:
    """Bring a record up to date with what its collector has found, and return it."""
    found = collector.snapshot()
    record.outputs = found.outputs
    record.logs = found.logs
    record.last_line = found.last_line
    record.progress = found.progress
    record.files = found.files
    record.summaries = found.summaries
    record.checksums = found.checksums
    add_notices(record, found.new_notices)
    return record


def add_notices(record: RunRecord, notices: Iterable[Notice]) -> None:
    """Each replaces any earlier notice with the same code."""
    for notice in notices:
        record.notify(notice.code, notice.message)
