"""Starts kernels through the server's manager, so that they show in Lab and obey its limits."""

import asyncio
import contextlib
import contextvars
import json
import os
import secrets
import tempfile
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpec, NoSuchKernel

from ..errors import ExecAgentError, IsolationUnavailable, KernelUnavailable
from ..models import Isolation
from ..outputs.bounds import one_line
from ..sandbox.command import KernelCommand
from ..sandbox.confinement import KERNELS_PREFIX, Confinement
from ..sandbox.policy import Policy
from ..settings import ExecAgentSettings, Paths
from ..workspace.workspace import SUPPORT
from . import bootstrap, start_checks
from .gateway import GatewayKernel, shut_down_orphans
from .kernel import Kernel
from .local import LocalKernel
from .managed import ManagedKernel
from .provisioner import ConfinedProvisioner, Launch, remove_folder
from .slurm import SlurmProvisioner
from .specs import KernelSpecs

_START_SECS, _UNDO_SECS = 120, 10


@dataclass(frozen=True)
class KernelConfig:
    """All that makes one kernel differ from another."""

    kernel_name: str
    cwd: Path
    policy: Policy | None
    """None for a remote kernel: one on a gateway, or with a provisioner of its own."""
    isolation: Isolation
    env: dict[str, str]
    workspace: int
    """Its generation."""
    command: KernelCommand | None = None
    """Of a local kernel."""

    @property
    def is_local(self) -> bool:
        return self.policy is not None


@dataclass
class _Launching:
    config: KernelConfig
    kernel_id: str
    private: Path | None = None
    manager: Any = None
    is_over: bool = False

    @property
    def slurm(self) -> SlurmProvisioner | None:
        provisioner = self.manager and self.manager.provisioner
        return provisioner if isinstance(provisioner, SlurmProvisioner) else None


