"""What a kernelspec's command needs in order to run its own interpreter in the sandbox."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from jupyter_client.kernelspec import KernelSpec

from ..models import Isolation
from . import managers
from .environment import bytecode_variables
from .findings import Findings
from .installation import environment_of, has_prefix
from .libraries import libraries_for
from .wrappers import CommandReader

# They describe the server's own environment. With VIRTUAL_ENV, IPython would import from it.
_SERVERS_OWN = ("VIRTUAL_ENV", "PYTHONHOME")
_LOCATIONS = ("PATH", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_", "MAMBA_", "UV_", "R_LIBS", "JULIA_")


@dataclass(frozen=True)
class KernelCommand:
    """A kernelspec's command, as read before it is started."""

    language: str
    found: Findings
    env: dict[str, str]
    """The kernel's variables, with those of its kernelspec."""
    startup_variables: dict[str, str]
    """Those that have another value while its wrapper runs."""
    home_links: tuple[Path, ...]
    """If there are any, the wrapper's HOME is a folder with symlinks to these parts of the real."""
    is_wrapped: bool
    """Whether some other program starts the kernel's Python."""
    is_servers_python: bool


def read_command(
    spec: KernelSpec,
    passed: Mapping[str, str],
    folders: Sequence[Path],
    *,
    isolation: Isolation,
    is_changeable: Callable[[Path], bool],
    is_readable: Callable[[Path], bool],
) -> KernelCommand:
    """`passed` are the variables that any kernel gets, and `folders` are where it could start."""
    language, argv = spec.language.lower(), _argv(spec)
    is_python = _starts_ipykernel(argv)
    is_servers_python = is_python and _is_servers(Path(argv[0]))
    is_wrapped = language == "python" and not is_python

    env = dict(passed)
    if not is_servers_python:
        env["PATH"] = _search_path(argv[0])
    if language == "python" and not is_servers_python:
        env = {name: value for name, value in env.items() if name not in _SERVERS_OWN}
    if os.path.isabs(argv[0]) and not is_wrapped and not is_servers_python:
        env |= _activation(Path(argv[0]))
    outside = {**_managers_variables(), **env, "HOME": str(Path.home())}
    spec_env = {
        name: Template(value).safe_substitute(outside if name.startswith(_LOCATIONS) else env)
        for name, value in spec.env.items()
    }

    if is_servers_python and not spec_env:  # the usual case, which every policy covers
        found = Findings(has_ipc=True)
    else:
        reader = CommandReader(outside, folders, isolation.network, is_changeable, is_readable)
        found = reader.read(argv, spec_env)
    libraries = libraries_for(language, outside | spec_env, env["HOME"])
    found.readable += libraries.folders
    if language == "python":
        env |= bytecode_variables(found.environments, Path(env["HOME"]))
    env |= spec_env | libraries.variables
    if found.uses_uv and isolation.backend == "none":  # nothing keeps it from its usual work
        startup = _managers_variables() | {"HOME": outside["HOME"]} | spec_env
    else:
        startup = _startup_variables(found, env, outside | spec_env, is_changeable)
    links: tuple[Path, ...] = ()
    if found.uses_home and found.uses_conda and isolation.backend == "landlock":
        # Landlock shows ~/.condarc and refuses to open it, which conda does not survive.
        links = _parts_of_home([*found.readable, *found.programs, *filter(is_readable, found.used)])
    return KernelCommand(language, found, env, startup, links, is_wrapped, is_servers_python)


def _parts_of_home(paths: Sequence[Path]) -> tuple[Path, ...]:
    inside = {path for path in paths if Path.home() in path.parents}
    return tuple(sorted(path for path in inside if inside.isdisjoint(path.parents)))


def _argv(spec: KernelSpec) -> list[str]:
    """As jupyter_client fills it in."""
    argv = [
        word.replace("{prefix}", sys.prefix).replace("{resource_dir}", spec.resource_dir)
        for word in spec.argv
    ]
    if argv[0] in ("python", "python3", "python{}.{}".format(*sys.version_info)):
        argv[0] = sys.executable
    return argv


def _starts_ipykernel(argv: Sequence[str]) -> bool:
    """Whether the command is plain `python -m ipykernel`."""
    operands = [word for word in argv[1:] if not word.startswith("-")]
    is_python = Path(argv[0]).name.startswith(("python", "pypy")) and os.path.isabs(argv[0])
    return is_python and operands[:1] in (["ipykernel_launcher"], ["ipykernel"])


def _is_servers(python: Path) -> bool:
    server = Path(sys.executable)
    return python.parent == server.parent and python.resolve() == server.resolve()


def _search_path(program: str) -> str:
    """A wrapper finds the programs that it would find in a notebook, and the server's last."""
    folders = [os.environ.get("PATH", os.defpath), os.path.dirname(sys.executable)]
    if os.path.isabs(program) and environment_of(Path(program)) and has_prefix(Path(program)):
        name = os.path.basename(program)
        if name not in (*managers.CONDA_PROGRAMS, "uv", "env", "bash", "sh"):
            folders.insert(0, os.path.dirname(program))
    return os.pathsep.join(folders)


def _activation(program: Path) -> dict[str, str]:
    environment = environment_of(program)
    is_conda = environment and os.path.isdir(environment / "conda-meta")
    return {"CONDA_PREFIX": str(environment)} if is_conda else {}


def _managers_variables() -> dict[str, str]:
    """The server's variables that say where environments are. Code does not see them."""
    names = (
        *("MAMBA_ROOT_PREFIX", "CONDA_ENVS_PATH", "CONDA_ENVS_DIRS", "JULIA_DEPOT_PATH"),
        *("UV_PROJECT", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON_INSTALL_DIR", "UV_CACHE_DIR"),
        *("PYENV_ROOT", "PYENV_VERSION", "XDG_DATA_HOME", "XDG_CACHE_HOME"),
    )
    return {name: os.environ[name] for name in names if name in os.environ}


def _startup_variables(
    found: Findings,
    env: Mapping[str, str],
    outside: Mapping[str, str],
    is_writable: Callable[[Path], bool],
) -> dict[str, str]:
    variables = dict(found.variables)
    if found.uses_home:  # the policy still hides all of it but the environments
        variables |= {"HOME": outside["HOME"], "XDG_CACHE_HOME": f"{env['HOME']}/.cache"}
    if found.uses_uv:
        cache = managers.uv_cache(outside)
        own = f"{env['HOME']}/.cache/uv"
        variables["UV_CACHE_DIR"] = str(cache) if is_writable(cache) else own
    return variables
