"""Turns a kernelspec into the dependencies and environment variables of a confined kernel."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from jupyter_client.kernelspec import KernelSpec

from ..models import Isolation
from .backends import backend_of
from .environment import bytecode_variables
from .installation import environment_of, has_own_prefix, is_conda_environment
from .kernelspec import environment_managers
from .kernelspec.dependencies import Dependencies
from .kernelspec.libraries import libraries_for
from .kernelspec.reader import CommandReader
from .kernelspec.shell_state import ShellState

# They describe the server's own environment. With VIRTUAL_ENV, IPython would import from it.
_SERVER_PYTHON_VARIABLES = ("VIRTUAL_ENV", "PYTHONHOME")
# They say where software is installed, so ${HOME} in one of them means the real home folder.
_LOCATION_VARIABLE_PREFIXES = (
    *("PATH", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_", "MAMBA_", "UV_", "R_LIBS", "JULIA_"),
)
# They tell environment managers where environments are. Code does not get them.
_MANAGER_VARIABLES = (
    *("MAMBA_ROOT_PREFIX", "CONDA_ENVS_PATH", "CONDA_ENVS_DIRS", "JULIA_DEPOT_PATH"),
    *("UV_PROJECT", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON_INSTALL_DIR", "UV_CACHE_DIR"),
    *("PYENV_ROOT", "PYENV_VERSION", "XDG_DATA_HOME", "XDG_CACHE_HOME"),
)
_WRAPPER_PROGRAMS = (*environment_managers.CONDA_PROGRAMS, "uv", "env", "bash", "sh")


@dataclass(frozen=True)
class KernelCommand:
    """What is known about a kernelspec's command before it is started.

    A wrapper is a program that goes on to start the kernel, such as `uv run` or a shell script.
    """

    language: str
    dependencies: Dependencies
    env: dict[str, str]
    """The kernel's environment variables, including those of its kernelspec."""
    startup_variables: dict[str, str]
    """Variables that have another value while the wrapper runs."""
    home_links: tuple[Path, ...]
    """If not empty, the wrapper's HOME is a new folder with symlinks to only these paths."""
    is_wrapped: bool
    """Whether a wrapper starts the kernel's Python."""
    is_servers_python: bool
    is_default_python: bool
    """Whether it is the server's Python, and neither a kernelspec nor a project adds variables."""


def read_command(
    spec: KernelSpec,
    base_env: Mapping[str, str],
    *,
    start_folders: Sequence[Path],
    isolation: Isolation,
    code_can_change: Callable[[Path], bool],
    code_can_read: Callable[[Path], bool],
) -> KernelCommand:
    """`base_env` is what every kernel gets. `start_folders` are in order of preference."""
    backend = backend_of(isolation)
    language = spec.language.lower()
    argv = _expand_argv(spec)
    is_plain_ipykernel = _is_plain_ipykernel(argv)
    is_servers_python = is_plain_ipykernel and _is_servers_python(Path(argv[0]))
    is_wrapped = language == "python" and not is_plain_ipykernel

    env = dict(base_env)
    if not is_servers_python:
        env["PATH"] = _search_path(argv[0])
        if language == "python":
            for name in _SERVER_PYTHON_VARIABLES:
                env.pop(name, None)
        if os.path.isabs(argv[0]) and not is_wrapped:
            env |= _conda_variables(Path(argv[0]))
    # What the command would see outside the sandbox.
    host_env = {**_manager_variables(), **env, "HOME": str(Path.home())}
    spec_env = {}
    for name, value in spec.env.items():
        is_location = name.startswith(_LOCATION_VARIABLE_PREFIXES)
        spec_env[name] = Template(value).safe_substitute(host_env if is_location else env)

    is_default_python = is_servers_python and not spec_env
    if is_default_python:  # the usual case, which every policy covers
        dependencies = Dependencies(has_ipc=True)
    else:
        state = ShellState(host_env, start_folders, code_can_change, code_can_read)
        dependencies = CommandReader(state, isolation.network).read(argv, spec_env)
    libraries = libraries_for(language, host_env | spec_env, env["HOME"])
    dependencies.readable += libraries.folders
    if language == "python":
        env |= bytecode_variables(dependencies.environments, Path(env["HOME"]))
    env |= spec_env | libraries.variables

    if dependencies.uses_uv and not backend.confines:  # uv can work as it usually does
        startup = _manager_variables() | {"HOME": host_env["HOME"]} | spec_env
    else:
        startup = _startup_variables(dependencies, env, host_env | spec_env, code_can_change)
    home_links: tuple[Path, ...] = ()
    if dependencies.uses_home and dependencies.uses_conda and backend.grants_only:
        # Such a back end shows ~/.condarc and refuses to open it, which makes conda fail.
        readable_used = filter(code_can_read, dependencies.used)
        home_links = _topmost_in_home(
            [*dependencies.readable, *dependencies.programs, *readable_used]
        )
    return KernelCommand(
        language,
        dependencies,
        env,
        startup,
        home_links,
        is_wrapped,
        is_servers_python,
        is_default_python,
    )


