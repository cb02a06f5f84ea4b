"""The sandbox as the rest of the server uses it: confines a command, and says how."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from jupyter_client.kernelspec import KernelSpec

from ..errors import IsolationUnavailable
from ..models import Isolation
from ..settings import ExecAgentSettings, Paths
from ..workspace.layout import is_private_entry
from . import git_identity, launcher
from .backends import CONFINING_BACKENDS, backend_of, is_confined
from .backends.protocol import SandboxBackend
from .command import KernelCommand, read_command
from .denial_explainer import DenialExplainer
from .environment import kernel_environment
from .file_access import FileAccess
from .filesystem import existing, list_folder, real_path
from .kernelspec.dependencies import Dependencies
from .launch_plan import write_plan
from .path_settings import PathSettings
from .policy import NO_PATHS, Access, ExtraAccess, GrantedPaths, Policy
from .policy_builder import PolicyBuilder
from .private_folders import KERNELS_PREFIX, temporary_root
from .remedies import ONLY_SETTINGS, Remedies
from .selection import BackendSelector

Transport = Literal["ipc", "relayed", "tcp"]
"""`relayed` is TCP in the kernel's own network, which the launcher offers as IPC outside it."""
_OPEN_PORTS = "Listening to this kernel's output from another session, since it uses TCP ports."


