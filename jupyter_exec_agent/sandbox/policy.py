"""One policy for both back ends: what code may read, write and run."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from jupyter_core.paths import jupyter_config_path, jupyter_data_dir, jupyter_runtime_dir

from ..settings import ExecAgentSettings, Places, data_dir
from .environment import search_path
from .installation import editable_folders, importable, installed_paths
from .workspace import is_private_entry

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
    inodes: tuple[int, ...] = ()
    """Rules hold for files, not names. With these, a warm kernel is seen to be out of date."""

    def access(self, path: Path) -> str | None:
        """`read`, `write`, or None for a path that is out of reach."""
        for place in (path, *path.parents):
            for kind, paths in ((None, self.hidden), ("write", self.write), ("read", self.read)):
                if place in paths:
                    return kind
        return None


def secret_paths(places: Places, named: Iterable[str | Path] = ()) -> list[Path]:
    """The server's secrets and the record, which no setting opens."""
    paths = [places.state, data_dir(), jupyter_runtime_dir(), *named]
    paths += [Path(jupyter_data_dir(), "notebook_secret"), *_SYSTEM_SECRETS]
    paths += filter(None, [os.environ.get("JUPYTER_TOKEN_FILE")])
    for folder in map(Path, jupyter_config_path()):
        paths += folder.glob("jupyter_*config.*")
        if not folder.is_relative_to(sys.prefix):  # an environment's holds what packages ship
            paths.append(folder)
    # The server's log shows its token: think of nohup.out.
    paths += [log for log in ("/proc/self/fd/1", "/proc/self/fd/2") if os.path.isfile(log)]
    resolved = (_real(path) for path in paths)
    # A configuration folder can be the project itself. Then only its files are secret.
    return sorted({path for path in resolved if not places.root.is_relative_to(path)})


def tool_paths(settings: ExecAgentSettings, places: Places) -> list[Path]:
    """What the server runs outside the sandbox. It can hold keys, and code must not change it."""
    named = [settings.tools_dir, settings.mcp_servers]
    return [_named(places, path) for path in named if path and isinstance(path, str)]


def changeable_tools(settings: ExecAgentSettings, places: Places) -> list[Path]:
    """Those tool paths that hiding does not protect."""
    writable = _writable(settings, places)
    return [
        path
        for path in tool_paths(settings, places)
        if _through_link_in(path, writable)
        or any(folder.is_relative_to(_real(path)) for folder in writable)
        or (_inside(_real(path), writable) and not os.path.exists(path))
    ]


def policy_for(
    settings: ExecAgentSettings,
    places: Places,
    secrets: Sequence[Path],
    program: str,
    resource_dir: str = "",
) -> Policy:
    """The policy for a kernel that is started with `program`."""
    writable = _writable(settings, places)

    def granted(paths: Iterable[str]) -> list[Path]:
        named = (_named(places, path) for path in paths)
        return [_real(path) for path in named if not _objection(path, writable, secrets)]

    executable = _program(program) or Path(program).absolute()
    installed = installed_paths(executable, resource_dir)
    home, system = _real(Path.home()), [_real(path) for path in _SYSTEM]
    # An interpreter in ~/bin must not open the whole home folder.
    read = [_real(path) for path in installed if not home.is_relative_to(_real(path))]
    read += [*system, places.root, *granted(settings.read_paths)]
    write = [places.workspace, *granted(settings.write_paths)]
    if any(places.notebooks.is_relative_to(folder) for folder in write):
        read.append(places.notebooks)

    editable = map(_real, editable_folders(installed))
    listed = [p for p in editable if not home.is_relative_to(p) and not _inside(p, [*read, *write])]
    read += [entry for folder in listed for entry in importable(folder)]

    programs = None
    if settings.allowed_commands is not None:
        found = filter(None, map(_program, ["bash", "sh", *settings.allowed_commands]))
        loaders = [path for lib in ("/lib", "/lib64") for path in Path(lib).glob("ld-*.so*")]
        programs = _existing(map(_real, [executable, *loaders, *found]))
        read += [path for path in programs if not _inside(path, [*read, *write])]

    hidden = list(secrets)
    if _inside(home, system) and not _inside(home, {*read, *write} - {*system}):
        hidden += [home] * (home not in system)  # such as /usr/home/me
    for entry in entries(places.root):
        if is_private_entry(entry.name) and not entry.is_symlink():
            if os.path.exists(entry / "pyvenv.cfg") or os.path.isdir(entry / "conda-meta"):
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
    )


def ignored_settings(
    settings: ExecAgentSettings, places: Places, secrets: Sequence[Path]
) -> list[str]:
    """A sentence for each path or command that the owner named in vain."""
    writable, found = _writable(settings, places), []
    for setting in ("read_paths", "write_paths"):
        for name in getattr(settings, setting):
            path = _named(places, name)
            missing = None if os.path.exists(path) else "does not exist"
            if reason := _objection(path, writable, secrets) or missing:
                found.append(f"{setting}: {name} {reason}.")
    unknown = [name for name in settings.allowed_commands or () if not _program(name)]
    return [*found, *(f"allowed_commands: {name} is not on PATH." for name in unknown)]


def entries(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(folder.iterdir())
    return []


def _named(places: Places, path: str) -> Path:
    return places.root / os.path.expanduser(path)


def _writable(settings: ExecAgentSettings, places: Places) -> list[Path]:
    return [places.workspace, *(_real(_named(places, path)) for path in settings.write_paths)]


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
