"""Which environment uv, conda or pyenv would use, worked out from its arguments."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .installation import environment_of

CONDA_PROGRAMS = ("conda", "mamba", "micromamba")
_UV_PROJECT_FILES = ("pyproject.toml", "uv.lock", ".python-version")


@dataclass
class Selection:
    """What an environment manager chooses, and what it needs to make that choice confined."""

    environment: Path | None = None
    readable: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def uv_selection(
    arguments: Sequence[str], variables: Mapping[str, str], cwd: Path, network: bool
) -> Selection:
    folder = cwd / (_option(arguments, "--directory") or variables.get("UV_WORKING_DIR", ""))
    folder /= _option(arguments, "--project") or variables.get("UV_PROJECT", "")
    folders = [Path(os.path.normpath(folder)), *Path(os.path.normpath(folder)).parents]
    found = Selection(readable=[at / name for at in folders for name in _UV_PROJECT_FILES])
    if not network:
        found.variables["UV_OFFLINE"] = "1"  # else it retries for ten seconds
    name = variables.get("UV_PROJECT_ENVIRONMENT", ".venv")
    if "--active" in arguments and "VIRTUAL_ENV" in variables:
        found.environment = Path(variables["VIRTUAL_ENV"])
    elif "--isolated" not in arguments and "--no-project" not in arguments:
        candidates = (at / name for at in folders)
        found.environment = next((at for at in candidates if environment_of(at) == at), None)
    if found.environment:
        found.variables |= {
            "UV_PROJECT_ENVIRONMENT": str(found.environment),
            "UV_NO_SYNC": "1",  # the environment is read-only
            "UV_NO_CONFIG": "1",  # uv.toml is hidden: it can hold a package index's password
        }
        if not _option(arguments, "--project", "--directory"):
            # Else a pyproject.toml that code leaves in the workspace would choose the project.
            project = next((at for at in folders if os.path.isfile(at / "pyproject.toml")), None)
            found.variables["UV_PROJECT"] = str(project or found.environment.parent)
    data = Path(variables.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    pythons = Path(variables.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python")
    if not found.environment and os.path.isdir(pythons):
        found.readable.append(pythons)
        found.variables["UV_PYTHON_INSTALL_DIR"] = str(pythons)
    return found


def uv_cache(variables: Mapping[str, str]) -> Path:
    caches = Path(variables.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(variables.get("UV_CACHE_DIR") or caches / "uv")


def pyenv_selection(variables: Mapping[str, str], folder: Path | None) -> Selection:
    root = Path(variables.get("PYENV_ROOT") or Path.home() / ".pyenv")
    found = Selection(variables={"PYENV_ROOT": str(root)})
    if os.path.isdir(root / "versions"):
        found.readable.append(root)
    if folder:
        found.readable.append(folder / ".python-version")
    if "PYENV_VERSION" in variables:
        found.variables["PYENV_VERSION"] = variables["PYENV_VERSION"]
    return found


def conda_selection(
    arguments: Sequence[str], variables: Mapping[str, str], cwd: Path, installations: Sequence[Path]
) -> Selection:
    """For `run` and `activate`. `installations` are the conda prefixes that the wrapper uses."""
    found = Selection()
    if root := _option(arguments, "-r", "--root-prefix") or variables.get("MAMBA_ROOT_PREFIX"):
        found.variables["MAMBA_ROOT_PREFIX"] = root
    roots = [*([Path(root)] if root else []), *installations]
    roots += [Path.home() / name for name in (".conda", "micromamba", ".local/share/mamba")]
    wanted = _option(arguments, "-p", "--prefix", "-n", "--name")
    if not wanted and "activate" in arguments:
        rest = arguments[arguments.index("activate") + 1 :]
        wanted = next((word for word in rest if not word.startswith("-")), "base")
    if not wanted:
        return found
    if "/" in wanted or _option(arguments, "-p", "--prefix"):
        found.environment = cwd / wanted
        return found
    candidates = (
        [*installations, *roots]
        if wanted == "base"
        else _named_environments(wanted, variables, roots)
    )
    found.environment = next((at for at in candidates if os.path.isdir(at / "conda-meta")), None)
    if found.environment is None:
        found.environment = roots[0] / "envs" / wanted
    elif wanted == "base":
        found.variables["MAMBA_ROOT_PREFIX"] = str(found.environment)
    else:  # the files that list a person's environments are hidden
        found.variables["CONDA_ENVS_PATH"] = str(found.environment.parent)
    return found


def _named_environments(
    name: str, variables: Mapping[str, str], roots: Sequence[Path]
) -> Iterator[Path]:
    for variable in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"):
        folders = filter(None, variables.get(variable, "").split(os.pathsep))
        yield from (Path(folder, name) for folder in folders)
    yield from (root / "envs" / name for root in roots)
    with contextlib.suppress(OSError):
        listed = os.fsdecode((Path.home() / ".conda/environments.txt").read_bytes())
        yield from (path for path in map(Path, listed.splitlines()) if path.name == name)


def _option(arguments: Sequence[str], *names: str) -> str | None:
    for word, following in zip(arguments, [*arguments[1:], None], strict=True):
        name, equals, value = word.partition("=")
        if name in names:
            return value if equals else following
    return None
