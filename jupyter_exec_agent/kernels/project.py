"""What a project session's kernel has that others lack. Everything here blocks."""

import contextlib
import functools
import importlib.metadata
import os
import shlex
import sys
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jupyter_client.kernelspec import KernelSpec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..errors import KernelUnavailable
from ..sandbox.command import KernelCommand
from ..sandbox.filesystem import glob_in
from ..sandbox.installation import environment_of, is_conda_environment
from ..sandbox.project_environment import ProjectEnvironment
from ..settings import Paths
from ..workspace.layout import SUPPORT
from .kernel import KernelPython


class LacksIpykernel(KernelUnavailable):
    """The project's environment has none, and none can be lent to it."""

    def __init__(self, message: str, hint: str, python: KernelPython) -> None:
        super().__init__(message, hint)
        self.python = python


@dataclass(frozen=True)
class ProjectRequest:
    """That a kernel is to work in the project."""

    may_use: Callable[[Path], bool]
    """Whether the environment in this folder may take the kernelspec's place."""
    get_installations: Callable[[KernelPython], Sequence[Path]] = lambda _: ()
    """The folders of the packages that were granted for this Python."""
    advice_on_ipykernel: str = ""
    """A sentence on how to ask for it, if the session can."""


@dataclass(frozen=True)
class Loan:
    """The packages that an environment without ipykernel gets, after all of its own."""

    folders: tuple[Path, ...]
    modules: tuple[str, ...] | None
    """The only top-level names to take from them. None allows all."""


@dataclass(frozen=True)
class ProjectSetup:
    """A project kernel's Python. Without an environment, it is that of the kernelspec."""

    environment: ProjectEnvironment | None = None
    loan: Loan | None = None

    @property
    def python(self) -> KernelPython | None:
        return python_of(self.environment) if self.environment else None

    def kernel_spec(self) -> KernelSpec | None:
        if self.environment is None:
            return None
        folder = self.environment.folder
        argv = [str(self.environment.python), "-Xfrozen_modules=off", "-m", "ipykernel_launcher"]
        return KernelSpec(
            argv=[*argv, "-f", "{connection_file}"],
            display_name=folder.name,
            language="python",
            metadata={"debugger": True},
        )


def for_project(command: KernelCommand, setup: ProjectSetup, paths: Paths) -> KernelCommand:
    """A kernelspec's command, with what it needs to work in the project."""
    readable = [*command.dependencies.readable, *(setup.loan.folders if setup.loan else ())]
    dependencies = replace(command.dependencies, readable=readable, works_in_project=True)
    variables = _variables(setup, paths, has_cache_prefix="PYTHONPYCACHEPREFIX" in command.env)
    env = {**variables, **command.env}
    if setup.environment and environment_of(Path(sys.executable)):
        # The server's `pytest` or `pip` would run with the server's packages, and seem to work.
        own, servers = (
            str(each.parent) for each in (setup.environment.python, Path(sys.executable))
        )
        folders = [folder for folder in os.get_exec_path(env) if folder == own or folder != servers]
        env["PATH"] = os.pathsep.join(folders)
    return replace(command, dependencies=dependencies, env=env, is_default_python=False)


def python_of(environment: ProjectEnvironment) -> KernelPython:
    return KernelPython(
        executable=environment.base_python, site_folders=[*environment.site_folders]
    )


def plan_project(environment: ProjectEnvironment | None, request: ProjectRequest) -> ProjectSetup:
    if environment is None or environment.has_ipykernel:
        return ProjectSetup(environment)
    installations = request.get_installations(python_of(environment))
    granted = [site for each in installations for site in glob_in(each, "lib/py*/site-packages")]
    if any((site / "ipykernel").is_dir() for site in granted):
        return ProjectSetup(environment, Loan(tuple(reversed(granted)), None))
    servers_name = Path(sysconfig.get_path("stdlib")).name
    if environment.library_name == servers_name:
        return ProjectSetup(environment, _servers_ipykernel())
    raise LacksIpykernel(
        f"The project's environment {environment.folder} has no ipykernel, and the server's is "
        f"for {servers_name}, not {environment.library_name}.",
        f"{request.advice_on_ipykernel} The person can also install it there.".lstrip(),
        python_of(environment),
    )


def _variables(setup: ProjectSetup, paths: Paths, *, has_cache_prefix: bool) -> dict[str, str]:
    """They keep tools from writing in the project, and from changing its environment."""
    caches = paths.workspace / SUPPORT / "home" / ".cache"
    pytest_options = ["-o", f"cache_dir={caches / 'pytest'}"]
    if paths.root in paths.workspace.parents:
        pytest_options.append(f"--ignore={paths.workspace}")
    env = {
        "PYTEST_ADDOPTS": shlex.join(pytest_options),
        "RUFF_CACHE_DIR": str(caches / "ruff"),
        "MYPY_CACHE_DIR": str(caches / "mypy"),
        "NUMBA_CACHE_DIR": str(caches / "numba"),
        "HYPOTHESIS_STORAGE_DIRECTORY": str(caches / "hypothesis"),
        "COVERAGE_FILE": str(caches.parent / ".coverage"),
        "UV_NO_SYNC": "1",
        "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",  # under bubblewrap, the project is a mount
    }
    environment = setup.environment
    # With a prefix, Python overlooks the bytecode that is installed. uv installs none.
    if has_cache_prefix or (environment and environment.is_made_by_uv):
        env["PYTHONPYCACHEPREFIX"] = str(caches / "bytecode")
    else:
        env["PYTHONDONTWRITEBYTECODE"] = "1"
    if environment and not is_conda_environment(environment.folder):
        env["VIRTUAL_ENV"] = env["UV_PROJECT_ENVIRONMENT"] = str(environment.folder)
    return env


@functools.cache
def _servers_ipykernel() -> Loan:
    """Only it and what it needs. With more, code could import what the project does not have."""
    folders: dict[Path, None] = {}
    modules: set[str] = set()
    pending, seen = ["ipykernel"], set()
    while pending:
        name = canonicalize_name(pending.pop())
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            if name not in seen:
                seen.add(name)
                package = importlib.metadata.distribution(name)
                folders[Path(str(package.locate_file("")))] = None
                modules |= _modules_of(package)
                needs = map(Requirement, package.requires or [])
                pending += [
                    n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})
                ]
    return Loan(tuple(folders), tuple(sorted(modules)))


def _modules_of(package: importlib.metadata.Distribution) -> set[str]:
    """A system's package manager may leave out the list of files."""
    names = {file.parts[0].partition(".")[0] for file in package.files or []}
    names.update((package.read_text("top_level.txt") or "").split())
    names.add(package.name.replace("-", "_"))
    return {name for name in names if name.isidentifier() and name != "__pycache__"}
