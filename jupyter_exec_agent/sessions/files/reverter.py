"""Chooses the changes that a restore takes back, and has them undone."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ...checkpoints.choice import CheckpointChooser
from ...checkpoints.wording import short_list
from ...errors import InvalidArgument, NotFound, SessionBusy
from ...file_history.area import name_of
from ...file_history.manager import FileHistory
from ...file_history.net_changes import NetChange, net_changes
from ...file_history.undo import Authority, Result, Undo, with_missing_folders
from ...inkernel.protocol import MAX_LISTED_NAMES
from ...models import ChangeRoot, RevertedFile
from ...outputs.bounds import one_line
from ...record.records import new_run_id
from ...record.run_order import first_seq_since, seq_of
from ...record.store import NEWEST, Store
from ...runs.file_run import FileRunRequest
from ...sandbox.file_access import FileAccess
from ...settings import Paths
from ...workers import HISTORY
from ..restore_options import RestoreOptions
from ..session import Session
from .recorder import FileRunRecorder


@dataclass
class Revert:
    """The files' part of one restore. `results` is filled in as it is carried out."""

    session: Session
    options: RestoreOptions
    first_seq: int
    results: list[RevertedFile] = field(default_factory=list)

    def reply_fields(self) -> dict[str, object]:
        """Those of a `Restore`. What was left comes first, as the list is bounded."""
        in_order = sorted(self.results, key=lambda file: file.outcome == "reverted")
        counts = Counter(file.outcome for file in self.results)
        return {"files": in_order[:MAX_LISTED_NAMES], "file_counts": dict(counts)}


class NotebookReverter(Protocol):
    """Reverts the notebooks that the notebook tools changed, which may be open in Lab."""

    async def revert(
        self,
        session_id: str,
        run_id: str,
        undone_run_ids: Sequence[str],
        changes: Sequence[NetChange],
        authority: Authority,
    ) -> dict[str, Result]:
        """Returns the results of those changes that were its own to revert."""


