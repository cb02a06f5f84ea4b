"""The files that are hidden from code whatever the settings say: secrets and the record."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from jupyter_core.paths import jupyter_config_path, jupyter_data_dir, jupyter_runtime_dir

from ..settings import Paths, data_dir
from .filesystem import real_path

# These matter when the server runs as root, who owns them.
_SYSTEM_SECRETS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/sudoers"),
    *("/etc/ssl/private", "/etc/jupyterhub", "/etc/munge", "/etc/krb5.keytab"),
)
_STDOUT_AND_STDERR = ("/proc/self/fd/1", "/proc/self/fd/2")


def secret_paths(paths: Paths, extra: Iterable[str | Path] = ()) -> list[Path]:
    """The real paths of the usual secrets, and of the `extra` ones."""
    secrets = [paths.state, data_dir(), jupyter_runtime_dir(), *extra]
    secrets += [Path(jupyter_data_dir(), "notebook_secret"), *_SYSTEM_SECRETS]
    if token_file := os.environ.get("JUPYTER_TOKEN_FILE"):
        secrets.append(token_file)
    for folder in map(Path, jupyter_config_path()):
        secrets += folder.glob("jupyter_*config.*")
        # An environment's own configuration folder holds only what packages ship.
        if not folder.is_relative_to(sys.prefix):
            secrets.append(folder)
    # The server's log shows its token, and may be redirected to a file such as nohup.out.
    secrets += [log for log in _STDOUT_AND_STDERR if os.path.isfile(log)]
    # A configuration folder can be the project itself. Then only its files are secret.
    return sorted({path for path in map(real_path, secrets) if not paths.root.is_relative_to(path)})
