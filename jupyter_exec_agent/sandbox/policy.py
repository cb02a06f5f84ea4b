"""One policy for both back ends: what code may read, write, run and see of the environment."""

import fnmatch
import importlib.util
import os
import shutil
import site
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jupyter_core.paths import jupyter_config_path, jupyter_data_dir, jupyter_runtime_dir

from ..settings import ExecAgentSettings, Places, data_dir
from .workspace import SUPPORT, is_private_entry

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/etc", "/sys"),
    *("/nix/store", "/var/cache/fontconfig", "/var/lib/R", "/var/lib/texmf"),
)
# Matters when the server runs as root, who owns these.
_SYSTEM_SECRETS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/sudoers"),
    *("/etc/ssl/private", "/etc/jupyterhub", "/etc/munge", "/etc/krb5.keytab"),
)
_GPU_DEVICES = ("nvidia*", "dri", "kfd", "dxg", "accel")
_PASSED = (
    *("PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "USER", "LOGNAME", "LD_LIBRARY_PATH"),
    *("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "R_HOME", "R_LIBS*"),
    *("CUDA_HOME", "*_VISIBLE_DEVICES", "*_NUM_THREADS", "OPENBLAS_CORETYPE"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("GDAL_DATA", "PROJ_DATA"),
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
    """The only files that may be executed. None: any that can be read."""


def secret_paths(places: Places, config_files: Iterable[str] = ()) -> list[Path]:
    """The server's secrets and the record, which no setting opens."""
    paths = [places.state, data_dir(), jupyter_runtime_dir(), *jupyter_config_path()]
    paths += [Path(jupyter_data_dir(), "notebook_secret"), *config_files, *_SYSTEM_SECRETS]
    resolved = (Path(path).resolve() for path in paths)
    # A configuration folder can be the project itself. Then only its files are secret.
    return [path for path in resolved if not places.root.is_relative_to(path)]


def policy_for(
    settings: ExecAgentSettings,
    places: Places,
    secrets: Sequence[Path],
    program: str,
    resource_dir: str,
) -> Policy:
    """The policy for a kernel that is started with `program`."""

    def owners(paths: Iterable[str]) -> list[Path]:
        return [(places.root / Path(path).expanduser()).resolve() for path in paths]

    executable = Path(shutil.which(program) or program).absolute()
    installed = [*_installation(executable), *_installation(Path(sys.executable))]
    installed += [Path(sys.prefix), Path(sys.base_prefix), Path(resource_dir or sys.prefix)]
    installed += [Path(path) for path in sys.path if path.endswith("-packages")]
    installed += [Path(p) for p in os.environ.get("PYTHONPATH", "").split(os.pathsep) if p]
    # An interpreter in ~/bin must not open the whole home folder.
    installed = [p.resolve() for p in installed if not Path.home().is_relative_to(p.resolve())]
    read = [*(Path(path).resolve() for path in (*_SYSTEM, "/etc/resolv.conf")), *installed]
    read += [places.root, places.notebooks, *owners(settings.read_paths)]
    write = [places.workspace, *owners(settings.write_paths)]

    hidden = list(secrets)
    for entry in places.root.iterdir():
        if is_private_entry(entry.name) and not entry.is_symlink():
            is_environment = os.path.exists(entry / "pyvenv.cfg") or os.path.isdir(entry / "conda-meta")
            if is_environment:
                read.append(entry)
            elif entry not in read + write:
                hidden.append(entry)

    programs = None
    if settings.allowed_commands is not None:
        found = map(shutil.which, ["bash", "sh", *settings.allowed_commands])
        loaders = [p for lib in ("/lib", "/lib64") for p in Path(lib).glob("ld-*.so*")]
        programs = _existing(Path(p).resolve() for p in [executable, *loaders, *found] if p)
    return Policy(
        read=_existing(path for path in read if path not in write + hidden),
        write=_existing(path for path in write if path not in hidden),
        hidden=_existing(hidden),
        devices=_existing(path for name in _GPU_DEVICES for path in Path("/dev").glob(name)),
        network=settings.allow_network,
        programs=programs,
    )


def _installation(executable: Path) -> list[Path]:
    """The prefix of a program, and of each program that its symlinks lead to."""
    chain = [executable]
    while chain[-1].is_symlink() and len(chain) < 10:
        chain.append(chain[-1].parent / chain[-1].readlink())
    return [
        path.parent.parent
        if path.parent.name == "bin" and path.parent.parent.name != ".local"
        else path
        for path in chain
    ]


def _existing(paths: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(sorted(path for path in set(paths) if os.path.exists(path)))


def environment(
    settings: ExecAgentSettings, workspace: Path, server: Mapping[str, str]
) -> dict[str, str]:
    patterns = [*_PASSED, *settings.pass_env]
    env = {
        name: value
        for name, value in server.items()
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
    }
    home = workspace / SUPPORT / "home"
    env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), env.get("PATH", os.defpath)])
    env.setdefault("LANG", "C.UTF-8")
    env.setdefault("HOME", str(home))
    env.update(PYTHONUSERBASE=site.getuserbase(), PYTHONUNBUFFERED="1", PYTHONUTF8="1")
    if not _has_bytecode():
        # A read-only environment cannot write its own, and would compile at every start.
        env["PYTHONPYCACHEPREFIX"] = str(home / ".cache" / "bytecode")
    return env


def _has_bytecode() -> bool:
    """Whether the installer compiled the environment, judged by a module that nothing imports."""
    spec = importlib.util.find_spec("ipykernel")
    unused = Path(spec.origin or "" if spec else "").parent / "gui" / "gtkembed.py"
    return os.path.exists(importlib.util.cache_from_source(str(unused)))
