"""Gets a kernel that fits a session, and records what that kernel is."""

import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path

from ..errors import ExecAgentError
from ..kernels.config import KernelConfig
from ..kernels.factory import KernelFactory
from ..kernels.kernel import Kernel, KernelPython
from ..kernels.pool import KernelPool
from ..kernels.project import ProjectRequest
from ..outputs.bounds import valid_text
from ..record import environment
from ..record.notebooks import NotebookWriter
from ..record.once_writable import OnceWritablePaths
from ..record.records import SessionRecord
from ..record.store import Store
from ..sandbox.backends import is_confined
from ..sandbox.remedies import Remedies
from ..settings import Paths
from ..workspace.workspace import Workspace
from .granted import GrantSource
from .project import describe_interpreter

KernelSetup = Callable[[str, Kernel], Awaitable[None]]
"""Takes a session's id and each kernel that it gets, before any run is sent there."""


class KernelStarter:
    """Starts one session's kernels: from the pool if a warm one fits, or else from the factory."""

    def __init__(
        self,
        session: SessionRecord,
        env: dict[str, str],
        *,
        kernel_factory: KernelFactory,
        pool: KernelPool,
        set_up_kernel: KernelSetup,
        grants: GrantSource,
        get_remedies: Callable[[], Remedies],
        on_started: Callable[[Kernel], None],
        store: Store,
        notebooks: NotebookWriter,
        workspace: Workspace,
        paths: Paths,
    ) -> None:
        self._session = session
        self._env = env
        self._kernel_factory = kernel_factory
        self._pool = pool
        self._set_up_kernel = set_up_kernel
        self._grants = grants
        self._get_remedies = get_remedies
        self._on_started = on_started
        self._store = store
        self._notebooks = notebooks
        self._workspace = workspace
        self._paths = paths
        self._once_writable = OnceWritablePaths(store, paths.root)
        self._workspace_generation: int | None = None

    async def config(self) -> KernelConfig:
        session = self._session
        cwd = self._workspace.start_folder(session.project).resolve(session.cwd)
        granted = self._grants.paths(session.session_id)
        project = None
        if session.project:
            remedies = self._get_remedies()
            advice = remedies.for_packages(["ipykernel"]) if remedies.session_id else ""
            project = ProjectRequest(self._may_use_environment, self._installations, advice)
        config = await self._kernel_factory.config(
            session.kernel_name, cwd, self._env, granted, project
        )
        if granted.write and config.policy:
            self._once_writable.add(dict(config.policy.granted_inodes).keys() & config.policy.write)
        return config

    async def start(
        self,
        config: KernelConfig,
        restarted_id: str | None,
        on_queued: Callable[[str | None], None],
    ) -> Kernel:
        """With `restarted_id`, attach to the kernel that a person has restarted."""
        if restarted_id:
            kernel = await self._kernel_factory.attach(restarted_id, config)
        elif self._fits_warm_kernel(config):
            kernel = await self._pool.take(config)
        else:
            kernel = await self._kernel_factory.start(config, on_queued)
        try:
            await self._set_up_kernel(self._session.session_id, kernel)
            self._record_config(config)
        except BaseException:
            await kernel.kill()
            raise
        self._workspace_generation = config.workspace_generation
        self._on_started(kernel)
        return kernel

    def lost_workspace(self) -> bool:
        """Whether the last kernel can no longer use the workspace.

        Sandbox rules bind to the directory's inode, so a kernel cannot use a workspace that was
        deleted and recreated.
        """
        is_replaced = self._kernel_factory.workspace_generation() != self._workspace_generation
        return is_replaced and is_confined(self._session.isolation)

    async def record_environment(self, kernel: Kernel) -> None:
        """Store the kernel's interpreter and packages with the session."""
        session = self._session
        with contextlib.suppress(ExecAgentError):
            session.environment = await environment.describe(self._paths, kernel.info, kernel.query)
            if remote_workspace := kernel.capabilities.remote_workspace:
                session.environment["remote_workspace_dir"] = remote_workspace
            self._store.save_session(session)
            self._notebooks.changed(session.session_id)

    def _may_use_environment(self, folder: Path) -> bool:
        """Not one that an agent may have made."""
        paths = self._paths
        if paths.workspace != paths.root and folder.is_relative_to(paths.workspace):
            return False
        return self._session.uses_environment and not self._once_writable.includes(folder)

    def _installations(self, python: KernelPython) -> list[Path]:
        names = self._grants.installations(self._session.session_id, python.environment_id)
        return [self._paths.installations / name for name in names]

    def _fits_warm_kernel(self, config: KernelConfig) -> bool:
        return (
            config.is_local
            and not config.env
            and not self._grants.has_own_paths(self._session.session_id)
            and self._session.cwd == "."
            and not self._session.project
            and self._session.language in ("python", "shell")
        )

    def _record_config(self, config: KernelConfig) -> None:
        """The settings, the kernelspec or the project may have changed since the last kernel."""
        session = self._session
        facts: dict[str, object] = {"isolation": config.isolation, "remote": not config.is_local}
        if setup := config.project:
            folder = setup.environment and setup.environment.folder.relative_to(self._paths.root)
            facts["project_environment"] = folder and valid_text(str(folder))
            facts["interpreter"] = valid_text(describe_interpreter(setup, session))
        if all(getattr(session, name) == value for name, value in facts.items()):
            return
        # Save a copy first, so that the record in memory does not change if the disk refuses.
        self._store.save_session(session.model_copy(update=facts))
        for name, value in facts.items():
            setattr(session, name, value)
        self._notebooks.changed(session.session_id)
