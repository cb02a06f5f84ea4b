"""The kernel's side of moving files, for a kernel that may share no disk with the server."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import os
import tempfile
from typing import BinaryIO

from .protocol import (
    EnterWorkspaceAnswer,
    EnterWorkspaceArguments,
    FileListing,
    ReadAnswer,
    ReadArguments,
    WriteAnswer,
    WriteArguments,
)

_BLOCK_BYTES = 2**20
_EXECUTE_BITS = 0o111
# Few enough that the name of a file's temporary copy is never too long.
_TEMPORARY_NAME_CHARS = 50


def enter_workspace(arguments: EnterWorkspaceArguments) -> EnterWorkspaceAnswer:
    """The workspace is the folder where the kernel started, or a new one if that is read-only."""
    workspace = os.getcwd()
    if not os.access(workspace, os.W_OK | os.X_OK):
        workspace = os.path.realpath(tempfile.mkdtemp(prefix="exec-agent-"))
    folder = os.path.join(workspace, arguments["cwd"])
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    return {"workspace": workspace}


def listing(folder: str, limit: int) -> FileListing:
    """Up to `limit` regular files: the summaries first, and then the others in order of path."""
    sizes = {}
    skipped = []
    for parent, _, names in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            name = os.path.relpath(path, folder)
            printable = os.fsencode(name).decode(errors="backslashreplace")
            if printable != name:
                skipped.append((printable, "its name is not UTF-8"))
            elif os.path.islink(path) or not os.path.isfile(path):
                skipped.append((name, "it is a link or a special file"))
            else:
                with contextlib.suppress(OSError):
                    sizes[name] = os.path.getsize(path)
    listed = sorted(sizes, key=lambda name: (not name.endswith("-summary.md"), name))[:limit]
    return {
        "sizes": {name: sizes[name] for name in listed},
        "more": len(sizes) - len(listed),
        "skipped": skipped[:limit],
    }


def read(chunk: ReadArguments) -> ReadAnswer:
    answer: ReadAnswer = {"data": ""}
    with open(chunk["path"], "rb") as file:
        if chunk["offset"] == 0:
            answer["sha256"] = _sha256(file, chunk["size"])
        file.seek(chunk["offset"])
        answer["data"] = base64.b64encode(file.read(chunk["count"])).decode()
    return answer


def write(chunk: WriteArguments) -> WriteAnswer:
    """Chunks go to a temporary file, which takes the path after the last if the hash matches."""
    folder, name = os.path.split(chunk["path"])
    temporary = os.path.join(folder, f".{name[:_TEMPORARY_NAME_CHARS]}.draft")
    os.makedirs(folder, exist_ok=True)
    try:
        with open(temporary, "r+b" if chunk["offset"] else "w+b") as file:
            file.seek(chunk["offset"])
            file.write(base64.b64decode(chunk["data"]))
            if chunk["sha256"] is None:
                return {}
            if _sha256(file, file.tell()) != chunk["sha256"]:
                raise OSError("its hash did not match")
        os.chmod(temporary, os.stat(temporary).st_mode | (chunk["mode"] & _EXECUTE_BITS))
        os.replace(temporary, chunk["path"])
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
    return {}


def _sha256(file: BinaryIO, size: int) -> str:
    """Of the file's first `size` bytes."""
    digest = hashlib.sha256()
    file.seek(0)
    while block := file.read(min(_BLOCK_BYTES, size - file.tell())):
        digest.update(block)
    return digest.hexdigest()