def _topmost_in_home(paths: Sequence[Path]) -> tuple[Path, ...]:
    """The paths that are in the home folder, without any that is inside another."""
    inside = {path for path in paths if Path.home() in path.parents}
    return tuple(sorted(path for path in inside if inside.isdisjoint(path.parents)))


def _expand_argv(spec: KernelSpec) -> list[str]:
    """Fill in the command as jupyter_client will."""
    argv = [
        word.replace("{prefix}", sys.prefix).replace("{resource_dir}", spec.resource_dir)
        for word in spec.argv
    ]
    if argv[0] in ("python", "python3", "python{}.{}".format(*sys.version_info)):
        argv[0] = sys.executable
    return argv


def _is_plain_ipykernel(argv: Sequence[str]) -> bool:
    """Whether the command is `/path/to/python -m ipykernel`, with no wrapper."""
    operands = [word for word in argv[1:] if not word.startswith("-")]
    is_python = Path(argv[0]).name.startswith(("python", "pypy")) and os.path.isabs(argv[0])
    return is_python and operands[:1] in (["ipykernel_launcher"], ["ipykernel"])


def _is_servers_python(python: Path) -> bool:
    server = Path(sys.executable)
    return python.parent == server.parent and python.resolve() == server.resolve()


def _search_path(program: str) -> str:
    """A wrapper finds the programs that it would find in a notebook, and the server's last."""
    folders = [os.environ.get("PATH", os.defpath), os.path.dirname(sys.executable)]
    path = Path(program)
    is_in_environment = path.is_absolute() and environment_of(path) and has_own_prefix(path)
    if is_in_environment and os.path.basename(program) not in _WRAPPER_PROGRAMS:
        folders.insert(0, os.path.dirname(program))
    return os.pathsep.join(folders)


def _conda_variables(program: Path) -> dict[str, str]:
    """What `conda activate` would set for a program that is in a conda environment."""
    environment = environment_of(program)
    if environment and is_conda_environment(environment):
        return {"CONDA_PREFIX": str(environment)}
    return {}


def _manager_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _MANAGER_VARIABLES if name in os.environ}


def _startup_variables(
    dependencies: Dependencies,
    env: Mapping[str, str],
    host_env: Mapping[str, str],
    code_can_change: Callable[[Path], bool],
) -> dict[str, str]:
    variables = dict(dependencies.variables)
    if dependencies.uses_home:  # the policy still hides all of it but the environments
        variables |= {"HOME": host_env["HOME"], "XDG_CACHE_HOME": f"{env['HOME']}/.cache"}
    if dependencies.uses_uv:
        usual_cache = environment_managers.uv_cache(host_env)
        kernel_cache = f"{env['HOME']}/.cache/uv"
        is_writable = code_can_change(usual_cache)
        variables["UV_CACHE_DIR"] = str(usual_cache) if is_writable else kernel_cache
    return variables
