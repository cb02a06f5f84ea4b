"""Edits, writes and deletes one file for a file tool, and keeps what was there."""

import contextlib
import errno
import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from ...errors import InvalidArgument, NotFound, OutsideSandbox, StorageUnavailable, TooLarge
from ...file_history.diffs import diff_of
from ...file_history.manager import FileHistory
from ...file_history.text_edits import MAX_EDITED_BYTES, TextEdit, replace_text
from ...file_history.transaction import Transaction
from ...file_history.undo import with_missing_folders
from ...models import FileAction
from ...outputs.bounds import valid_text
from ...record.file_changes import FileVersion
from ...record.records import EditRecord, new_run_id
from ...runs.file_run import FileRunRequest
from ...settings import KiB, MiB
from ...workers import HISTORY, ShieldedTasks
from ...workspace.descriptors import FILE_FLAGS, open_parent
from ..session import Session
from .recorder import FileRunRecorder

T = TypeVar("T")

_MAX_RECORDED_CHARS = 16 * KiB
_FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EIO)


@dataclass(frozen=True)
class FileCall:
    """A file that the caller may write. Without a session, nothing is recorded."""

    path: Path
    """Absolute, and without symlinks before its last part."""
    name: str
    """As the caller gave it."""
    session: Session | None
    user: str | None


class FileTools:
    """Each method returns the id of the run that records it, with its own result."""

    def __init__(self, files: FileHistory, recorder: FileRunRecorder, workspace: Path) -> None:
        self._workspace = workspace
        self._files = files
        self._recorder = recorder
        self._tasks = ShieldedTasks()

    async def stop(self) -> None:
        await self._tasks.wait()

    async def edit(
        self, call: FileCall, old: str, new: str, *, replace_all: bool
    ) -> tuple[str | None, TextEdit]:
        def prepare(present: FileVersion | None) -> TextEdit:
            return replace_text(_read(call, present), call.name, old, new, replace_all=replace_all)

        def write(transaction: Transaction, edit: TextEdit) -> None:
            transaction.write(str(call.path), edit.content)

        # The record gets only the agent's own words, as it is exported and the file's are not.
        diff = await HISTORY.run(diff_of, f"{old}\n", f"{new}\n", _MAX_RECORDED_CHARS)
        lines = [line for line in diff.text.splitlines() if not line.startswith("@@")]
        details = "\n".join([*lines, "…"] if diff.is_truncated else lines)

        def describe(request: FileRunRequest, edit: TextEdit) -> FileRunRequest:
            return replace(request, details=details, edit=self._repeatable(call, old, new, edit))

        return await self._tasks.run(self._change(call, "edit", prepare, write, describe))

    async def write(self, call: FileCall, content: bytes) -> str | None:
        def prepare(present: FileVersion | None) -> None:
            if present:
                _check_is_writable_file(call, present)

        def write(transaction: Transaction, _: None) -> None:
            for folder in sorted(with_missing_folders([str(call.path)]) - {str(call.path)}):
                transaction.make_folder(folder)
            transaction.write(str(call.path), content)

        run_id, _ = await self._tasks.run(self._change(call, "write", prepare, write))
        return run_id

    async def delete(self, call: FileCall) -> tuple[str | None, int]:
        """Its result is the size that the file had."""

        def prepare(present: FileVersion | None) -> int:
            if present is None:
                raise _no_such_file(call)
            if present.kind == "folder":
                raise _is_a_folder(call)
            return present.size

        def delete(transaction: Transaction, _: int) -> None:
            transaction.remove(str(call.path))

        return await self._tasks.run(self._change(call, "delete", prepare, delete))

    def _repeatable(self, call: FileCall, old: str, new: str, edit: TextEdit) -> EditRecord | None:
        """Code may have written the file, and would then write its old text again in a replay."""
        if not call.path.is_relative_to(self._workspace) or len(old + new) > _MAX_RECORDED_CHARS:
            return None
        if edit.old_content.replace(old.encode(), new.encode()) != edit.content:
            return None  # it has another encoding, or other line ends
        path = str(call.path.relative_to(self._workspace))
        digest = hashlib.sha256(edit.old_content).hexdigest()
        return EditRecord(path=valid_text(path), sha256=digest, old=old, new=new)

    async def _change(
        self,
        call: FileCall,
        action: FileAction,
        prepare: Callable[[FileVersion | None], T],
        act: Callable[[Transaction, T], None],
        describe: Callable[[FileRunRequest, T], FileRunRequest] = lambda request, _: request,
    ) -> tuple[str | None, T]:
        """A call that `prepare` refuses has changed nothing, and is not recorded."""
        run_id, session, path = new_run_id(), call.session, str(call.path)
        paths = await HISTORY.run(with_missing_folders, [path])

        def look() -> T:
            with as_refusal(call.name):
                return prepare(transaction.look(paths, any_size=action != "edit")[path])

        def change() -> None:
            with as_refusal(call.name), transaction.recording(paths):
                act(transaction, prepared)

        async with contextlib.AsyncExitStack() as stack:
            transaction = await stack.enter_async_context(
                self._files.transaction(run_id, session.id if session else None, paths)
            )
            prepared = await HISTORY.run(look)
            if session:
                description = f"{action.capitalize()} {call.name}"
                request = FileRunRequest(run_id, action, description, call.user)
                request = await HISTORY.run(describe, request, prepared)
                await stack.enter_async_context(self._recorder.recording(session, request))
            await HISTORY.run(change)
        return run_id if session else None, prepared


def _read(call: FileCall, present: FileVersion | None) -> bytes:
    if present is None:
        raise _no_such_file(call)
    _check_is_writable_file(call, present)
    with open_parent(str(call.path)) as (folder, name):
        descriptor = os.open(name, FILE_FLAGS, dir_fd=folder)
    with open(descriptor, "rb") as file:
        content = file.read(MAX_EDITED_BYTES + 1)
    if len(content) > MAX_EDITED_BYTES:
        raise TooLarge(
            f"{call.name} is over {MAX_EDITED_BYTES // MiB} MiB, the most that edit_file takes.",
            "Change it from code.",
        )
    return content


def _check_is_writable_file(call: FileCall, present: FileVersion) -> None:
    if present.kind == "folder":
        raise _is_a_folder(call)
    if not present.mode & 0o222 and present.kind == "file":
        raise InvalidArgument(
            f"path: {call.name!r} is read-only, with the mode {present.mode:o}.",
            "If it is meant to change, run chmod first.",
        )


def _no_such_file(call: FileCall) -> NotFound:
    return NotFound(f"There is no file {call.name!r}.", "Find it with glob_files.")


def _is_a_folder(call: FileCall) -> InvalidArgument:
    return InvalidArgument(f"path: {call.name!r} is a folder.", "Name a file.")


@contextlib.contextmanager
def as_refusal(name: str) -> Iterator[None]:
    """Turns a failure to change this file into an error for the caller."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise OutsideSandbox(f"{name!r} became a symlink.", "Call again.") from None
        if error.errno in _FULL_DISK:
            raise StorageUnavailable(
                f"{name} could not be written: {error.strerror}.", "The disk needs room."
            ) from None
        raise InvalidArgument(
            f"path: {name!r}: {error.strerror}.", "Check the path, and its permissions."
        ) from None
