"""Replaces a session's kernel, as no sandbox can open or close a folder to a live process."""

import asyncio
from dataclasses import dataclass

from ..checkpoints.checkpointer import why_unsupported
from ..checkpoints.history import History
from ..checkpoints.wording import short_list
from ..errors import ExecAgentError, SessionBusy
from ..kernels.kernel import Kernel
from ..models import Restore
from ..record.checkpoints import CheckpointRecord
from ..sandbox.confinement import Confinement
from ..sandbox.policy import GrantedPaths
from ..sessions.restorer import Restorer
from ..sessions.session import Session
from .grants import Grants

_MAX_SAVES = 3


@dataclass(frozen=True)
class Replacement:
    """The result of replacing a kernel. With neither field, there was nothing to carry over."""

    restore: Restore | None = None
    problem: str | None = None


class KernelReplacer:
    """Gives a session a kernel with its present paths, and a checkpoint carries the variables."""

    def __init__(
        self, grants: Grants, restorer: Restorer, history: History, confinement: Confinement
    ) -> None:
        self._confinement = confinement
        self._grants = grants
        self._restorer = restorer
        self._history = history

    def warning(self, session: Session) -> str | None:
        """What a replacement would lose, for the person to read before they decide."""
        if session.record.clean:
            return None
        start = "The session gets a new kernel, once any running code has ended."
        if why_unsupported(session.record):
            return f"{start} Its variables are lost."
        text = (
            f"{start} Its variables are saved and brought back, but open connections, threads "
            "and child processes are lost."
        )
        checkpointer = session.checkpointer
        for _, checkpoint in self._history.table.page(session.id):
            is_of_kernel = checkpoint.first_run_id == checkpointer.first_run_id
            # What a restore into a new kernel lacked is gone already.
            is_restored = (
                checkpointer.has_restored and checkpoint.after_run_id == checkpoint.first_run_id
            )
            names = [variable.name for variable in checkpoint.missing]
            if names and is_of_kernel and not is_restored:
                text += f" So are these, which cannot be saved: {short_list(names)}."
        granted = self._grants.of_session(session.id, "package")
        if changed := sorted({name for grant in granted for name in grant.replaced}):
            text += f" Objects from an earlier version of {short_list(changed)} are lost too."
        return text

    def holds_revoked_paths(self, session: Session) -> bool:
        kernel = session.slot.ready_kernel
        return bool(kernel and not self._grants.paths(session.id).includes(kernel.granted_paths))

    async def replace(
        self, session: Session, cause: str, user: str | None, *, only_to_narrow: bool
    ) -> Replacement:
        """Waits for the running code to end. Queued runs wait for the new kernel.

        `cause` is in words that can follow "because".
        """
        async with session.paused():
            kernel = session.slot.ready_kernel
            if kernel is None or await self._is_up_to_date(kernel, self._grants.paths(session.id)):
                return Replacement()
            if only_to_narrow and not self.holds_revoked_paths(session):
                return Replacement()
            replacement = await self._replace(session, cause, user)
            if session.slot.kernel is not kernel:
                await asyncio.wait([kernel.exited])
            return replacement

    async def _is_up_to_date(self, kernel: Kernel, granted: GrantedPaths) -> bool:
        if kernel.granted_paths != granted:
            return False
        changed = await asyncio.to_thread(
            self._confinement.changed_paths, granted, kernel.granted_inodes
        )
        return not changed

    async def _replace(self, session: Session, cause: str, user: str | None) -> Replacement:
        if session.used_kernel is None or session.record.clean:
            session.replace_unused_kernel()
            return Replacement()
        if why_unsupported(session.record):
            session.stop_kernel(cause)
            return Replacement(problem="The kernel was stopped, and its variables are gone.")
        kernel = session.slot.ready_kernel
        try:
            checkpoint = await self._save(session)
            return Replacement(await self._restorer.move(session, checkpoint, cause, user))
        except ExecAgentError as error:
            if session.slot.ready_kernel is kernel and not self.holds_revoked_paths(session):
                return Replacement(
                    problem="The kernel was kept and lacks the new paths, because its variables "
                    f"could not be saved. {error.message} Delete large ones and ask again."
                )
            if session.slot.ready_kernel is kernel:
                session.stop_kernel(cause)
            return Replacement(problem=f"The variables did not come over. {error.message}")

    async def _save(self, session: Session) -> CheckpointRecord:
        """A person's console cannot be paused, and its cell makes a save out of date."""
        for _ in range(_MAX_SAVES):
            await session.wait_until_nothing_runs()
            try:
                checkpoint = await session.checkpointer.save_for_new_kernel()
            except SessionBusy:
                continue
            if not session.running and checkpoint.after_run_id == session.checkpointer.state:
                return checkpoint
        raise SessionBusy("Its kernel kept running a person's code, or has exited.", "")
