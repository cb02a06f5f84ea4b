"""Copies variables from the kernel of a person's notebook into a session.

Only fixed code runs in their kernel, and the names reach it as data. The server stores what it
sends as blobs, and only the session's confined kernel loads those.
"""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ..checkpoints.checkpointer import check_supported
from ..checkpoints.history import History, Lease
from ..checkpoints.part_writer import KnownParts
from ..checkpoints.transfer import PartReader, listening, receive
from ..errors import (
    Forbidden,
    InvalidArgument,
    KernelBusy,
    KernelUnavailable,
    NotFound,
    SessionBusy,
)
from ..inkernel.protocol import CopyArguments, StoredPart
from ..kernels.bootstrap import copy_code
from ..models import Restore
from ..outputs.bounds import one_line
from ..record.records import ReportedVariables
from ..sandbox.confinement import Confinement
from ..sessions.granted import GrantSource
from ..sessions.restore_options import RestoreOptions
from ..sessions.restorer import Restorer
from ..sessions.session import Session
from ..workers import FILES, HISTORY
from .notebook import NotebookPath
from .reader import NotebookReader

_POLL_SECS = 0.05
# An idle kernel takes this long at most to begin, even if the caller would not wait at all.
_MIN_START_SECS = 10


class _Answer(ReportedVariables):
    """A `CopyAnswer`, checked."""

    outcome: Literal["saved", "absent", "too_large"]
    manifest: int = 0
    absent: list[str] = Field(default_factory=list)


