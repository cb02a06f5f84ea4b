"""One policy for both back ends: what code may read, write and run."""

import contextlib
import functools
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

from jupyter_core.paths import jupyter_config_path, jupyter_data_dir, jupyter_runtime_dir

from ..settings import ExecAgentSettings, Paths, data_dir
from ..workspace.workspace import is_private_entry
from . import installation
from .environment import search_path
from .findings import Findings

DEVICES = Path("/dev")
_GPUS = ("nvidia*", "dri", "kfd", "dxg", "accel")
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/etc", "/sys"),
    *("/nix/store", "/var/cache/fontconfig", "/var/lib/R", "/var/lib/texmf"),
    "/etc/resolv.conf",  # often a link into /run
)
# These matter when the server runs as root, who owns them.
_SYSTEM_SECRETS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/sudoers"),
    *("/etc/ssl/private", "/etc/jupyterhub", "/etc/munge", "/etc/krb5.keytab"),
)


@dataclass(frozen=True)
class Policy:
    """The deepest path that holds a file decides what code may do with it."""

    read: tuple[Path, ...]
    write: tuple[Path, ...]
    hidden: tuple[Path, ...]
    devices: tuple[Path, ...]
    network: bool
    programs: tuple[Path, ...] | None
    """The only files and folders to execute from. None: any that can be read."""
    listed: tuple[Path, ...] = ()
    """Folders on Python's path of which only some entries are readable."""
    links: tuple[Path, ...] = ()
    """The symlinks by which programs and settings name the readable and writable paths."""
    nested: bool = True
    """Whether a deeper path can take rights away inside a writable folder. Landlock's cannot."""
    inodes: tuple[int, ...] = ()
    """Rules hold for files, not names. With these, a warm kernel is seen to be out of date."""

    def access(self, path: Path) -> str | None:
        """`read`, `write`, or None for a path that is out of reach."""
        if not self.nested and _inside(path, self.write):
            return "write"
        for place in (path, *path.parents):
            for kind, paths in ((None, self.hidden), ("write", self.write), ("read", self.read)):
                if place in paths:
                    return kind
        return None


@dataclass(frozen=True)
class Reach:
    """What the settings open to code, beyond writing the workspace and reading the project."""

    writes_project: bool
    write: tuple[Path, ...]
    read: tuple[Path, ...]


def reach_of(policy: Policy, settings: ExecAgentSettings, paths: Paths) -> Reach:
    read = (_real(_named(paths, path)) for path in settings.read_paths)
    return Reach(
        writes_project=policy.access(paths.root) == "write",
        write=tuple(path for path in policy.write if path not in (paths.workspace, paths.root)),
        read=_existing(p for p in read if p in policy.read and policy.access(p) == "read"),
    )


def secret_paths(paths: Paths, named: Iterable[str | Path] = ()) -> list[Path]:
    """The server's secrets and the record, which no setting opens."""
    listed = [paths.state, data_dir(), jupyter_runtime_dir(), *named]
    listed += [Path(jupyter_data_dir(), "notebook_secret"), *_SYSTEM_SECRETS]
    listed += filter(None, [os.environ.get("JUPYTER_TOKEN_FILE")])
    for folder in map(Path, jupyter_config_path()):
        listed += folder.glob("jupyter_*config.*")
        if not folder.is_relative_to(sys.prefix):  # an environment's holds what packages ship
            listed.append(folder)
    # The server's log shows its token: think of nohup.out.
    listed += [log for log in ("/proc/self/fd/1", "/proc/self/fd/2") if os.path.isfile(log)]
    resolved = (_real(path) for path in listed)
    # A configuration folder can be the project itself. Then only its files are secret.
    return sorted({path for path in resolved if not paths.root.is_relative_to(path)})


def tool_paths(settings: ExecAgentSettings, paths: Paths) -> list[Path]:
    """What the server runs outside the sandbox. It can hold keys, and code must not change it."""
    named = [settings.tools_dir, settings.mcp_servers]
    return [_named(paths, path) for path in named if path and isinstance(path, str)]


def changeable_tools(settings: ExecAgentSettings, paths: Paths) -> list[Path]:
    """Those tool paths that hiding does not protect."""
    writable = _writable(settings, paths)
    return [
        path
        for path in tool_paths(settings, paths)
        if _through_link_in(path, writable)
        or any(folder.is_relative_to(_real(path)) for folder in writable)
        or (_inside(_real(path), writable) and not os.path.exists(path))
    ]


def is_changeable(path: Path, settings: ExecAgentSettings, paths: Paths, nested: bool) -> bool:
    """Whether confined code could have written this path, or a symlink on the way to it."""
    writable = _writable(settings, paths)

    def in_writable(real: Path) -> bool:
        if not _inside(real, writable):
            return False
        if nested and real.is_relative_to(paths.root) and real != paths.root:
            top = paths.root / real.relative_to(paths.root).parts[0]
            if _is_protected_environment(top) and not any(p.is_relative_to(top) for p in writable):
                return False
        return True

    return any(map(in_writable, (_real(path), *installation.links_on_the_way(path))))


