"""Where a kernel's program and its packages are installed."""

import contextlib
import glob
import os
import re
import site
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

_MAX_LINKS = 40


def servers_paths() -> list[Path]:
    """The server's Python, which runs the launcher."""
    paths = [*program_paths(Path(sys.executable)), Path(sys.prefix), Path(sys.base_prefix)]
    paths += [Path(path) for path in sys.path if path.endswith("-packages")]
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return [*paths, *(Path(entry).absolute() for entry in entries if entry)]


def program_paths(program: Path) -> list[Path]:
    """The installation of a program, and of each program that its symlinks lead to."""
    chain = [program]
    while os.path.islink(chain[-1]) and len(chain) < _MAX_LINKS:
        chain.append(Path(os.path.realpath(chain[-1].parent), chain[-1].readlink()))
    paths = [path.parent.parent if has_prefix(path) else path for path in chain]
    if os.path.isfile(paths[0] / "pyvenv.cfg"):  # its Python may be a copy, and not a link
        return [*paths, *_base_installation(paths[0])]
    if version := re.fullmatch(r"python\d\.\d+", chain[-1].name):  # `pip install --user`
        paths.append(Path(site.getuserbase(), "lib", version[0], "site-packages"))
    return paths


def readable_paths(path: Path) -> list[Path]:
    """A file or folder, with the Python that it is based on if it is a virtual environment."""
    is_virtual = os.path.isfile(path / "pyvenv.cfg")
    return [path, *program_paths(path / "bin" / "python")] if is_virtual else [path]


def has_prefix(program: Path) -> bool:
    """Whether the folder above its `bin` is its own. ~/.local and ~/.cargo hold other things."""
    prefix = program.parent.parent
    return (
        program.parent.name == "bin" and prefix.name != ".local" and os.path.isdir(prefix / "lib")
    )


def environment_of(path: Path) -> Path | None:
    """The virtual or conda environment that is this path, or that has it near its top."""
    for folder in (path, *path.parents[:3]):
        if os.path.isfile(folder / "pyvenv.cfg") or os.path.isdir(folder / "conda-meta"):
            return folder
    return None


def is_python_installation(folder: Path) -> bool:
    """Whether it holds a standard library, which no virtual environment or project does."""
    return any(matching(folder, "lib*/py*/os.py"))


def matching(folder: Path, pattern: str) -> list[Path]:
    """Unlike `Path.glob`, this does not raise for a folder that the server may not enter."""
    return [folder / name for name in sorted(glob.glob(pattern, root_dir=str(folder)))]


def links_on_the_way(path: Path) -> Iterator[Path]:
    """Each symlink that is followed to reach an absolute path."""
    # With strings, since pathlib would take a third of a warm session's start here.
    reached, pending, followed = "/", str(path).split("/")[::-1], 0
    while pending and followed < _MAX_LINKS:
        step = os.path.normpath(os.path.join(reached, pending.pop()))
        try:
            target = os.readlink(step)
        except OSError:
            reached = step
        else:
            yield Path(step)
            followed += 1
            pending += target.split("/")[::-1]
            reached = "/" if os.path.isabs(target) else reached


def editable_folders(installed: Iterable[Path]) -> Iterator[Path]:
    """The folders that .pth files add to Python's path, as `pip install -e` leaves them."""
    sites = {path for path in installed if path.name.endswith("-packages")}
    sites |= {found for path in installed for found in matching(path, "lib/python*/site-packages")}
    for file in (file for folder in sites for file in matching(folder, "*.pth")):
        with contextlib.suppress(OSError, ValueError):
            lines = map(str.strip, file.read_text("utf-8").splitlines())
            folders = (file.parent / line for line in lines if line and line[0] != "#")
            yield from filter(os.path.isdir, folders)


def importable(folder: Path) -> Iterator[Path]:
    """The packages and modules in a folder. The rest of someone's checkout is not code's affair."""
    with contextlib.suppress(OSError):
        for entry in folder.iterdir():
            is_module = entry.suffix in (".py", ".so", ".egg-info")
            if not entry.is_symlink() and (is_module or os.path.exists(entry / "__init__.py")):
                yield entry


def _base_installation(environment: Path) -> list[Path]:
    with contextlib.suppress(OSError), open(environment / "pyvenv.cfg", "rb") as file:
        if home := re.search(r"^home\s*=\s*(/[^\0]*?)\s*$", os.fsdecode(file.read(8192)), re.M):
            return [path for path in [Path(home[1]).parent] if is_python_installation(path)]
    return []
