"""Where a kernel's program and its packages are installed."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path


def installed_paths(executable: Path, resource_dir: str) -> list[Path]:
    """What the kernel needs, and the server's Python, which runs the launcher."""
    paths = [*_prefixes(executable), *_prefixes(Path(sys.executable))]
    paths += map(Path, (sys.prefix, sys.base_prefix, resource_dir or sys.prefix))
    paths += [Path(path) for path in sys.path if path.endswith("-packages")]
    paths += map(Path, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    return list(dict.fromkeys(paths))


def editable_folders(installed: Iterable[Path]) -> Iterator[Path]:
    """The folders that .pth files add to Python's path, as `pip install -e` leaves them."""
    sites = {path for path in installed if path.name.endswith("-packages")}
    sites |= {site for path in installed for site in path.glob("lib/python*/site-packages")}
    for file in (file for site in sites for file in site.glob("*.pth")):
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


def _prefixes(executable: Path) -> list[Path]:
    """The prefix of a program, and of each program that its symlinks lead to."""
    chain = [executable]
    while chain[-1].is_symlink() and len(chain) < 10:
        chain.append(chain[-1].parent / chain[-1].readlink())

    def has_prefix(path: Path) -> bool:  # ~/.local and ~/.cargo hold more than a program's parts
        prefix = path.parent.parent
        return path.parent.name == "bin" and prefix.name != ".local" and (prefix / "lib").is_dir()

    return [path.parent.parent if has_prefix(path) else path for path in chain]
