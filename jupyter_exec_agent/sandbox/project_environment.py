"""Finds the Python environment that a project keeps in its own folder. It runs nothing."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..errors import KernelUnavailable
from .filesystem import glob_in, real_path
from .installation import environment_of, is_conda_environment

# In order of preference. Any other at the top, or in one of the last folders, comes after them.
_USUAL_NAMES = (".venv", ".pixi/envs/default", "venv", ".conda", "env", ".env")
_OTHER_PLACES = ("*", ".*", ".pixi/envs/*", "envs/*", ".conda/envs/*")


@dataclass(frozen=True)
class ProjectEnvironment:
    """A virtual, conda or pixi environment."""

    folder: Path
    base_python: Path
    """The interpreter itself, of which a virtual environment has only a link or a copy."""
    library_name: str
    """As in `lib/python3.12`. Compiled packages suit only a Python with the same."""
    site_folders: tuple[Path, ...]
    is_made_by_uv: bool

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def has_ipykernel(self) -> bool:
        return any(os.path.isdir(folder / "ipykernel") for folder in self.site_folders)


def environments_in(project: Path) -> Iterator[Path]:
    """The folders that hold one, the preferred first."""
    others = (folder for pattern in _OTHER_PLACES for folder in glob_in(project, pattern))
    for folder in dict.fromkeys([*(project / name for name in _USUAL_NAMES), *others]):
        if environment_of(folder) == folder:
            yield folder


def find_environment(project: Path, may_use: Callable[[Path], bool]) -> ProjectEnvironment | None:
    """Raises if the preferred one is broken, as another Python would give misleading results."""
    for folder in environments_in(project):
        has_python = os.path.lexists(folder / "bin" / "python") or not is_conda_environment(folder)
        if has_python and may_use(folder):
            return _describe(folder)
    return None


def _describe(folder: Path) -> ProjectEnvironment:
    python = real_path(folder / "bin" / "python")
    sites = glob_in(folder, "lib/py*/site-packages")
    sites = [site for site in sites if not site.parent.is_symlink()]  # conda adds python3.1
    if not (sites and os.access(python, os.X_OK)):
        raise KernelUnavailable(
            f"The project's environment {folder} has no working bin/python. It may come from "
            "another machine, or its Python may have been removed.",
            "Ask the person to make it again, or pass kernel_name to use an installed kernel.",
        )
    site = next((site for site in sites if site.parent.name == python.name), sites[-1])
    name = site.parent.name
    config = _read_config(folder / "pyvenv.cfg")
    if python.is_relative_to(real_path(folder)) and "home" in config:
        python = real_path(Path(config["home"], name))
    site_folders = [site]
    if config.get("include-system-site-packages", "").lower() == "true":
        site_folders += glob_in(python.parent.parent, f"lib/{name}/site-packages")
    return ProjectEnvironment(folder, python, name, tuple(site_folders), "uv" in config)


def _read_config(path: Path) -> dict[str, str]:
    with contextlib.suppress(OSError):
        pairs = (line.partition("=") for line in os.fsdecode(path.read_bytes()).splitlines())
        return {key.strip(): value.strip() for key, _, value in pairs}
    return {}
