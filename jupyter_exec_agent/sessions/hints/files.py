"""Rules for file operations that work in a terminal and not in the sandbox."""

import re

from . import source
from .evidence import Evidence

_CROSS_DEVICE = re.compile(
    r"(?m)^(?:.*\[Errno 18\] |ln: .*|.*reason ')(?:Invalid c|C)ross-device link.*"
)
_OWNER_NOT_SET = re.compile(
    r"(?m)^(?:tar: .*: Cannot change ownership|cp: failed to preserve ownership"
    r"|warning: +cannot set UID)"
)
_CHOWN = re.compile(r"(?m)(?:^|[;&|(]|\b(?:then|do|sudo|xargs|exec) )[ \t]*(chown|chgrp) ")
_TAR_REFUSED = re.compile(r"(?m)^tar: (.+): Cannot (?:open|mkdir): Permission denied")


def cross_device(evidence: Evidence) -> str | None:
    """The code renames or links a file from one mount to another."""
    if not _CROSS_DEVICE.search(evidence.errors):
        return None
    return (
        "A rename or a hard link cannot cross mounts, and $TMPDIR, the workspace and the project "
        "can each be a mount of its own. Use shutil.move or shutil.copyfile (mv or cp in a shell). "
        "To replace a file atomically, create the temporary file beside it: "
        "tempfile.NamedTemporaryFile(dir=os.path.dirname(os.path.abspath(target)), delete=False)."
    )


def owner_not_preserved(evidence: Evidence) -> str | None:
    """Root fails to keep a file's owner. It happens only on CPUs without our seccomp filter."""
    if not (evidence.context.is_root and _OWNER_NOT_SET.search(evidence.errors)):
        return None
    return (
        "Confined code runs as root without the right to set a file's owner. "
        "Use tar --no-same-owner, cp --preserve=mode,timestamps, or unzip without -X."
    )


def chown_ignored(evidence: Evidence) -> str | None:
    """The sandbox fakes chown's success so that tar works. Code that calls it must be told."""
    if not evidence.context.ignores_chown:
        return None
    calls = source.find_matches(evidence.code, r"\b(?:os|shutil)\.(?P<value>[fl]?chown)\(")
    if not (calls or _CHOWN.search(source.shell_commands(evidence.code))):
        return None
    return (
        "Confined code cannot change a file's owner or group. As root, chown reports success and "
        "changes nothing. The person can run it outside the session."
    )


def read_only_folder_in_archive(evidence: Evidence) -> str | None:
    """As root, GNU tar creates a folder with its read-only mode, and then writes into it."""
    context = evidence.context
    refused = _TAR_REFUSED.search(evidence.errors) if context.is_root else None
    if not refused:
        return None
    folder = source.working_folder(evidence)
    if not folder:
        return None
    path = context.disk.resolve(folder / refused[1])
    is_blocked = context.disk.is_read_only(path.parent) and not context.disk.exists(path)
    if not (is_blocked and context.access(path) == "write"):
        return None
    return (
        f"The folder {path.parent} is read-only. tar expects root to write there anyway, but "
        "confined code has no such right. Extract into a new folder with "
        "`python -m tarfile -e ARCHIVE FOLDER`, which sets folders' modes last."
    )
