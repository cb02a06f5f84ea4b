"""Restores checkpoints and forks sessions. Each is a run, so it is queued, limited and recorded."""

import contextlib
import dataclasses
import functools
from collections.abc import Awaitable, Callable

from ..checkpoints.checkpointer import check_supported, new_checkpoint_id, why_unsupported
from ..checkpoints.choice import CheckpointChooser
from ..checkpoints.history import History, Lease
from ..checkpoints.wording import describe_unsaved_runs
from ..errors import CheckpointUnusable, ExecAgentError, InvalidArgument, NotFound, SessionBusy
from ..inkernel.protocol import MAX_LISTED_NAMES, RestoreSetup, StoredPart
from ..models import Notice, Restore
from ..models.base import now
from ..outputs.bounds import one_line
from ..record.checkpoints import CheckpointRecord, blobs_of
from ..record.inheritance import inherit_runs
from ..record.records import RestoreRecord, RunRecord
from ..record.run_order import has_only_shell_runs, last_kernel_run, seq_of
from ..record.store import Store
from ..runs.request import RestoreRequest, RunRequest
from ..workers import HISTORY, ShieldedTasks
from .files.reverter import FileReverter, Revert
from .manager import SessionManager
from .options import SessionOptions
from .restore_options import RestoreOptions
from .session import Session


