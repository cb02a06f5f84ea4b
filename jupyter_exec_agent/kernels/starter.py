"""Starts kernels through the server's manager, so that they show in Lab and obey its limits."""

import asyncio
import contextlib
import json
import os
import secrets
import sys
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import NoSuchKernel
from jupyter_core.utils import ensure_async

from ..errors import ExecAgentError, InvalidArgument, IsolationUnavailable, KernelUnavailable
from ..models import Isolation
from ..sandbox.confinement import KERNELS_PREFIX, Confinement, unconfined
from ..sandbox.policy import Policy
from ..sandbox.workspace import SUPPORT
from ..settings import ExecAgentSettings, Places
from . import bootstrap
from .kernel import Kernel
from .provisioner import ConfinedProvisioner, Launch, remove_folder

_START_SECS = 120


@dataclass(frozen=True)
class Recipe:
    """All that makes one kernel differ from another."""

    kernel_name: str
    cwd: Path
    policy: Policy | None
    """None for a kernelspec with a provisioner of its own, which we cannot confine."""
    env: dict[str, str]
    workspace: int
    """Its generation."""


class Starter:
    def __init__(
        self, kernels: Any, settings: ExecAgentSettings, places: Places, confinement: Confinement
    ) -> None:
        self._kernels, self._settings, self._places = kernels, settings, places
        self.confinement = confinement
        self._launches: dict[str, Launch] = {}
        self._folder: Path | None = None
        self._workspace: int | None = None
        self._generation = 0
        # The manager has no argument for a provisioner, but its factory is ours to wrap.
        self._make_manager = kernels.kernel_manager_factory
        kernels.kernel_manager_factory = self._manager_with_provisioner

    async def specs(self) -> dict[str, dict[str, Any]]:
        found = await ensure_async(self._kernels.kernel_spec_manager.get_all_specs())
        return {name: entry["spec"] for name, entry in found.items()}

    async def spec_name(self, language: str, kernel_name: str | None) -> tuple[str, dict[str, Any]]:
        specs = await self.specs()
        wanted = "python" if language == "shell" else language
        # The default kernel is preferred among those of one language.
        names = sorted(
            specs, key=lambda name: (name != self._kernels.default_kernel_name, name != "python3")
        )
        for name in names:
            if name == kernel_name or (
                not kernel_name and wanted in (specs[name]["language"].lower(), name)
            ):
                return name, specs[name]
        installed = ", ".join(f"{name} ({specs[name]['language']})" for name in names)
        problem = (
            f"kernel_name: no kernel is named {kernel_name!r}"
            if kernel_name
            else f"language: no kernel runs {language!r}"
        )
        raise InvalidArgument(f"{problem}.", f"Installed kernels: {installed}.")

    def workspace_generation(self) -> int:
        """Makes the workspace if it is missing. The number changes when it is another folder."""
        path, held = self._places.workspace, self._workspace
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

    async def recipe(self, kernel_name: str, cwd: Path, env: dict[str, str]) -> Recipe:
        workspace = self.workspace_generation()
        policy = await asyncio.to_thread(self._policy, kernel_name)
        return Recipe(kernel_name, cwd, policy, env, workspace)

    def _policy(self, kernel_name: str) -> Policy | None:
        try:
            spec = self._kernels.kernel_spec_manager.get_kernel_spec(kernel_name)
        except NoSuchKernel:
            raise KernelUnavailable(
                f"The kernel {kernel_name!r} is not installed.", "Open a new session."
            ) from None
        if not spec.argv:
            raise KernelUnavailable(
                f"The kernelspec {kernel_name!r} has no argv.", "Choose another kernel_name."
            )
        self._places.notebooks.mkdir(parents=True, exist_ok=True)
        provisioner = spec.metadata.get("kernel_provisioner", {}).get("provisioner_name")
        if provisioner not in (None, "local-provisioner"):
            if self._settings.isolation not in ("auto", "none"):
                raise IsolationUnavailable(
                    f"The kernel {kernel_name!r} has a provisioner of its own, "
                    "and cannot be confined.",
                    "Choose another kernel, or ask the owner to set isolation to auto.",
                )
            return None
        self.confinement.check()
        program = sys.executable if spec.argv[0] in ("python", "python3") else spec.argv[0]
        return self.confinement.policy(program, spec.resource_dir)

    def isolation(self, recipe: Recipe) -> Isolation:
        if recipe.policy is None:
            return unconfined("its kernelspec has a provisioner of its own")
        return self.confinement.isolation

    async def start(self, recipe: Recipe) -> Kernel:
        kernel_id = str(uuid.uuid4())
        starting = asyncio.ensure_future(self._launch(kernel_id, recipe))
        try:
            await asyncio.shield(starting)
        except asyncio.CancelledError:  # a launch cannot be stopped halfway
            await asyncio.wait([starting])
            if not starting.exception():
                await Kernel(self._kernels, kernel_id).kill()
            raise
        except ExecAgentError:
            raise
        except Exception as error:
            raise KernelUnavailable(
                f"The kernel {recipe.kernel_name!r} could not be started: {error}",
                "Check that the kernel starts in a notebook, or choose another kernel_name.",
            ) from error
        return await self.attach(kernel_id, recipe)

    async def _launch(self, kernel_id: str, recipe: Recipe) -> None:
        private = self._private_folder() / secrets.token_hex(6)
        if recipe.policy:
            self._launches[kernel_id] = Launch(
                self.confinement, recipe.policy, private, recipe.cwd, recipe.env
            )
        try:
            await self._kernels.start_kernel(
                kernel_id=kernel_id, kernel_name=recipe.kernel_name, cwd=str(recipe.cwd)
            )
            await self._kernels.get_kernel(kernel_id).ready
        except Exception:
            # The manager keeps a failed start on its list, and its own shutdown then trips on it.
            self._kernels._pending_kernels.pop(kernel_id, None)
            self._kernels.remove_kernel(kernel_id)
            remove_folder(private)
            raise
        finally:
            self._launches.pop(kernel_id, None)

    async def attach(self, kernel_id: str, recipe: Recipe) -> Kernel:
        kernel = Kernel(self._kernels, kernel_id)
        try:
            async with asyncio.timeout(_START_SECS):
                await kernel.greet()
                if kernel.info.get("implementation") == "ipython":
                    await self._instrument(kernel, recipe)
        except BaseException as error:
            await kernel.kill()
            if isinstance(error, TimeoutError):
                raise KernelUnavailable(
                    f"The kernel did not answer within {_START_SECS} s.",
                    "Check that it starts in a notebook.",
                ) from None
            raise
        return kernel

    async def _instrument(self, kernel: Kernel, recipe: Recipe) -> None:
        options = {
            "black_box": str(kernel.black_box.folder) if kernel.black_box else None,
            "bytes_per_second": None,
            "max_display_bytes": self._settings.artifact_max_file_bytes,
            "packages": str(self._places.workspace / SUPPORT / "packages")
            if kernel.local
            else None,
            "env": recipe.env,
        }
        reply = (await kernel.run_silently(bootstrap.install_code(options))).content
        if reply.get("status") != "ok":
            raise KernelUnavailable(
                f"The kernel could not be set up: {reply.get('ename')}: {reply.get('evalue')}",
                "It needs Python 3.9 or later, and ipykernel 6.30 or later.",
            )
        kernel.instrumented = True

    def _manager_with_provisioner(self, **arguments: Any) -> Any:
        manager = self._make_manager(**arguments)
        kernel_id = Path(arguments.get("connection_file", "")).stem.removeprefix("kernel-")
        if launch := self._launches.get(kernel_id):
            manager.autorestart = False  # a silent restart would hide that the variables are gone
            manager.provisioner = ConfinedProvisioner(
                kernel_id=kernel_id, kernel_spec=manager.kernel_spec, parent=manager
            )
            manager.provisioner.launch = launch
        return manager

    def _private_folder(self) -> Path:
        """Holds each kernel's own folder. The path is short, as a socket's must be."""
        if self._folder is None or not self._folder.exists():
            root = self.confinement.temporary_root()
            self._folder = Path(tempfile.mkdtemp(prefix=KERNELS_PREFIX, dir=root))
            (self._places.state / "kernels-folder").write_text(str(self._folder))
        return self._folder

    def clear_away(self) -> None:
        """Remove our kernels' files, or those that a server before us left when it crashed."""
        note = self._places.state / "kernels-folder"
        folder = Path(note.read_text() if note.exists() else "")
        if folder.name.startswith(KERNELS_PREFIX):
            remove_folder(folder)
            for file in Path(self._kernels.connection_dir).glob("kernel-*.json"):
                with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                    if Path(json.loads(file.read_bytes())["ip"]).is_relative_to(folder):
                        file.unlink()
        note.unlink(missing_ok=True)
