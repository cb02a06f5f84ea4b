"""What a rule may look at. Rules reach the machine only through these objects."""

import contextlib
import itertools
import os
import re
import stat
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from ...sandbox.remedies import ONLY_SETTINGS, Remedies

_MAX_SEARCH_SECS = 0.25
_MAX_ENTRIES_PER_FOLDER = 2000
_SKIPPED = re.compile(r"\..*|node_modules|site-packages|__pycache__")


class Disk:
    """Read-only questions about files. A path that cannot be examined counts as missing."""

    def resolve(self, path: Path) -> Path:
        try:
            return Path(os.path.realpath(path))
        except (OSError, ValueError):
            return path

    def exists(self, path: Path) -> bool:
        return os.path.exists(path)

    def is_folder(self, path: Path) -> bool:
        return os.path.isdir(path)

    def is_read_only(self, path: Path) -> bool:
        """Whether its mode bits deny write access to its owner."""
        try:
            return not path.stat().st_mode & stat.S_IWUSR
        except (OSError, ValueError):
            return False

    def find(self, folder: Path, name: str) -> list[Path]:
        """Files of this name in any case, nearest first. It gives up on a large tree."""
        found = []
        folders = deque([folder])
        deadline = time.monotonic() + _MAX_SEARCH_SECS
        while folders and time.monotonic() < deadline:
            with contextlib.suppress(OSError), os.scandir(folders.popleft()) as entries:
                for entry in itertools.islice(entries, _MAX_ENTRIES_PER_FOLDER):
                    if entry.name.lower() == name.lower():
                        found.append(Path(entry.path))
                    elif entry.is_dir(follow_symlinks=False) and not _SKIPPED.fullmatch(entry.name):
                        folders.append(Path(entry.path))
        return found

    def head(self, path: Path, size: int) -> bytes:
        """The first bytes of a regular file, and otherwise none. `path` must be resolved."""
        if not os.path.isfile(path):
            return b""
        try:
            # Code may have replaced the file meanwhile, with a link or a FIFO that would block.
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                return file.read(size) or b""
        except OSError:
            return b""


@dataclass(frozen=True)
class Context:
    """A run's sandbox and folders. Slow facts are functions, as most runs need none of them."""

    is_local: bool
    is_confined: bool
    grants_only: bool
    """As in `SandboxBackend`. It is true of Landlock."""
    has_network: bool
    is_root: bool
    ignores_chown: bool
    """Whether the sandbox makes chown succeed without doing anything."""
    project: Path
    workspace: Path
    cwd: Path
    """Where the run started. Its code may have moved elsewhere."""
    session_home: Path | None
    """None if code has the person's own home folder."""
    real_home: Path
    withheld: Callable[[], Collection[str]]
    """The names of the server's variables that the kernel lacks, and `pass_env` could pass."""
    access: Callable[[Path], str | None]
    """What confined code may do with a resolved path: `read`, `write` or None."""
    disk: Disk
    remedies: Remedies = ONLY_SETTINGS
    in_project: bool = False

    def can_read(self, path: Path) -> bool:
        """Whether it exists for the code, which must not learn of files that are hidden from it."""
        if not self.disk.exists(path):
            return False
        return not self.is_confined or self.access(self.disk.resolve(path)) is not None


@dataclass(frozen=True)
class Code:
    """A run's code, which may be truncated, and its language."""

    text: str
    language: str


@dataclass(frozen=True)
class Evidence:
    """What is known about a run that has ended."""

    code: Code
    earlier_code: tuple[Code, ...]
    """The code of the session's recent runs, newest first."""
    status: str
    errors: str
    """The end of stderr, and the exception's type and message. It holds no source lines."""
    traceback: str
    """The full traceback, with the frames of libraries."""
    is_denied: bool
    """Whether the notice `sandbox_denied` already explains the run."""
    context: Context
    earlier_attachments: tuple[str, ...] = ()
    """The workspace paths of the session's recent attachments, newest first."""

    @property
    def failed(self) -> bool:
        return self.status != "completed"
