"""Assembles a session from its parts. The list of hooks is here."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from ..changes import ChangeNotifier
from ..checkpoints.checkpointer import Checkpointer
from ..checkpoints.history import History
from ..clock import Clock
from ..kernels.factory import KernelFactory
from ..kernels.pool import KernelPool
from ..record.access import AccessTable
from ..record.notebooks import NotebookWriter
from ..record.records import SessionRecord
from ..record.store import NEWEST, Store
from ..runs.executor import RunExecutor
from ..runs.hooks import RunHook
from ..runs.output.router import OutputRouter
from ..runs.repository import RunRepository
from ..sandbox.confinement import Confinement
from ..settings import ExecAgentSettings, Paths
from ..workspace.workspace import Workspace
from .access_notices import AccessNotices
from .granted import GrantSource
from .hints.session import SessionHints
from .job_notices import JobNotices
from .kernel_slot import KernelSlot
from .kernel_starter import KernelSetup, KernelStarter
from .loop_detector import LoopDetector
from .network_activity import NetworkActivity
from .notices import SessionNotices
from .session import Session
from .stale_modules import StaleModuleNotices

# How far to look back, past the cells that a person ran.
_RECENT_RUNS = 20


@dataclass(frozen=True, kw_only=True)
class SessionFactory:
    """Makes `Session` objects. Each part gets what it needs, and none gets the factory."""

    settings: ExecAgentSettings
    paths: Paths
    workspace: Workspace
    confinement: Confinement
    store: Store
    history: History
    notebooks: NotebookWriter
    repository: RunRepository
    kernel_factory: KernelFactory
    pool: KernelPool
    set_up_kernel: KernelSetup
    grants: GrantSource
    add_host: Callable[[str, str], None]
    """Takes a run's id and a host that its code has reached."""
    changes: ChangeNotifier
    clock: Clock
    log: logging.Logger

    def create(self, record: SessionRecord, env: dict[str, str], *, is_new: bool) -> Session:
        """A session that is not new comes from the store, after a restart of the server."""
        starter = KernelStarter(
            record,
            env,
            kernel_factory=self.kernel_factory,
            pool=self.pool,
            set_up_kernel=self.set_up_kernel,
            grants=self.grants,
            store=self.store,
            notebooks=self.notebooks,
            workspace=self.workspace,
            paths=self.paths,
        )
        slot = KernelSlot(record, starter, self.log, is_new=is_new)
        router = OutputRouter(record.session_id, self.repository, self.log)
        notices = SessionNotices(record, env, slot, router)
        checkpointer = Checkpointer(
            record,
            lambda: slot.ready_kernel,
            history=self.history,
            settings=self.settings,
            changes=self.changes,
            clock=self.clock,
            log=self.log,
        )
        network = NetworkActivity(lambda: self.grants.host_rules(record.session_id), self.add_host)
        access = AccessTable(self.store)
        hooks: list[RunHook] = [
            network,
            notices,
            AccessNotices(record.session_id, access),
            checkpointer,
            JobNotices(self.repository.get, None if is_new else self._last_job_id(record)),
            StaleModuleNotices(),
            SessionHints(
                record, self.settings, self.paths, self.confinement, network, access, self.log
            ),
            LoopDetector(),
        ]
        executor = RunExecutor(
            settings=self.settings,
            workspace=self.workspace,
            repository=self.repository,
            router=router,
            hooks=hooks,
            clean=record.clean,
            clock=self.clock,
            log=self.log,
        )
        return Session(
            record,
            env,
            slot=slot,
            checkpointer=checkpointer,
            notices=notices,
            network=network,
            grants=self.grants,
            executor=executor,
            router=router,
            settings=self.settings,
            changes=self.changes,
            clock=self.clock,
            log=self.log,
        )

    def _last_job_id(self, session: SessionRecord) -> str | None:
        """Of the agent's last run, if that is a job. A later run would have told of its end."""
        recent = self.store.runs(NEWEST, _RECENT_RUNS, session_id=session.session_id)
        last = next((run for _, run in recent if run.actor == "agent"), None)
        return last.run_id if last and last.background else None