class Confinement:
    """One project's sandbox.

    To start a kernel, call `check`, `command`, `policy` and `wrap`, in that order.
    """

    def __init__(
        self, settings: ExecAgentSettings, paths: Paths, config_files: Iterable[str] = ()
    ) -> None:
        self._settings = settings
        self._paths = paths
        self._path_settings = PathSettings(settings, paths, config_files)
        self._policies = PolicyBuilder(settings, paths, self._path_settings)
        self._selector = BackendSelector(
            settings, paths.root, self._policies, self._path_settings.find_trusted_program
        )
        self.secrets = self._path_settings.secrets
        self.grantable = self._policies.grantable

    # Choosing a back end.

    @functools.cached_property
    def isolation(self) -> Isolation:
        """What is enforced here. The first use probes the back ends, which blocks for a moment."""
        return self._selector.select()

    @property
    def backend(self) -> SandboxBackend:
        return backend_of(self.isolation)

    def probe(self, name: str) -> str | None:
        """Why the named back end does not work here, or None if it does."""
        return self._selector.probe(CONFINING_BACKENDS[name])

    # Starting a kernel.

    def check(self) -> None:
        """Raise `IsolationUnavailable` if the settings ask for more than can be enforced."""
        settings = self._settings
        confined = self.backend.confines
        if not confined and settings.isolation not in ("auto", "none"):
            raise IsolationUnavailable(
                f"isolation is {settings.isolation!r}, but code is {self.isolation.description}.",
                "The owner can run `jupyter exec-agent doctor` for the remedy.",
            )
        if settings.allowed_commands is not None and (
            not confined or launcher.landlock_abi() < launcher.ABI_MINIMUM
        ):
            raise IsolationUnavailable(
                "allowed_commands needs confinement and Landlock, and one is missing here.",
                "The owner can run `jupyter exec-agent doctor`, or unset allowed_commands.",
            )
        if confined and (tools := self._path_settings.tools_code_can_change()):
            raise IsolationUnavailable(
                f"Code could change {tools[0]}, whose tools run outside the sandbox.",
                "The owner can move tools_dir or mcp_servers out of the writable folders.",
            )
        if self.backend.grants_only:
            self._check_not_writable(self.secrets, self._policies.build())

    def command(self, spec: KernelSpec, cwd: Path) -> KernelCommand:
        """Work out what a kernelspec's command needs, for a session that works in `cwd`."""
        backend = self.backend
        base_policy = functools.cache(self._policies.build)

        def code_can_change(path: Path) -> bool:
            if not backend.confines:
                return True
            return self._path_settings.code_can_change(path, nested_rules=not backend.grants_only)

        def code_can_read(path: Path) -> bool:
            return not backend.confines or base_policy().access(real_path(path)) is not None

        project = self._paths.root
        works_in_project = project.is_relative_to(self._paths.workspace)
        command = read_command(
            spec,
            self.environment(),
            start_folders=[cwd, project] if works_in_project else [project, cwd],
            isolation=self.isolation,
            code_can_change=code_can_change,
            code_can_read=code_can_read,
        )
        if spec.resource_dir:
            command.dependencies.readable.append(Path(spec.resource_dir).absolute())
        return command

    def policy(self, command: KernelCommand | str, granted: GrantedPaths = NO_PATHS) -> Policy:
        """The policy for a kernelspec's command, or for the program at a path."""
        if isinstance(command, str):
            dependencies = Dependencies(programs=[Path(command)])
        else:
            dependencies = command.dependencies
        policy = self._policies.build(dependencies, not self.backend.grants_only, granted)
        project = self._paths.root
        if dependencies.works_in_project and not self.backend.confines:
            policy = replace(policy, write=(*policy.write, project))  # so its changes are tracked
        is_split = any(project in path.parents for path in policy.hidden)
        if self.backend.grants_only and is_split and policy.access(project) == "read":
            policy = replace(policy, top_inodes=tuple(self._top_inodes().items()))
        bound_paths = [*policy.write, *policy.hidden]
        if self.backend.grants_only and policy.access(self._paths.root) == "read":
            bound_paths += list_folder(self._paths.root)  # they are granted one by one
        inodes = []
        for path in bound_paths:
            with contextlib.suppress(OSError):
                inodes.append(path.stat().st_ino)
        return replace(policy, inodes=tuple(inodes))

    def session_policy(self, granted: GrantedPaths, *, in_project: bool) -> Policy:
        """About what a session's next kernel would get, without reading its kernelspec."""
        dependencies = Dependencies(programs=[Path(sys.executable)], works_in_project=in_project)
        return self._policies.build(dependencies, not self.backend.grants_only, granted)

    def file_access(
        self, granted: GrantedPaths, remedies: Remedies, *, in_project: bool = False
    ) -> FileAccess:
        """For the file tools. They protect what only some back ends can, and hide dot entries
        even from code that is not confined."""
        if not self.backend.confines:
            granted = replace(granted, write=granted.write | {self._paths.root})
        policy = self._policies.build(Dependencies(works_in_project=in_project), True, granted)
        named = self._path_settings.granted(
            [*self._settings.read_paths, *self._settings.write_paths]
        )
        opened = [*map(real_path, named), *granted.read, *granted.write]
        return FileAccess(
            policy,
            granted,
            opened,
            self._paths,
            self.grantable,
            remedies,
            is_confined=self.backend.confines,
        )

    def installer_policy(self, python: Path, readable: Sequence[Path]) -> Policy:
        return self._policies.for_installer(python, readable)

    def wrap(
        self,
        policy: Policy,
        argv: list[str],
        env: Mapping[str, str],
        private: Path,
        cwd: Path,
        *,
        lifeline: bool = False,
        relays: Mapping[str, int] | None = None,
        template: int | None = None,
    ) -> list[str]:
        """The command that runs `argv` confined. `private` is a folder for it alone.

        `plan.Plan` describes `lifeline`, `relays` and `template`.
        """
        backend = self.backend
        other_kernels = [private.parent] if private.parent.name.startswith(KERNELS_PREFIX) else []
        policy = replace(policy, hidden=(*policy.hidden, *other_kernels))
        if backend.grants_only:
            self._check_not_writable([*self.secrets, *other_kernels], policy)
        backend.prepare_server()
        # Unconfined code can reach the person's own repositories, and gets no identity in those.
        repositories = [Path("/")] if backend.confines else [self._paths.workspace, private]
        env = {**env, **git_identity.write_default(env, private, repositories)}
        launch = write_plan(
            backend, policy, argv, env, private, lifeline=lifeline, relays=relays, template=template
        )
        find_program = self._path_settings.find_trusted_program
        return [*backend.command_prefix(policy, private, cwd, find_program), *launch]

    def read_only_prefix(self) -> list[str]:
        """See `SandboxBackend.read_only_prefix`."""
        return self.backend.read_only_prefix(self._path_settings.find_trusted_program)

    def transport(self, command: KernelCommand) -> Transport:
        """How to reach a kernel. All support TCP, and only some IPC, which needs no network."""
        if command.dependencies.has_ipc:
            return "ipc"
        if self.isolation.network:
            return "tcp"
        return "relayed" if self.backend.has_own_network else "ipc"

    def environment(self) -> dict[str, str]:
        """The environment variables that every kernel gets."""
        return kernel_environment(self._settings.pass_env, self._paths.workspace, os.environ)

    def temporary_root(self) -> Path:
        """Where to keep kernels' private folders."""
        return temporary_root(self._policies.build())

    def distrust(self, granted_to_write: Iterable[Path]) -> None:
        """Take these as all that any session has been granted to write, and rely on none of it."""
        self._path_settings.writable_by_grants = [
            part for path in granted_to_write for part in self.grantable.writable_parts(path)
        ]

    def changed_paths(
        self, granted: GrantedPaths, inodes: Mapping[Path, int]
    ) -> dict[Path, Access]:
        """The paths of rules that have been replaced or added since a kernel got these inodes."""
        read, write = self._policies.usable(granted)
        if self._paths.root in inodes and self.backend.grants_only:
            read = {**self._top_inodes(), **read}
        changed: dict[Path, Access] = {}
        for path, inode in (*read.items(), *write.items()):
            if inodes.get(path) != inode:
                changed[path] = "write" if path in write else "read"
        return changed

    def _top_inodes(self) -> dict[Path, int]:
        """Of the project, and of the entries at its top that every session may read."""
        inodes = {}
        with contextlib.suppress(OSError), os.scandir(self._paths.root) as entries:
            inodes[self._paths.root] = self._paths.root.stat().st_ino
            for entry in entries:
                if not (is_private_entry(entry.name) or entry.is_symlink()):
                    inodes[Path(entry)] = entry.stat().st_ino
        return {path: inodes[path] for path in sorted(inodes) if path not in self.secrets}

    def code_can_change(self, path: Path) -> bool:
        """Whether the code of any confined session can."""
        return self._path_settings.code_can_change(path, not self.backend.grants_only)

    def _check_not_writable(self, secrets: Sequence[Path], policy: Policy) -> None:
        for secret in secrets:
            for folder in policy.write:
                if secret.is_relative_to(folder):
                    raise IsolationUnavailable(
                        f"{self.backend.title} cannot hide {secret} inside the writable folder "
                        f"{folder}.",
                        "The owner can narrow sandbox_dir or write_paths, or install bubblewrap.",
                    )

    # Telling people and agents about it.

    def isolation_of(self, command: KernelCommand) -> Isolation:
        """`isolation`, with what this command's transport leaves open."""
        isolation = self.isolation
        if not is_confined(isolation) or self.transport(command) != "tcp":
            return isolation
        return isolation.model_copy(update={"not_stopped": [*isolation.not_stopped, _OPEN_PORTS]})

    def extra_access(self) -> ExtraAccess | None:
        """What the settings add to the default policy. None if code is not confined."""
        if not self.backend.confines:
            return None
        project, workspace = self._paths.root, self._paths.workspace
        is_default = not (self._settings.read_paths or self._settings.write_paths)
        if is_default and not project.is_relative_to(workspace):  # a policy is slow to build
            return ExtraAccess(writes_project=False, write=(), read=())
        policy = self._policies.build(nested_rules=not self.backend.grants_only)
        named = [self._path_settings.absolute(name) for name in self._settings.read_paths]
        return ExtraAccess(
            writes_project=policy.access(project) == "write",
            write=tuple(path for path in policy.write if path not in (workspace, project)),
            read=existing(
                path
                for path in map(real_path, named)
                if path in policy.read and policy.access(path) == "read"
            ),
        )

    def ignored_settings(self) -> list[str]:
        """A sentence for each path or command in the settings that has no effect."""
        return self._path_settings.ignored()

    def explain(
        self,
        failure: str,
        isolation: Isolation,
        granted: GrantedPaths = NO_PATHS,
        inodes: Mapping[Path, int] | None = None,
        remedies: Remedies = ONLY_SETTINGS,
        *,
        about_network: bool = True,
        in_project: bool = False,
        cwd: Path | None = None,
    ) -> str | None:
        """The cause and the remedy, if the text of a failure shows that the sandbox caused it.

        `cwd` is where the code works, by default the workspace.
        """
        if not is_confined(isolation):
            return None
        explainer = DenialExplainer(
            backend_of(isolation),
            lambda: self.session_policy(granted, in_project=in_project),
            self._settings,
            self._paths.root,
            self._paths.workspace,
            cwd or self._paths.workspace,
            self.secrets,
            self.grantable,
            remedies,
            lambda: self.changed_paths(granted, inodes or {}),
        )
        return explainer.explain(failure, about_network=about_network)
