"""The kernel's side of moving files, for a kernel that may share no disk with the server."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import os
import tempfile
from typing import Any, BinaryIO


def settle(cwd: str) -> dict[str, Any]:
    """The folder in which the kernel was started becomes its workspace."""
    workspace = os.getcwd()
    if not os.access(workspace, os.W_OK | os.X_OK):
        workspace = os.path.realpath(tempfile.mkdtemp(prefix="exec-agent-"))
    folder = os.path.join(workspace, cwd)
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    return {"workspace": workspace}


def listing(folder: str, limit: int) -> dict[str, Any]:
    """The sizes of the first regular files by path, summaries first, and how many more exist."""
    sizes, skipped = {}, []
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
    first = sorted(sizes, key=lambda name: (not name.endswith("-summary.md"), name))[:limit]
    return {
        "sizes": {name: sizes[name] for name in first},
        "more": len(sizes) - len(first),
        "skipped": skipped[:limit],
    }


def read(path: str, offset: int, count: int, size: int) -> dict[str, Any]:
    """A chunk. With the first comes the hash of the file's first `size` bytes."""
    with open(path, "rb") as file:
        whole = {"sha256": _sha256(file, size)} if offset == 0 else {}
        file.seek(offset)
        return {**whole, "data": base64.b64encode(file.read(count)).decode()}


def write(path: str, offset: int, data: str, sha256: str | None, mode: int) -> dict[str, Any]:
    """A chunk. The last has the hash, and the file takes its place only if that matches."""
    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name[:50]}.draft")
    os.makedirs(folder, exist_ok=True)
    try:
        with open(draft, "r+b" if offset else "w+b") as file:
            file.seek(offset)
            file.write(base64.b64decode(data))
            if sha256 is None:
                return {}
            if _sha256(file, file.tell()) != sha256:
                raise OSError("its hash did not match")
        os.chmod(draft, os.stat(draft).st_mode | mode & 0o111)
        os.replace(draft, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise
    return {}


def _sha256(file: BinaryIO, size: int) -> str:
    digest = hashlib.sha256()
    file.seek(0)
    while block := file.read(min(2**20, size - file.tell())):
        digest.update(block)
    return digest.hexdigest()
