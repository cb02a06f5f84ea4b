"""The temporary files of local kernels, and their removal even after a crash of the server."""

import contextlib
import json
import os
import shutil
import tempfile
from pathlib import Path

from ..sandbox.confinement import Confinement
from ..sandbox.private_folders import KERNELS_PREFIX


class RuntimeFolder:
    """The temporary folder that holds the private folder of each of this server's kernels.

    It is not in `state_dir`, because the path of a Unix socket must be short. A file there
    points to it, so that the next server can find it.
    """

    def __init__(self, state_dir: Path, confinement: Confinement) -> None:
        self._pointer_file = state_dir / "kernels-folder"
        self._confinement = confinement
        self._path: Path | None = None

    def ensure(self) -> Path:
        """Its path. It is made on first use, and again if something has deleted it."""
        if self._path is None or not self._path.exists():
            root = self._confinement.temporary_root()
            self._path = Path(tempfile.mkdtemp(prefix=KERNELS_PREFIX, dir=root))
            self._pointer_file.write_text(str(self._path))
        return self._path

    def remove(self, connection_dir: Path) -> None:
        """Remove ours or a crashed server's, and the connection files that lead into it."""
        if self._pointer_file.exists():
            folder = Path(self._pointer_file.read_text())
            if folder.name.startswith(KERNELS_PREFIX):
                remove_folder(folder)
                _remove_connection_files(connection_dir, folder)
        self._pointer_file.unlink(missing_ok=True)


def _remove_connection_files(connection_dir: Path, socket_folder: Path) -> None:
    for file in connection_dir.glob("kernel-*.json"):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            socket_prefix = Path(json.loads(file.read_bytes())["ip"])  # a path, with IPC
            if socket_prefix.is_relative_to(socket_folder):
                file.unlink()


def remove_folder(folder: Path) -> None:
    """Remove a folder in which code has run, and may have taken permissions off subfolders."""
    for parent, subfolders, _ in os.walk(folder):
        for name in subfolders:
            path = os.path.join(parent, name)
            if not os.path.islink(path) and not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