class Restorer:
    """Brings a saved state into its own session, with or without files, or into a new one."""

    def __init__(
        self, sessions: SessionManager, store: Store, history: History, reverter: FileReverter
    ) -> None:
        self._reverter = reverter
        self._sessions = sessions
        self._store = store
        self._history = history
        self._tasks = ShieldedTasks()

    async def stop(self) -> None:
        """Call this once the sessions have stopped, which ends every restore."""
        await self._tasks.wait()

    def restorable(self, session_id: str) -> CheckpointRecord | None:
        """The last state of a lost kernel, unless the present one has been restored."""
        live = self._sessions.live.get(session_id)
        if live and live.checkpointer.has_restored:
            return None
        first_run_id = live.checkpointer.first_run_id if live else None
        return self._history.table.last_of_lost_kernel(session_id, first_run_id)

    def runs_after(self, checkpoint: CheckpointRecord) -> list[str]:
        """The runs of its kernel that came too late for it."""
        return self._store.lineage(checkpoint.session_id).runs_after(checkpoint.after_run_id)

    async def restore(self, session: Session, options: RestoreOptions) -> Restore:
        is_for_files_alone = options.files and self._is_for_files_alone(session, options)
        if not (is_for_files_alone and options.by_person):  # a review can follow the session's end
            session.check_open(f'Fork it: execution_session_create(fork_of="{session.id}").')
        revert = await self._reverter.plan(session, options) if options.files else None
        if revert and is_for_files_alone:
            return await self._tasks.run(self._restore_files(revert))
        check_supported(session.record)
        try:
            checkpoint = self._chosen(session, options)
        except NotFound as error:
            if revert is None:
                raise
            # Shell code changes no Python variable, so none is lost by leaving them as they are.
            if has_only_shell_runs(self._store, session.id, revert.first_seq):
                return await self._tasks.run(self._restore_files(revert))
            hint = "Nothing has changed. To revert only the files, pass variables=false."
            raise NotFound(error.message, hint, error.details) from None
        return await self._tasks.run(self._restore(session, checkpoint, options, revert))

    async def fork(
        self, parent: Session, new: SessionOptions, options: RestoreOptions
    ) -> tuple[Session, Restore]:
        """If it fails, nothing of the new session is left."""
        check_supported(parent.record)
        return await self._tasks.run(self._fork(parent, _inherited(parent, new), options))

    async def add(
        self,
        session: Session,
        notebook: str,
        manifest: int,
        parts: list[StoredPart],
        options: RestoreOptions,
    ) -> Restore:
        """Add copies from a notebook's kernel to its variables. The caller holds the blobs."""
        restore = RestoreRequest(
            RestoreRecord(checkpoint_id=None, after_run_id=None, from_notebook=notebook),
            RestoreSetup(manifest=manifest, parts=parts, partial=options.partial),
            by_person=options.by_person,
        )
        what = one_line(f"from the kernel of {notebook}", 280)
        code = f"# No code ran here. Variables were copied {what}."
        request = RunRequest(
            code, "python", f"Copy of variables {what}", options.user, restore=restore
        )
        return self._reply(*await self._tasks.run(self._run(session, request)))

    async def move(
        self, session: Session, checkpoint: CheckpointRecord, cause: str, user: str | None
    ) -> Restore:
        """Stop a paused session's kernel, and restore its last checkpoint in a new one."""
        options = RestoreOptions(partial=True, by_person=True, user=user, new_kernel_cause=cause)
        return await self._tasks.run(self._move(session, checkpoint, options))

    async def _move(
        self, session: Session, checkpoint: CheckpointRecord, options: RestoreOptions
    ) -> Restore:
        async with self._history.lease() as lease:
            parts = await HISTORY.run(self._hold, checkpoint, lease)
            session.stop_kernel(options.new_kernel_cause or "")
            restore = await self._load(session, checkpoint, parts, options)
        if not session.checkpointer.is_automatic:  # it was only for this move
            await HISTORY.run(self._history.remove, checkpoint.checkpoint_id)
        return restore

    def _is_for_files_alone(self, session: Session, options: RestoreOptions) -> bool:
        if not options.variables or options.only_run or options.paths:
            return True
        if why_unsupported(session.record):
            return True
        # If no code has run since a file tool's change, the variables are as they were before it.
        seq = seq_of(self._store, session.id, options.before_run)
        last = last_kernel_run(self._store, session.id)
        return seq is not None and (seq_of(self._store, session.id, last) or 0) < seq

    async def _restore_files(self, revert: Revert) -> Restore:
        run_id = await self._reverter.revert_alone(revert)
        return Restore(
            checkpoint_id=None,
            run_id=run_id,
            after_run_id=None,
            restored=[],
            restored_count=0,
            missing=[],
            undone=[],
            undone_count=0,
            can_undo=True,
            has_variables=False,
        ).model_copy(update=revert.reply_fields())

    def _chosen(self, session: Session, options: RestoreOptions) -> CheckpointRecord | None:
        checkpointer = session.checkpointer
        chooser = CheckpointChooser(self._store, session.id, checkpointer.why_not_automatic)
        if options.checkpoint:
            return chooser.by_name(options.checkpoint)
        if options.before_run:
            return chooser.before_run(options.before_run)
        if options.after_run:
            return chooser.after_run(options.after_run)
        return chooser.of_lost_kernel(checkpointer.first_run_id)

    async def _restore(
        self,
        session: Session,
        checkpoint: CheckpointRecord | None,
        options: RestoreOptions,
        revert: Revert | None,
    ) -> Restore:
        async with self._history.lease() as lease:
            parts = await HISTORY.run(self._hold, checkpoint, lease)
            restore = await self._load(session, checkpoint, parts, options, revert=revert)
        return restore.model_copy(update=revert.reply_fields()) if revert else restore

    async def _fork(
        self, parent: Session, new: SessionOptions, options: RestoreOptions
    ) -> tuple[Session, Restore]:
        is_of_lost_kernel = not options.names_a_state and not _is_live(parent)
        async with self._history.lease() as lease:
            checkpoint, parts = await self._fork_point(parent, options, lease)
            state = checkpoint.after_run_id if checkpoint else None
            fork = await self._sessions.create(dataclasses.replace(new, forked_after_run_id=state))
            try:
                check_supported(fork.record)
                await HISTORY.run(inherit_runs, self._store, parent.id, state, fork.id)
                restore = await self._load(fork, checkpoint, parts, options, parent)
            except Exception:
                await self._sessions.close(fork.id)
                await self._sessions.delete(fork.id)
                raise
        if checkpoint and is_of_lost_kernel and (later := self.runs_after(checkpoint)):
            message = f"The fork has its parent's last saved state. {describe_unsaved_runs(later)}"
            restore.notices.append(Notice(code="not_restored", message=message))
        if options.by_person:
            after = f", as it was after {state}," if state else ""
            parent.notices.tell(f"A person forked this session{after} into {fork.id}.")
        return fork, restore

    async def _fork_point(
        self, parent: Session, options: RestoreOptions, lease: Lease
    ) -> tuple[CheckpointRecord | None, list[StoredPart]]:
        checkpointer = parent.checkpointer
        is_present = not options.names_a_state
        if options.after_run and options.after_run == checkpointer.state:
            is_present = not parent.runs
        if is_present and parent.active_run:
            newest = self._history.table.page(parent.id)
            other = f', or pass checkpoint="{newest[0][1].checkpoint_id}"' if newest else ""
            raise SessionBusy(
                f"{parent.active_run.id} is changing the variables of {parent.id}.",
                f"Fork it when that run has ended{other}.",
            )
        if not is_present or not _is_live(parent):
            checkpoint = self._chosen(parent, options)
            return checkpoint, await HISTORY.run(self._hold, checkpoint, lease)
        if checkpointer.state is None:
            return None, []
        checkpoint = await checkpointer.save_present_state()
        parts = await HISTORY.run(self._hold, checkpoint, lease)
        if checkpoint.automatic and not checkpointer.is_automatic:  # it was only for this fork
            await HISTORY.run(self._history.remove, checkpoint.checkpoint_id)
        return checkpoint, parts

    def _hold(self, checkpoint: CheckpointRecord | None, lease: Lease) -> list[StoredPart]:
        """Its parts, once their blobs are checked. It blocks."""
        if checkpoint is None:
            return []
        parts = self._history.table.parts(checkpoint.checkpoint_id)
        damaged = [blob for blob in sorted(blobs_of(parts or [])) if not lease.hold(blob)]
        if parts is None or (damaged and not self._history.table.parts(checkpoint.checkpoint_id)):
            raise NotFound(f"Checkpoint {checkpoint.title} has just been removed.", "Try another.")
        if damaged:
            raise CheckpointUnusable(
                f"Checkpoint {checkpoint.title} is damaged: its file blobs/{damaged[0]} in "
                "state_dir is missing or has changed. Nothing was restored.",
                "Restore another checkpoint, or run the code again.",
            )
        return parts

    async def _load(
        self,
        session: Session,
        checkpoint: CheckpointRecord | None,
        parts: list[StoredPart],
        options: RestoreOptions,
        parent: Session | None = None,
        revert: Revert | None = None,
    ) -> Restore:
        revert_files = functools.partial(self._reverter.revert_in_run, revert) if revert else None
        request = _request(checkpoint, parts, options, parent, revert_files)
        record, restore = await self._run(session, request)
        if checkpoint and restore.is_exact and session.checkpointer.is_automatic:
            await self._save_as_restored(session, checkpoint, parts, record.run_id)
        return self._reply(record, restore)

    async def _run(self, session: Session, request: RunRequest) -> tuple[RunRecord, RestoreRecord]:
        _, run = await self._sessions.submit(session, request)
        assert run is not None
        await run.done.wait()
        record = run.record
        if not (record.restore and record.restore.is_done):
            raise _failure(record)
        return record, record.restore

    async def _save_as_restored(
        self, session: Session, checkpoint: CheckpointRecord, parts: list[StoredPart], run_id: str
    ) -> None:
        """The state after a restore is saved already, so it needs only a row of its own."""
        changes = {
            "checkpoint_id": new_checkpoint_id(),
            "session_id": session.id,
            "name": None,
            "automatic": True,
            "after_run_id": run_id,
            "first_run_id": session.checkpointer.first_run_id,
            "created_at": now(),
        }
        with contextlib.suppress(ExecAgentError):  # the restore has succeeded all the same
            await HISTORY.run(self._history.add, checkpoint.model_copy(update=changes), parts)

    def _reply(self, run: RunRecord, restore: RestoreRecord) -> Restore:
        undone = self._store.undone_by(run.session_id, run.run_id)
        lineage = self._store.lineage(run.session_id)
        before = lineage.state_before(run.run_id) if run.run_id in lineage else run.run_id
        return Restore(
            checkpoint_id=restore.checkpoint_id,
            run_id=run.run_id,
            after_run_id=restore.after_run_id,
            restored=restore.names,
            restored_count=restore.count,
            missing=restore.missing,
            from_notebook=restore.from_notebook,
            undone=undone[:MAX_LISTED_NAMES],
            undone_count=len(undone),
            can_undo=not before or bool(self._history.table.after_run(run.session_id, before)),
            notices=[notice for notice in run.notices if notice.code != "not_restored"],
        )


