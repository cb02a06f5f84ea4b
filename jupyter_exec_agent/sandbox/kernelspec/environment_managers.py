"""Which environment uv, conda or pyenv would use, worked out from its arguments."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..installation import environment_of, is_conda_environment

CONDA_PROGRAMS = ("conda", "mamba", "micromamba")
_UV_PROJECT_FILES = ("pyproject.toml", "uv.lock", ".python-version")


@dataclass
class Selection:
    """What an environment manager chooses, and what it needs to do so in the sandbox."""

    environment: Path | None = None
    readable: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def uv_selection(
    arguments: Sequence[str], variables: Mapping[str, str], cwd: Path, network: bool
) -> Selection:
    """For `uv run`, which looks for a project in a folder and then in its parents."""
    start = cwd / (_option(arguments, "--directory") or variables.get("UV_WORKING_DIR", ""))
    start /= _option(arguments, "--project") or variables.get("UV_PROJECT", "")
    start = Path(os.path.normpath(start))
    folders = [start, *start.parents]
    selection = Selection(
        readable=[folder / name for folder in folders for name in _UV_PROJECT_FILES]
    )
    if not network:
        selection.variables["UV_OFFLINE"] = "1"  # otherwise it retries for ten seconds
    name = variables.get("UV_PROJECT_ENVIRONMENT", ".venv")
    if "--active" in arguments and "VIRTUAL_ENV" in variables:
        selection.environment = Path(variables["VIRTUAL_ENV"])
    elif "--isolated" not in arguments and "--no-project" not in arguments:
        candidates = (folder / name for folder in folders)
        selection.environment = next(filter(_is_environment, candidates), None)
    if selection.environment:
        selection.variables |= {
            "UV_PROJECT_ENVIRONMENT": str(selection.environment),
            "UV_NO_SYNC": "1",  # the environment is read-only
            "UV_NO_CONFIG": "1",  # uv.toml is hidden: it can hold a package index's password
        }
        if not _option(arguments, "--project", "--directory"):
            # Otherwise a pyproject.toml that code leaves in the workspace would choose the project.
            project = next(filter(_has_pyproject, folders), None)
            selection.variables["UV_PROJECT"] = str(project or selection.environment.parent)
    data = Path(variables.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    pythons = Path(variables.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python")
    if not selection.environment and os.path.isdir(pythons):
        selection.readable.append(pythons)
        selection.variables["UV_PYTHON_INSTALL_DIR"] = str(pythons)
    return selection


def _is_environment(folder: Path) -> bool:
    return environment_of(folder) == folder


def _has_pyproject(folder: Path) -> bool:
    return os.path.isfile(folder / "pyproject.toml")


def uv_cache(variables: Mapping[str, str]) -> Path:
    caches = Path(variables.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(variables.get("UV_CACHE_DIR") or caches / "uv")


def pyenv_selection(variables: Mapping[str, str], folder: Path | None) -> Selection:
    root = Path(variables.get("PYENV_ROOT") or Path.home() / ".pyenv")
    selection = Selection(variables={"PYENV_ROOT": str(root)})
    if os.path.isdir(root / "versions"):
        selection.readable.append(root)
    if folder:
        selection.readable.append(folder / ".python-version")
    if "PYENV_VERSION" in variables:
        selection.variables["PYENV_VERSION"] = variables["PYENV_VERSION"]
    return selection


def conda_selection(
    arguments: Sequence[str], variables: Mapping[str, str], cwd: Path, installations: Sequence[Path]
) -> Selection:
    """For `run` and `activate`. `installations` are the conda prefixes that the wrapper uses."""
    selection = Selection()
    roots = list(installations)
    if root := _option(arguments, "-r", "--root-prefix") or variables.get("MAMBA_ROOT_PREFIX"):
        selection.variables["MAMBA_ROOT_PREFIX"] = root
        roots.insert(0, Path(root))
    roots += [Path.home() / name for name in (".conda", "micromamba", ".local/share/mamba")]
    wanted = _option(arguments, "-p", "--prefix", "-n", "--name")
    if not wanted and "activate" in arguments:
        rest = arguments[arguments.index("activate") + 1 :]
        wanted = next((word for word in rest if not word.startswith("-")), "base")
    if not wanted:
        return selection
    if "/" in wanted or _option(arguments, "-p", "--prefix"):
        selection.environment = cwd / wanted
        return selection
    if wanted == "base":
        candidates = iter([*installations, *roots])
    else:
        candidates = _named_environments(wanted, variables, roots)
    selection.environment = next(filter(is_conda_environment, candidates), None)
    if selection.environment is None:
        selection.environment = roots[0] / "envs" / wanted
    elif wanted == "base":
        selection.variables["MAMBA_ROOT_PREFIX"] = str(selection.environment)
    else:  # the files that list a person's environments are hidden
        selection.variables["CONDA_ENVS_PATH"] = str(selection.environment.parent)
    return selection


def _named_environments(
    name: str, variables: Mapping[str, str], roots: Sequence[Path]
) -> Iterator[Path]:
    """Where a conda environment of this name could be."""
    for variable in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"):
        folders = filter(None, variables.get(variable, "").split(os.pathsep))
        yield from (Path(folder, name) for folder in folders)
    yield from (root / "envs" / name for root in roots)
    with contextlib.suppress(OSError):
        listed = os.fsdecode((Path.home() / ".conda/environments.txt").read_bytes())
        yield from (path for path in map(Path, listed.splitlines()) if path.name == name)


def _option(arguments: Sequence[str], *names: str) -> str | None:
    """The value of the first of these options, given as `--name value` or `--name=value`."""
    for word, following in zip(arguments, [*arguments[1:], None], strict=True):
        name, equals, value = word.partition("=")
        if name in names:
            return value if equals else following
    return None
