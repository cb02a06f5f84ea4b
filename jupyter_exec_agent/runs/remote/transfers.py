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
from ...settings import ExecAgentSettings
from ...workspace.workspace import Workspace
from ..output.collector import OutputCollector

# Well under the 10 MiB that a gateway takes in one message.
_CHUNK_BYTES = 2**20


class _Listing(BaseModel):
    """The kernel's list of a run's files. It is validated, as code could have forged it."""

    sizes: dict[str, NonNegativeInt]
    more: NonNegativeInt
    skipped: list[tuple[str, str]] = []
    """Each name that cannot be copied, and why."""


async def fetch_run_files(
    kernel: Kernel,
    listed: object,
    output: OutputCollector,
    settings: ExecAgentSettings,
    workspace: Workspace,
    out_of_time: Callable[[], bool],
) -> None:
    """Copy what a run wrote to the same place in our workspace. Notices tell of the rest."""
    notices, folder = output.notices, output.artifact_dir
    remote_folder = f"{folder} on the kernel's machine"
    if listed is None:
        message = "The kernel did not say what the code wrote. "
        notices.add("attachment_failed", message + f"Any files are still in {remote_folder}.")
        return
    listing = _Listing.model_validate(listed)
    for name, reason in listing.skipped:
        notices.file_skipped(name, one_line(reason))
    bytes_left = settings.artifact_max_total_bytes_per_run
    bytes_left -= sum(attachment.size_bytes for attachment in output.attachments)
    over_limit: dict[str, list[str]] = {}  # the names of files, by the name of the limit
    failed = []
    for name, size in listing.sizes.items():
        path = PurePosixPath(folder, name)
        if not path.is_relative_to(folder) or ".." in path.parts:
            continue
        try:
            local_path = workspace.resolve(str(path))
            if local_path.exists():  # the disk is shared, or a display has the name
                if local_path.stat().st_size < size:
                    failed.append(f"{name} (a file here has its name)")
            elif size > settings.artifact_max_file_bytes:
                over_limit.setdefault("artifact_max_file_bytes", []).append(name)
            elif size > bytes_left:
                over_limit.setdefault("artifact_max_total_bytes_per_run", []).append(name)
            else:
                bytes_left -= size
                await _fetch_file(kernel, workspace, str(path), size, out_of_time)
        except KernelUnavailable as error:
            failed.append(f"{name} and those after it ({error.message})")
            break
        except (ExecAgentError, OSError, ValueError, KeyError) as error:
            failed.append(f"{name} ({error})")
    for setting, names in over_limit.items():
        what = f"{len(names)} file(s) were left in {remote_folder}: {one_line(', '.join(names))}"
        notices.limit_passed(setting, what, case="remote")
    if listing.more:
        what = f"{listing.more:,} more file(s) were left in {remote_folder}"
        notices.limit_passed("artifact_max_files_per_run", what, case="remote")
    if failed:
        message = f"Not copied from {remote_folder}: {one_line(', '.join(failed), 500)}"
        notices.add("attachment_failed", message)


async def _fetch_file(
    kernel: Kernel, workspace: Workspace, path: str, size: int, out_of_time: Callable[[], bool]
) -> None:
    digest = hashlib.sha256()
    expected_digest = None
    with workspace.replace(path) as file:
        for offset in range(0, size or 1, _CHUNK_BYTES):
            if size > _CHUNK_BYTES and out_of_time():
                raise OSError("the run was stopped, or reached its timeout")
            count = min(_CHUNK_BYTES, size - offset)
            chunk = await kernel.query(
                "read", path=_remote_path(kernel, path), offset=offset, count=count, size=size
            )
            data = base64.b64decode(chunk["data"])[:count]
            expected_digest = expected_digest or chunk["sha256"]
            digest.update(data)
            await workers.RUN_OUTPUTS.run(file.write, data)
        if digest.hexdigest() != expected_digest:
            raise OSError("it changed while it was copied")


async def send(kernel: Kernel, workspace: Workspace, path: str) -> int:
    """Copy a file to the same place in the kernel's workspace. Returns its size."""
    digest = hashlib.sha256()
    with workspace.open(path) as file:
        stat = os.fstat(file.fileno())
        for offset in range(0, stat.st_size or 1, _CHUNK_BYTES):
            data = await workers.FILES.run(file.read, min(_CHUNK_BYTES, stat.st_size - offset))
            digest.update(data)
            await kernel.query(
                "write",
                path=_remote_path(kernel, path),
                offset=offset,
                data=base64.b64encode(data).decode(),
                sha256=digest.hexdigest() if offset + _CHUNK_BYTES >= stat.st_size else None,
                mode=stat.st_mode,
            )
    return stat.st_size


def _remote_path(kernel: Kernel, path: str) -> str:
    return f"{kernel.capabilities.remote_workspace}/{path}"
