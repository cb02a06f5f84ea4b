"""Moves files to and from a remote kernel over its own channel, in chunks and hashed."""

import base64
import hashlib
import os
from collections.abc import Callable
from pathlib import PurePosixPath

from pydantic import BaseModel, NonNegativeInt

from ... import workers
from ...errors import ExecAgentError, KernelUnavailable
from ...kernels.kernel import Kernel
from ...outputs.bounds import one_line
from ...workspace.workspace import Workspace
from ..output.attachments import RunFiles

# Well under the 10 MiB that a gateway takes in one message.
_CHUNK_BYTES = 2**20


class _Listing(BaseModel):
    sizes: dict[str, NonNegativeInt]
    more: NonNegativeInt
    skipped: list[tuple[str, str]] = []
    """Each name that cannot be copied, and why."""


async def fetch(
    kernel: Kernel, files: RunFiles, listed: object, out_of_time: Callable[[], bool]
) -> None:
    """Copy what a run wrote to the same place in our workspace. Notices tell of the rest."""
    settings, there = files.settings, f"{files.artifacts} on the kernel's machine"
    if listed is None:
        message = f"The kernel did not say what the code wrote. Any files are still in {there}."
        files.record.notify("attachment_failed", message)
        return
    listing = _Listing.model_validate(listed)
    for name, reason in listing.skipped:
        files.skip(name, one_line(reason))
    room = settings.artifact_max_total_bytes_per_run
    room -= sum(attachment.size_bytes for attachment in files.record.attachments)
    left: dict[str, list[str]] = {}
    failed = []
    for name, size in listing.sizes.items():
        path = PurePosixPath(files.artifacts, name)
        if not path.is_relative_to(files.artifacts) or ".." in path.parts:
            continue
        try:
            ours = files.workspace.resolve(str(path))
            if ours.exists():  # the disk is shared, or a display has the name
                if ours.stat().st_size < size:
                    failed.append(f"{name} (a file here has its name)")
            elif size > settings.artifact_max_file_bytes:
                left.setdefault("artifact_max_file_bytes", []).append(name)
            elif size > room:
                left.setdefault("artifact_max_total_bytes_per_run", []).append(name)
            else:
                room -= size
                await _fetch_one(kernel, files.workspace, str(path), size, out_of_time)
        except KernelUnavailable as error:
            failed.append(f"{name} and those after it ({error.message})")
            break
        except (ExecAgentError, OSError, ValueError, KeyError) as error:
            failed.append(f"{name} ({error})")
    for setting, names in left.items():
        what = f"{len(names)} file(s) were left in {there}: {one_line(', '.join(names))}"
        files.report_limit(setting, what, "remote")
    if listing.more:
        what = f"{listing.more:,} more file(s) were left in {there}"
        files.report_limit("artifact_max_files_per_run", what, "remote")
    if failed:
        message = f"Not copied from {there}: {one_line(', '.join(failed), 500)}"
        files.record.notify("attachment_failed", message)


async def _fetch_one(
    kernel: Kernel, workspace: Workspace, path: str, size: int, out_of_time: Callable[[], bool]
) -> None:
    digest, promised = hashlib.sha256(), None
    with workspace.replace(path) as file:
        for offset in range(0, size or 1, _CHUNK_BYTES):
            if size > _CHUNK_BYTES and out_of_time():
                raise OSError("the run was stopped, or reached its timeout")
            count = min(_CHUNK_BYTES, size - offset)
            chunk = await kernel.query(
                "read", path=f"{kernel.workspace}/{path}", offset=offset, count=count, size=size
            )
            data = base64.b64decode(chunk["data"])[:count]
            promised = promised or chunk["sha256"]
            digest.update(data)
            await workers.RUN_OUTPUTS.run(file.write, data)
        if digest.hexdigest() != promised:
            raise OSError("it changed while it was copied")


async def send(kernel: Kernel, workspace: Workspace, path: str) -> int:
    """Copy a file to the same place in the kernel's workspace. Returns its size."""
    digest, there = hashlib.sha256(), f"{kernel.workspace}/{path}"
    with workspace.open(path) as file:
        found = os.fstat(file.fileno())
        for offset in range(0, found.st_size or 1, _CHUNK_BYTES):
            data = await workers.FILES.run(file.read, min(_CHUNK_BYTES, found.st_size - offset))
            digest.update(data)
            await kernel.query(
                "write",
                path=there,
                offset=offset,
                data=base64.b64encode(data).decode(),
                sha256=digest.hexdigest() if offset + _CHUNK_BYTES >= found.st_size else None,
                mode=found.st_mode,
            )
    return found.st_size
