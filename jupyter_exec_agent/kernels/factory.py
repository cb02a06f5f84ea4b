"""Turns a kernel's name into a kernel that is ready for a session's code."""

import asyncio
import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from jupyter_client.kernelspec import KernelSpec, NoSuchKernel
from pydantic import ValidationError

from ..errors import ExecAgentError, IsolationUnavailable, KernelUnavailable
from ..inkernel.protocol import CheckpointFolders, InstallOptions
from ..models import Isolation
from ..sandbox.command import KernelCommand
from ..sandbox.confinement import Confinement
from ..sandbox.policy import NO_PATHS, GrantedPaths, Policy
from ..sandbox.project_environment import find_environment
from ..settings import ExecAgentSettings, Paths
from ..workspace.layout import CHART_SCRIPT_DIR, SUPPORT
from ..workspace.own_folders import create_own_folder
from . import bootstrap, start_checks
from .config import KernelConfig
from .kernel import Kernel, KernelPython
from .local import LocalKernel
from .project import ProjectRequest, ProjectSetup, for_project, plan_project
from .spawner import KernelSpawner, OnQueued
from .specs import KernelSpecs
from .template import KernelTemplate
from .workspace_tracker import WorkspaceTracker

_READY_TIMEOUT_SECS = 120


class _Sandboxing(NamedTuple):
    """How a kernel would be confined. A remote one has no command and no policy."""

    isolation: Isolation
    command: KernelCommand | None = None
    policy: Policy | None = None
    project: ProjectSetup | None = None