class VariableCopier:
    """It never interrupts the person's kernel, and nothing flows back to it."""

    def __init__(
        self,
        reader: NotebookReader,
        grants: GrantSource,
        history: History,
        restorer: Restorer,
        is_agents_kernel: Callable[[str], bool],
        confinement: Confinement,
    ) -> None:
        self._loader = reader.loader
        self._jupyter = reader.jupyter
        self._grants = grants
        self._history = history
        self._restorer = restorer
        self._is_agents_kernel = is_agents_kernel
        self._confinement = confinement

    async def copy(
        self,
        session: Session,
        given: str,
        names: Sequence[str],
        options: RestoreOptions,
        wait_secs: float,
    ) -> Restore:
        session.check_open()
        check_supported(session.record)
        path = await FILES.run(self._loader.locate, given)
        self._check_granted(session, path)
        if job := next((run for run in session.runs.values() if run.record.background), None):
            raise SessionBusy(f"Job {job.id} is using the session.", "Wait for it, or cancel it.")
        kernel = await self._find_kernel(path)
        async with self._history.lease() as lease:
            parts = await self._fetch(kernel, path, list(dict.fromkeys(names)), lease, wait_secs)
            self._check_granted(session, path)  # the wait may have been long
            answer = await HISTORY.run(_read_answer, parts, lease, path)
            if answer.outcome == "too_large":
                raise self._history.quota_error()
            if answer.outcome == "absent":
                raise _no_such_names(path, answer)
            return await self._restorer.add(session, path.name, answer.manifest, parts, options)

    def _check_granted(self, session: Session, path: NotebookPath) -> None:
        if f"kernel {path.real}" not in self._grants.labels(session.id):
            raise Forbidden(
                f"Copying variables from the kernel of {path.name} takes the person's consent.",
                f'Call execution_request_access(session_id="{session.id}", '
                f'kernel_of="{path.name}", reason="…").',
            )

    async def _find_kernel(self, path: NotebookPath) -> Any:
        kernel = await self._jupyter.kernel_of(path.real)
        if kernel is None:
            raise NotFound(
                f"{path.name} has no running kernel, and so no variables.",
                "Ask the person to open and run it, or run its cells with notebook_run.",
            )
        if self._is_agents_kernel(kernel.kernel_id):
            raise InvalidArgument(
                f"{path.name} is attached to the kernel of an agent's session.",
                "Fork that session.",
            )
        is_local = type(getattr(kernel, "provisioner", None)).__name__ == "LocalProvisioner"
        if not is_local or kernel.kernel_spec.language.lower() != "python":
            raise InvalidArgument(
                f"The kernel of {path.name} is not a Python on this machine.",
                "Ask the person to save the data to a file.",
            )
        return kernel

    async def _fetch(
        self, kernel: Any, path: NotebookPath, names: list[str], lease: Lease, wait_secs: float
    ) -> list[StoredPart]:
        """If their next cell gets in first, our request later finds no socket, and does nothing."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + wait_secs
        busy = KernelBusy(
            f"The kernel of {path.name} was busy for {wait_secs:g} s, and was not interrupted.",
            "Call again later, or with a larger wait_secs.",
        )
        while kernel.execution_state == "busy":
            if loop.time() >= deadline:
                raise busy
            await asyncio.sleep(_POLL_SECS)
        max_bytes = self._history.max_bytes
        try:
            async with self._socket_path() as socket, _client_of(kernel) as client:
                with listening(socket) as listener:
                    arguments = CopyArguments(socket=str(socket), names=names, max_bytes=max_bytes)
                    asking = asyncio.create_task(_ask(client, arguments))
                    try:
                        reader = PartReader(lease, KnownParts([]), max_bytes)
                        secs = max(deadline - loop.time(), _MIN_START_SECS)
                        parts = await receive(listener, asking, reader, secs)
                        await asyncio.wait([asking], timeout=_MIN_START_SECS)
                        if asking.done() and (failure := asking.result()):
                            raise ValueError(failure)
                        return parts
                    finally:
                        asking.cancel()
                        await asyncio.gather(asking, return_exceptions=True)
        except SessionBusy:
            raise busy from None
        except (OSError, ValueError) as error:
            raise _not_sent(path, one_line(str(error), 400)) from None

    @contextlib.asynccontextmanager
    async def _socket_path(self) -> AsyncIterator[Path]:
        """In a folder that no session can reach into."""
        root = await FILES.run(self._confinement.temporary_root)
        with tempfile.TemporaryDirectory(prefix="c", dir=root) as folder:
            yield Path(folder, "s")


@contextlib.asynccontextmanager
async def _client_of(kernel: Any) -> AsyncIterator[Any]:
    client = kernel.client()
    client.start_channels(iopub=False, stdin=False, hb=False, control=False)
    try:
        yield client
    finally:
        client.shell_channel.stop()


async def _ask(client: Any, arguments: CopyArguments) -> str | None:
    """Returns why it failed. An expression, unlike a cell, enters no history and no cache."""
    while True:
        client.execute(
            "",
            silent=True,
            store_history=False,
            user_expressions={"copy": copy_code(arguments)},
            allow_stdin=False,
            stop_on_error=False,
        )
        reply = (await client.get_shell_msg())["content"]
        if reply["status"] != "aborted":  # as it is when the person's cell ahead of it fails
            break
        await asyncio.sleep(_POLL_SECS)
    result = reply.get("user_expressions", {}).get("copy", reply)
    return None if result["status"] == "ok" else f"{result.get('ename')}: {result.get('evalue')}"


def _read_answer(parts: list[StoredPart], lease: Lease, path: NotebookPath) -> _Answer:
    if not parts or not parts[-1]["label"].startswith("(answer)"):
        raise _not_sent(path, "it was interrupted, or has exited")
    with lease.blobs.open(parts[-1]["blob"]) as file:
        return _Answer.model_validate_json(file.read())


def _not_sent(path: NotebookPath, cause: str) -> KernelUnavailable:
    return KernelUnavailable(
        f"The kernel of {path.name} did not send the variables: {cause}.",
        "Nothing has changed. Call again, or ask the person to save the data to a file.",
    )


def _no_such_names(path: NotebookPath, answer: _Answer) -> NotFound | InvalidArgument:
    more = (
        f" and {answer.count - len(answer.names):,} more"
        if answer.count > len(answer.names)
        else ""
    )
    present = f"It has: {', '.join(answer.names) or 'none'}{more}."
    hint = "Pass some of those as names. They are plain names, and not expressions."
    if not answer.names:
        hint = "It may have been restarted. Ask the person to run it, or use notebook_run."
    if not answer.absent:
        return InvalidArgument(f"names: say what to copy from {path.name}. {present}", hint)
    absent = one_line(", ".join(map(repr, answer.absent)), 300)
    return NotFound(f"The kernel of {path.name} has no {absent}. {present}", hint)