def _is_live(session: Session) -> bool:
    """Whether it has a kernel whose present state could be saved."""
    return session.slot.ready_kernel is not None and not session.record.closed


def _inherited(parent: Session, new: SessionOptions) -> SessionOptions:
    """A fork has its parent's kernelspec and variables, unless the caller gives others."""
    if new.cwd:
        raise InvalidArgument("cwd: a fork starts in its parent's folder.", "Leave it out.")
    if new.project and not parent.record.project:
        raise InvalidArgument("project: a fork works where its parent does.", "Leave it out.")
    has_own_kernel = bool(new.kernel_name or new.provider)
    return dataclasses.replace(
        new,
        language=new.language or parent.record.language,
        kernel_name=new.kernel_name if has_own_kernel else parent.record.kernel_name,
        cwd=parent.record.cwd,
        project=parent.record.project,
        uses_environment=parent.record.uses_environment and not has_own_kernel,
        env={**parent.env, **new.env},
        lost_env_names=parent.record.env_names,
        fork_of=parent.id,
    )


def _request(
    checkpoint: CheckpointRecord | None,
    parts: list[StoredPart],
    options: RestoreOptions,
    parent: Session | None,
    revert_files: Callable[[str], Awaitable[None]] | None,
) -> RunRequest:
    state = checkpoint.after_run_id if checkpoint else None
    when = f"as they were after {state}" if state else "as in a new kernel"
    if checkpoint and checkpoint.name:
        when += f" (checkpoint {checkpoint.title})"
    if parent:
        description = f"Fork of {parent.record.name or parent.id}"
    elif options.new_kernel_cause:
        description = f"New kernel, because {options.new_kernel_cause}"
    elif checkpoint and checkpoint.name and options.checkpoint:
        description = f"Restore of {checkpoint.title}"
    elif options.names_a_state:
        description = "Restore of earlier variables"
    else:
        description = "Restore of lost variables"
    restore = RestoreRequest(
        RestoreRecord(
            checkpoint_id=checkpoint.checkpoint_id if checkpoint else None,
            after_run_id=state,
            fork_of=parent.id if parent else None,
            for_access=options.new_kernel_cause is not None,
        ),
        RestoreSetup(
            manifest=checkpoint.manifest if checkpoint else None,
            parts=parts,
            partial=options.partial,
        ),
        by_person=options.by_person,
        revert_files=revert_files,
    )
    if revert_files:
        description += " and files"
    code = f"# No code ran here. The variables were made {one_line(when, 400)}."
    return RunRequest(code, "python", one_line(description, 300), options.user, restore=restore)


def _failure(run: RunRecord) -> ExecAgentError:
    cause = f"{run.error.type}: {run.error.message}" if run.error else "The kernel gave no report."
    if run.error and run.error.type in ("CheckpointUnusable", "PackagesChanged"):
        cause = run.error.message
    outcome = "" if run.state_lost else " Nothing has changed."
    if run.restore and run.restore.from_notebook:
        return CheckpointUnusable(
            f"The variables were not copied. {cause}{outcome}",
            "Use a session with the notebook's own kernel_name, or with project=true. Or ask for "
            "those versions, or pass partial=true for the other variables.",
        )
    message = f"The checkpoint was not restored. {cause}{outcome}"
    if run.error and run.error.type == "PackagesChanged":
        hint = "Install those versions, or pass partial=true to restore the other variables."
        if run.restore and run.restore.fork_of:
            hint += " A fork has a granted package only if that was granted for the project."
        return CheckpointUnusable(message, hint, {"allows_partial": True})
    return CheckpointUnusable(message, "Restore another checkpoint, or run the code again.")