class KernelFactory:
    """The source of every kernel: `config` describes one, and `start` makes it."""

    def __init__(
        self,
        kernels: Any,
        settings: ExecAgentSettings,
        paths: Paths,
        confinement: Confinement,
        template: KernelTemplate | None = None,
    ) -> None:
        """`kernels` is the server's `MappingKernelManager`."""
        self._template = template
        self.confinement = confinement
        self.specs = KernelSpecs(kernels, settings)
        self._kernels = kernels
        self._settings = settings
        self._paths = paths
        self._spawner = KernelSpawner(kernels, paths, confinement, template)
        self._workspace_tracker = WorkspaceTracker(paths)

    async def config(
        self,
        kernel_name: str,
        cwd: Path,
        env: dict[str, str],
        granted: GrantedPaths = NO_PATHS,
        project: ProjectRequest | None = None,
    ) -> KernelConfig:
        """Describe a kernel under the current settings and kernelspec. Raises if none can start."""
        generation = self.workspace_generation()
        isolation, command, policy, setup = await asyncio.to_thread(
            self._sandboxing, kernel_name, cwd, granted, project
        )
        return KernelConfig(
            kernel_name, cwd, policy, isolation, env, generation, command, granted, setup
        )

    async def isolation(self, kernel_name: str, cwd: Path) -> tuple[Isolation, bool]:
        """What `config` would give as `isolation` and `is_local`. It skips the slow part."""
        self.workspace_generation()
        found = await asyncio.to_thread(self._sandboxing, kernel_name, cwd, None)
        return found.isolation, found.command is not None

    async def start(self, config: KernelConfig, on_queued: OnQueued = lambda _: None) -> Kernel:
        """Start a kernel, and wait until it is ready."""
        kernel_id = await self._spawner.spawn(config, on_queued)
        return await self.attach(kernel_id, config)

    async def attach(self, kernel_id: str, config: KernelConfig) -> Kernel:
        """Make ready a kernel that has just been started or restarted. A failure kills it."""
        kernel = self._spawner.connect(kernel_id)
        try:
            async with asyncio.timeout(_READY_TIMEOUT_SECS):
                await self._make_ready(kernel, config)
        except TimeoutError:
            await kernel.kill()
            raise KernelUnavailable(
                f"The kernel did not answer within {_READY_TIMEOUT_SECS} s. "
                f"{kernel.connection_problem}",
                "Check that it starts in a notebook.",
            ) from None
        except BaseException:
            await kernel.kill()
            raise
        return kernel

    async def next_isolation(self, kernel_name: str) -> Isolation | None:
        """What a kernel would get if it started now. None if none could start."""
        with contextlib.suppress(ExecAgentError, OSError, ValueError):
            workspace = self._paths.workspace
            found = await asyncio.to_thread(self._sandboxing, kernel_name, workspace, None)
            return found.isolation
        return None

    def workspace_generation(self) -> int:
        """A number that changes when the workspace is replaced. Creates a missing workspace."""
        return self._workspace_tracker.generation()

    def close_template(self) -> None:
        """Free its memory. The next kernel that can be a fork starts another."""
        if self._template:
            self._template.close()

    def shut_down_orphans(self) -> None:
        """Shut down the kernels that an earlier server left on the gateway.

        Call this before any kernel is started. It does not wait, as the gateway may be down.
        """
        self._spawner.shut_down_orphans()

    def remove_runtime_files(self) -> None:
        """Remove our kernels' files, or those that an earlier server left when it crashed."""
        self._spawner.remove_runtime_files()

    def _sandboxing(
        self,
        kernel_name: str,
        cwd: Path,
        granted: GrantedPaths | None,
        project: ProjectRequest | None = None,
    ) -> _Sandboxing:
        """It blocks. Without `granted`, it builds no policy."""
        create_own_folder(self._paths.notebooks)  # the policy names this folder
        spec = self._kernel_spec(kernel_name)
        if remote_isolation := self.specs.remote_isolation(spec.to_dict()):
            if self._settings.isolation not in ("auto", "none"):
                raise IsolationUnavailable(
                    f"The kernel {kernel_name!r} is {remote_isolation.description}.",
                    "Choose another kernel, or ask the owner to set isolation to auto.",
                )
            return _Sandboxing(remote_isolation)
        setup = None
        if project:
            if not cwd.is_dir():
                raise KernelUnavailable(f"There is no folder {cwd}.", "Open a new session.")
            setup = plan_project(find_environment(self._paths.root, project.may_use), project)
            spec = setup.kernel_spec() or spec
        if not spec.argv:
            raise KernelUnavailable(
                f"The kernelspec {kernel_name!r} has no argv.", "Choose another kernel_name."
            )
        self.confinement.check()
        command = self.confinement.command(spec, cwd)
        if setup:
            command = for_project(command, setup, self._paths)
        policy = None if granted is None else self.confinement.policy(command, granted)
        return _Sandboxing(self.confinement.isolation_of(command), command, policy, setup)

    def _kernel_spec(self, kernel_name: str) -> KernelSpec:
        if self.specs.on_gateway:  # every kernel there is remote, whatever its spec says
            return KernelSpec()
        try:
            spec: KernelSpec = self._kernels.kernel_spec_manager.get_kernel_spec(kernel_name)
        except NoSuchKernel:
            raise KernelUnavailable(
                f"The kernel {kernel_name!r} is not installed.", "Open a new session."
            ) from None
        return spec

    async def _make_ready(self, kernel: Kernel, config: KernelConfig) -> None:
        if config.is_local:
            local_kernel = start_checks.require_confined(kernel)
            await start_checks.wait_for_local(local_kernel, config.kernel_name)
            await self._instrument(kernel, config)
            if kernel.capabilities.instrumented:
                known = config.project.python if config.project else None
                kernel.python = known or await _describe_python(kernel)
            # Last, because from here on the kernel can import the workspace's modules.
            await local_kernel.enter_session()
        else:
            await kernel.wait_for_ready()
            await self._instrument(kernel, config)
            if kernel.capabilities.instrumented:
                await self._enter_remote_workspace(kernel, config)

    async def _instrument(self, kernel: Kernel, config: KernelConfig) -> None:
        """Install our `inkernel` code in an IPython kernel. Any other kernel works without it."""
        if kernel.info.get("implementation") != "ipython":
            return
        options = InstallOptions(
            crash_log=None,
            bytes_per_second=0,
            max_display_bytes=self._settings.artifact_max_file_bytes,
            packages=None,
            chart_scripts=None,
            env=config.env,
            checkpoints=None,
            library=None,
        )
        if config.is_local:
            options["checkpoints"] = CheckpointFolders(
                workspace=str(self._paths.workspace),
                private=str(kernel.private_folder),
                lent=str(kernel.lent_folder),
            )
            options["crash_log"] = str(kernel.private_folder)
            options["library"] = f"{kernel.private_folder}/lib"
            if not (config.project and config.project.environment):  # its own `python` comes first
                options["packages"] = str(self._paths.workspace / SUPPORT / "packages")
            options["chart_scripts"] = str(self._paths.workspace / CHART_SCRIPT_DIR)
        if self.specs.on_gateway:
            options["bytes_per_second"] = self._settings.gateway_bytes_per_second
        is_fork = isinstance(kernel, LocalKernel) and kernel.provisioner.is_fork
        code = bootstrap.install_code(options, is_loaded=is_fork)
        reply = (await kernel.run_silently(code)).content
        if reply.get("status") != "ok":
            raise KernelUnavailable(
                f"The kernel could not be set up: {reply.get('ename')}: {reply.get('evalue')}",
                "It needs Python 3.9 or later, and ipykernel 6.9 or later.",
            )
        kernel.capabilities = replace(
            kernel.capabilities, instrumented=True, checkpoints=config.is_local
        )

    async def _enter_remote_workspace(self, kernel: Kernel, config: KernelConfig) -> None:
        cwd = config.cwd.relative_to(self._paths.workspace).as_posix()
        try:
            answer = await kernel.query("enter_workspace", cwd=cwd)
        except OSError as error:
            raise KernelUnavailable(
                f"The kernel has no folder to work in: {error}", "Choose another cwd."
            ) from None
        kernel.capabilities = replace(kernel.capabilities, remote_workspace=answer["workspace"])


async def _describe_python(kernel: Kernel) -> KernelPython | None:
    with contextlib.suppress(OSError, ValidationError):
        return KernelPython.model_validate(await kernel.query("python"))
    return None