def policy_for(
    settings: ExecAgentSettings,
    paths: Paths,
    secrets: Sequence[Path],
    found: Findings,
    nested: bool = True,
) -> Policy:
    """The policy for a kernel whose command uses what was `found`."""
    writable = _writable(settings, paths)

    def granted(listed: Iterable[str]) -> list[Path]:
        named = (_named(paths, path) for path in listed)
        return [path for path in named if not _objection(path, writable, secrets)]

    @functools.cache
    def changeable(path: Path) -> bool:
        return is_changeable(path, settings, paths, nested)

    servers, kernels = installation.servers_paths(), _installed(found, changeable)
    installed = list(dict.fromkeys([*servers, *kernels]))
    home, system = _real(Path.home()), [_real(path) for path in _SYSTEM]
    # An interpreter in ~/bin must not open the whole home folder.
    read = [path for path in map(_real, installed) if not home.is_relative_to(path)]
    read_paths, write_paths = granted(settings.read_paths), granted(settings.write_paths)
    read += [*system, paths.root, *map(_real, read_paths)]
    write = [paths.workspace, *map(_real, write_paths)]
    if any(paths.notebooks.is_relative_to(folder) for folder in write):
        read.append(paths.notebooks)

    folders = installation.editable_folders([*servers, *filterfalse(changeable, kernels)])
    editable = list(filterfalse(changeable, folders))
    listed = [
        path
        for path in map(_real, editable)
        if not home.is_relative_to(path) and not _inside(path, [*read, *write])
    ]
    read += [entry for folder in listed for entry in installation.importable(folder)]

    programs = None
    if settings.allowed_commands is not None:
        programs = _allowed_programs(settings.allowed_commands, found, changeable)
        read += [path for path in programs if not _inside(path, [*read, *write])]

    named = [*installed, *found.programs, *editable, *read_paths, *write_paths, *map(Path, _SYSTEM)]
    links = {link for path in set(named) for link in installation.links_on_the_way(path)}

    hidden = list(secrets)
    if _inside(home, system) and not _inside(home, {*read, *write} - {*system}):
        hidden += [home] * (home not in system)  # such as /usr/home/me
    for entry in entries(paths.root):
        if is_private_entry(entry.name) and not entry.is_symlink():
            if _is_protected_environment(entry):
                read.append(entry)
            elif entry not in read and entry not in write:
                hidden.append(entry)
    return Policy(
        read=_existing(path for path in read if path not in write and path not in hidden),
        write=_existing(path for path in write if path not in hidden),
        hidden=_existing(hidden),
        devices=_existing(path for name in _GPUS for path in DEVICES.glob(name)),
        network=settings.allow_network,
        programs=programs,
        listed=_existing(listed),
        links=_existing(links),
        nested=nested,
    )


def _installed(found: Findings, changeable: Callable[[Path], bool]) -> list[Path]:
    """The installations that the kernel's command needs."""
    paths = []
    for named in dict.fromkeys([*found.programs, *found.readable]):
        is_program = named in found.programs
        parts = (installation.program_paths if is_program else installation.readable_paths)(named)
        if any(map(changeable, (named, named / "bin" / "python"))):
            # Code could aim such a link at any file, to read it in its next kernel.
            parts = list(filter(installation.is_python_installation, parts))
        paths += parts
    return list(dict.fromkeys(paths))


def _allowed_programs(
    names: Sequence[str], found: Findings, changeable: Callable[[Path], bool]
) -> tuple[Path, ...]:
    environments = (folder for folder in found.environments if folder in found.readable)
    own = [folder / "bin" / name for folder in environments for name in ("python", *names)]
    programs = [
        path
        for path in (*found.programs, *own)
        if not changeable(path) or installation.is_python_installation(_real(path).parent.parent)
    ]
    programs += filter(None, map(_program, [sys.executable, "bash", "sh", *names]))
    programs += [path for lib in ("/lib", "/lib64") for path in Path(lib).glob("ld-*.so*")]
    return _existing(map(_real, programs))


def _is_protected_environment(entry: Path) -> bool:
    """One at the top of the project, such as .venv, is read-only even where the project is not."""
    is_environment = installation.environment_of(entry) == entry
    return is_environment and is_private_entry(entry.name) and not entry.is_symlink()


def ignored_settings(
    settings: ExecAgentSettings, paths: Paths, secrets: Sequence[Path]
) -> list[str]:
    """A sentence for each path or command that the owner named in vain."""
    writable, found = _writable(settings, paths), []
    for setting in ("read_paths", "write_paths"):
        for name in getattr(settings, setting):
            path = _named(paths, name)
            missing = None if os.path.exists(path) else "does not exist"
            if reason := _objection(path, writable, secrets) or missing:
                found.append(f"{setting}: {name} {reason}.")
    unknown = [name for name in settings.allowed_commands or () if not _program(name)]
    return [*found, *(f"allowed_commands: {name} is not on PATH." for name in unknown)]


def entries(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(folder.iterdir())
    return []


def _named(paths: Paths, path: str) -> Path:
    return paths.root / os.path.expanduser(path)


def _writable(settings: ExecAgentSettings, paths: Paths) -> list[Path]:
    return [paths.workspace, *(_real(_named(paths, path)) for path in settings.write_paths)]


def _objection(path: Path, writable: Sequence[Path], secrets: Sequence[Path]) -> str | None:
    if _inside(_real(path), secrets):
        return "holds the server's secrets or the record"
    if _through_link_in(path, writable):  # else code could aim it anywhere for its next kernel
        return "leads through a link that code can change, so name the link's target"
    return None


def _through_link_in(path: Path, folders: Sequence[Path], depth: int = 0) -> bool:
    for step in (*reversed(path.parents), path):
        if os.path.islink(step) and (
            depth > 10
            or _inside(_real(step.parent), folders)
            or _through_link_in(step.parent / step.readlink(), folders, depth + 1)
        ):
            return True
    return False


def _program(name: str) -> Path | None:
    if os.path.isabs(name) and os.path.isdir(name):
        return Path(name)
    found = shutil.which(name, path=search_path(os.environ))
    return Path(found).absolute() if found else None


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links


def _inside(path: Path, folders: Iterable[Path]) -> bool:
    parts = path.parts  # `is_relative_to` would take a tenth of a warm session's start
    return any(parts[: len(folder.parts)] == folder.parts for folder in folders)


def _existing(paths: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(sorted(path for path in set(paths) if os.path.exists(path)))