class FileReverter:
    """Takes back what one session's runs did to files."""

    def __init__(
        self,
        *,
        store: Store,
        files: FileHistory,
        recorder: FileRunRecorder,
        notebooks: NotebookReverter,
        paths: Paths,
        get_access: Callable[[Session], FileAccess],
    ) -> None:
        """`get_access` blocks."""
        self._store = store
        self._files = files
        self._recorder = recorder
        self._notebooks = notebooks
        self._paths = paths
        self._get_access = get_access

    async def plan(self, session: Session, options: RestoreOptions) -> Revert:
        """Raises the refusal, if there is one, before anything has changed."""
        revert = Revert(session, options, self._first_seq(session, options))
        for run in session.runs.values():
            is_later = (seq_of(self._store, session.id, run.id) or 0) >= revert.first_seq
            if run.id == options.only_run or (is_later and not options.only_run):
                raise SessionBusy(f"{run.id} has not ended.", "Wait for it, or cancel it.")
        if options.paths:
            await HISTORY.run(self._changes, revert)
        return revert

    async def revert_in_run(self, revert: Revert, run_id: str) -> None:
        """For a restore of the variables too, whose run is under way."""
        changes = await HISTORY.run(self._changes, revert)
        authority = await HISTORY.run(self._authority, revert)
        session_id, run_ids = revert.session.id, await HISTORY.run(self._run_ids, revert)
        results = await self._notebooks.revert(session_id, run_id, run_ids, changes, authority)
        others = [change for change in changes if change.path not in results]
        paths = await HISTORY.run(with_missing_folders, [change.path for change in others])
        async with self._files.transaction(run_id, session_id, paths) as transaction:
            results |= await HISTORY.run(lambda: Undo(others, transaction, authority).carry_out())
        revert.results = await HISTORY.run(self._named, changes, results)
        self._tell_agent(revert, run_id)

    async def revert_alone(self, revert: Revert) -> str:
        """Returns the id of the run that records it."""
        options = revert.options
        request = FileRunRequest(
            new_run_id(), "revert", self._describe(options), options.user, options.by_person
        )
        async with self._recorder.recording(revert.session, request):
            await self.revert_in_run(revert, request.run_id)
        return request.run_id

    def _first_seq(self, session: Session, options: RestoreOptions) -> int:
        """The runs from this sequence number on are taken back."""
        store = self._store
        if options.checkpoint:
            checkpoint = CheckpointChooser(store, session.id, None).by_name(options.checkpoint)
            if not checkpoint.automatic:  # a file may have been edited between the run and it
                return first_seq_since(store, session.id, checkpoint.created_at)
            return (seq_of(store, session.id, checkpoint.after_run_id) or 0) + 1
        run_id = options.before_run or options.only_run or options.after_run
        if run_id is None and not options.paths:
            raise InvalidArgument(
                "files: say how far to go back.", "Pass before_run, or a checkpoint."
            )
        seq = seq_of(store, session.id, run_id) if run_id else 0
        if seq is None:
            raise NotFound(
                f"Session {session.id} has no run {run_id!r} of its own.",
                "Only the session that changed a file can revert it.",
            )
        return min(seq + 1, NEWEST) if options.after_run else seq

    def _run_ids(self, revert: Revert) -> list[str]:
        if revert.options.only_run:
            return [revert.options.only_run]
        return self._files.tables.runs_with_changes(revert.session.id, revert.first_seq)

    def _changes(self, revert: Revert) -> list[NetChange]:
        options = revert.options
        changes = net_changes(self._files.tables.changes(self._run_ids(revert)))
        if not options.paths:
            return changes
        chosen = {given: self._beneath(given, options.root, changes) for given in options.paths}
        if unknown := [repr(given) for given, found in chosen.items() if not found]:
            raise NotFound(
                f"paths: those runs left no change in {short_list(unknown)}.",
                "Give each path as the run's changes list it.",
            )
        return list({change.path: change for found in chosen.values() for change in found}.values())

    def _beneath(
        self, given: str, root: ChangeRoot | None, changes: Sequence[NetChange]
    ) -> list[NetChange]:
        given = os.path.normpath(given)

        def matches(change: NetChange) -> bool:
            name = name_of(change.path, self._paths)
            path = change.path if os.path.isabs(given) else name.path
            is_beneath = given == "." or f"{path}/".startswith(f"{given}/")
            return is_beneath and root in (None, name.root)

        return list(filter(matches, changes))

    def _authority(self, revert: Revert) -> Authority:
        options = revert.options
        # A person needs no grant, and so can revert after a revocation or the session's end.
        access = None if options.by_person else self._get_access(revert.session)
        return Authority(
            options.by_person,
            bool(options.paths),
            lambda path: not access or access.can_revert(path),
        )

    def _named(
        self, changes: Sequence[NetChange], results: dict[str, Result]
    ) -> list[RevertedFile]:
        return [
            RevertedFile(
                **name_of(change.path, self._paths).model_dump(), **results[change.path]._asdict()
            )
            for change in changes
            if change.kind
        ]

    def _tell_agent(self, revert: Revert, run_id: str) -> None:
        reverted = [file.path for file in revert.results if file.outcome == "reverted"]
        if revert.options.by_person and reverted:
            names = one_line(short_list(reverted), 600)
            revert.session.notices.tell(f"A person reverted these files ({run_id}): {names}.")

    def _describe(self, options: RestoreOptions) -> str:
        what = short_list(list(options.paths)) if options.paths else "files"
        if options.only_run:
            return f"Revert {what} of {self._title(options.only_run)}"
        if options.checkpoint:
            return f"Revert {what} to the checkpoint {options.checkpoint}"
        if options.after_run:
            return f"Revert {what} to after {self._title(options.after_run)}"
        start = self._title(options.before_run) if options.before_run else "this session"
        return f"Revert {what} to before {start}"

    def _title(self, run_id: str) -> str:
        run = self._store.run(run_id)
        if run and run.file_action == "revert":  # their titles would nest without end
            return "an earlier revert"
        return f"“{one_line(run.description or run.first_line, 60)}”" if run else run_id