class KernelFactory:
    def __init__(
        self, kernels: Any, settings: ExecAgentSettings, paths: Paths, confinement: Confinement
    ) -> None:
        self._kernels, self._settings, self._paths = kernels, settings, paths
        self.confinement, self.specs = confinement, KernelSpecs(kernels, settings)
        # Set in the task that asks the manager for a kernel, so that our factory knows its own.
        self._launching = contextvars.ContextVar[_Launching | None]("launching", default=None)
        self._chores: set[asyncio.Task[None]] = set()
        self._gateway_notes = paths.state / "gateway-kernels"
        self._folder: Path | None = None
        self._workspace: int | None = None
        self._generation = 0
        # The manager has no argument for a provisioner, but its factory is ours to wrap.
        self._make_manager = kernels.kernel_manager_factory
        kernels.kernel_manager_factory = self._manager_with_provisioner

    def workspace_generation(self) -> int:
        """Makes the workspace if it is missing. The number changes when it is another folder."""
        path, held = self._paths.workspace, self._workspace
        with contextlib.suppress(FileNotFoundError):
            if held is not None and os.path.samestat(os.fstat(held), path.stat()):
                return self._generation
        path.mkdir(parents=True, exist_ok=True)
        # Held open, or a new folder could get the same inode number.
        self._workspace = os.open(path, os.O_RDONLY)
        if held is not None:
            os.close(held)
        self._generation += 1
        return self._generation

    async def config(self, kernel_name: str, cwd: Path, env: dict[str, str]) -> KernelConfig:
        workspace = self.workspace_generation()
        command, policy, isolation = await asyncio.to_thread(self._policy, kernel_name, cwd)
        return KernelConfig(kernel_name, cwd, policy, isolation, env, workspace, command)

    def _policy(
        self, kernel_name: str, cwd: Path
    ) -> tuple[KernelCommand | None, Policy | None, Isolation]:
        self._paths.notebooks.mkdir(parents=True, exist_ok=True)
        manager = self._kernels.kernel_spec_manager
        try:
            spec = KernelSpec() if self.specs.on_gateway else manager.get_kernel_spec(kernel_name)
        except NoSuchKernel:
            raise KernelUnavailable(
                f"The kernel {kernel_name!r} is not installed.", "Open a new session."
            ) from None
        if elsewhere := self.specs.elsewhere(spec.to_dict()):
            if self._settings.isolation not in ("auto", "none"):
                raise IsolationUnavailable(
                    f"The kernel {kernel_name!r} is {elsewhere.description}.",
                    "Choose another kernel, or ask the owner to set isolation to auto.",
                )
            return None, None, elsewhere
        if not spec.argv:
            raise KernelUnavailable(
                f"The kernelspec {kernel_name!r} has no argv.", "Choose another kernel_name."
            )
        self.confinement.check()
        command = self.confinement.command(spec, cwd)
        return command, self.confinement.policy(command), self.confinement.isolation_of(command)

    async def next_isolation(self, kernel_name: str) -> Isolation | None:
        """What a kernel would get if it started now. None if none could start."""
        with contextlib.suppress(ExecAgentError, OSError, ValueError):
            return (await asyncio.to_thread(self._policy, kernel_name, self._paths.workspace))[2]
        return None

    async def start(
        self, config: KernelConfig, on_queued: Callable[[str | None], None] = lambda _: None
    ) -> Kernel:
        """`on_queued` hears, again and again, why a scheduler holds the kernel back."""
        launch = _Launching(config, str(uuid.uuid4()))
        starting = asyncio.create_task(self._launch(launch))
        try:
            while not (await asyncio.wait([starting], timeout=0.2))[0]:
                on_queued(launch.slurm.queued_because if launch.slurm else None)
            kernel_id = starting.result()
        except asyncio.CancelledError:
            undoing = asyncio.create_task(self._undo(launch, starting))
            self._chores.add(undoing)
            undoing.add_done_callback(self._chores.discard)
            await asyncio.wait([undoing], timeout=None if config.is_local else _UNDO_SECS)
            raise
        except ExecAgentError:
            raise
        except Exception as error:
            raise KernelUnavailable(
                f"The kernel {config.kernel_name!r} could not be started: "
                + one_line(str(error), 1000),
                "Check that the kernel starts in a notebook, or choose another kernel_name.",
            ) from error
        finally:
            on_queued(None)
        return await self.attach(kernel_id, config)

    async def _undo(self, launch: _Launching, starting: asyncio.Task[str]) -> None:
        """A launch cannot be stopped halfway, except in the queue of our own provisioner."""
        while not starting.done():
            if launch.slurm:
                await launch.slurm.kill()
            await asyncio.wait([starting], timeout=0.5)
        if not starting.exception():
            await self._kernel(starting.result()).kill()

    async def _launch(self, launch: _Launching) -> str:
        kernel_id, config = launch.kernel_id, launch.config
        if self.specs.on_gateway:  # it chooses the id, and none of our paths means anything there
            return str(await self._kernels.start_kernel(kernel_name=config.kernel_name))
        cwd = self._paths.workspace
        if config.is_local:
            # Our provisioner chooses the folder. Should the manager pass it over, the kernel that
            # it starts unconfined must not import from the workspace before we stop it.
            cwd = self._private_folder()
            launch.private = cwd / secrets.token_hex(6)
        self._launching.set(launch)
        try:
            kernel_id = await self._kernels.start_kernel(
                kernel_id=kernel_id, kernel_name=config.kernel_name, cwd=str(cwd)
            )
            await self._kernels.get_kernel(kernel_id).ready
        except Exception:
            # The manager keeps a failed start on its list, and its own shutdown then trips on it.
            self._kernels._pending_kernels.pop(kernel_id, None)
            self._kernels.remove_kernel(kernel_id)
            if launch.private:
                remove_folder(launch.private)
            raise
        finally:
            launch.is_over = True
        return str(kernel_id)

    def _kernel(self, kernel_id: str) -> Kernel:
        if self.specs.on_gateway:
            return GatewayKernel(self._kernels, kernel_id, self._gateway_notes)
        provisioner = self._kernels.get_kernel(kernel_id).provisioner
        if isinstance(provisioner, ConfinedProvisioner):
            return LocalKernel(self._kernels, kernel_id, provisioner)
        return ManagedKernel(self._kernels, kernel_id)

    async def attach(self, kernel_id: str, config: KernelConfig) -> Kernel:
        kernel = self._kernel(kernel_id)
        try:
            async with asyncio.timeout(_START_SECS):
                if config.is_local:
                    await start_checks.wait_for_local(kernel, config.kernel_name)
                else:
                    await kernel.wait_for_ready()
                if kernel.info.get("implementation") == "ipython":
                    await self._instrument(kernel, config)
                await start_checks.enter_session(kernel)
        except BaseException as error:
            await kernel.kill()
            if isinstance(error, TimeoutError):
                raise KernelUnavailable(
                    f"The kernel did not answer within {_START_SECS} s. "
                    f"{kernel.connection_problem}",
                    "Check that it starts in a notebook.",
                ) from None
            raise
        return kernel

    async def _instrument(self, kernel: Kernel, config: KernelConfig) -> None:
        options = {
            "crash_log": str(kernel.private_folder) if config.is_local else None,
            "bytes_per_second": self._settings.gateway_bytes_per_second * self.specs.on_gateway,
            "max_display_bytes": self._settings.artifact_max_file_bytes,
            "packages": str(self._paths.workspace / SUPPORT / "packages")
            if config.is_local
            else None,
            "env": config.env,
        }
        reply = (await kernel.run_silently(bootstrap.install_code(options))).content
        if reply.get("status") != "ok":
            raise KernelUnavailable(
                f"The kernel could not be set up: {reply.get('ename')}: {reply.get('evalue')}",
                "It needs Python 3.9 or later, and ipykernel 6.9 or later.",
            )
        kernel.capabilities = replace(kernel.capabilities, instrumented=True)
        if not config.is_local:
            cwd = config.cwd.relative_to(self._paths.workspace).as_posix()
            try:
                workspace = (await kernel.query("settle", cwd=cwd))["workspace"]
                kernel.capabilities = replace(kernel.capabilities, remote_workspace=workspace)
            except OSError as error:
                raise KernelUnavailable(
                    f"The kernel has no folder to work in: {error}", "Choose another cwd."
                ) from None

    def _manager_with_provisioner(self, **arguments: Any) -> Any:
        manager = self._make_manager(**arguments)
        launch = self._launching.get()
        # Tasks that the manager starts inherit the variable, and may start kernels of their own.
        if launch and launch.manager is None and not launch.is_over:
            manager.autorestart = False  # a silent restart would hide that the variables are gone
            launch.manager, config = manager, launch.config
            if config.command and config.policy and launch.private:
                manager.provisioner = ConfinedProvisioner(
                    kernel_id=launch.kernel_id, kernel_spec=manager.kernel_spec, parent=manager
                )
                manager.provisioner.launch = Launch(
                    self.confinement,
                    config.command,
                    config.policy,
                    launch.private,
                    self._paths.workspace,
                    config.cwd,
                    config.env,
                )
        return manager

    def _private_folder(self) -> Path:
        """Holds each kernel's own folder. The path is short, as a socket's must be."""
        if self._folder is None or not self._folder.exists():
            root = self.confinement.temporary_root()
            self._folder = Path(tempfile.mkdtemp(prefix=KERNELS_PREFIX, dir=root))
            (self._paths.state / "kernels-folder").write_text(str(self._folder))
        return self._folder

    def shut_down_orphans(self) -> None:
        """Before any kernel is started. Nobody waits, as the gateway may be out of reach."""
        if self.specs.on_gateway:
            self._chores.add(asyncio.create_task(shut_down_orphans(self._gateway_notes)))

    def remove_runtime_files(self) -> None:
        """Remove our kernels' files, or those that a server before us left when it crashed."""
        note = self._paths.state / "kernels-folder"
        folder = Path(note.read_text() if note.exists() else "")
        if folder.name.startswith(KERNELS_PREFIX):
            remove_folder(folder)
            for file in Path(self._kernels.connection_dir).glob("kernel-*.json"):
                with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                    if Path(json.loads(file.read_bytes())["ip"]).is_relative_to(folder):
                        file.unlink()
        note.unlink(missing_ok=True)
