"""Changes a notebook's files while the person may be typing in it, and records the change."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakValueDictionary

from ..errors import CellChanged, InvalidArgument, OutsideSandbox
from ..file_history.manager import FileHistory
from ..file_history.transaction import Transaction
from ..file_history.undo import with_missing_folders
from ..models import Notice
from ..record.cell_edits import CellEdit, CellJournal
from ..sandbox.file_access import FileAccess
from ..sessions.files.tools import as_refusal
from ..settings import Paths
from ..workers import HISTORY
from ..workspace.descriptors import FILE_FLAGS, open_parent
from .cells import MARK, have_same_source
from .notebook import Notebook, NotebookPath
from .reader import SILENT_TAB, NotebookReader
from .rooms import Room

_BOTH_KEPT = Notice(
    code="cell_conflict",
    message="The person changed the same cell at the same moment. Their text stays, so read the "
    "notebook again.",
)
_OUT_OF_DATE = Notice(
    code="tab_out_of_date",
    message="The file was changed outside Lab, so the person's tab shows another version and not "
    "your change. Ask them to choose Reload Notebook from Disk, or else to save theirs.",
)


@dataclass
class Hold:
    """A notebook that nobody else saves at present. Its file has what was on the screen."""

    path: NotebookPath
    files: list[Path]
    room: Room | None = None
    typed_sources: set[str] = field(default_factory=set)
    """Of the cells that the person is working on."""
    notices: list[Notice] = field(default_factory=list)
    """They are complete once the hold has ended."""


@dataclass(frozen=True)
class Author:
    """The run that a change is recorded in."""

    session_id: str
    run_id: str
    by_person: bool = False


class DocumentWriter:
    """It writes files itself, as the contents manager would sign them and rewrite every line."""

    def __init__(
        self, reader: NotebookReader, files: FileHistory, journal: CellJournal, paths: Paths
    ) -> None:
        self._reader = reader
        self._files = files
        self._journal = journal
        self._paths = paths
        self._locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()

    def journal_path(self, path: NotebookPath) -> str:
        """One for all the names of a notebook, which follows the project if that is moved."""
        is_inside = path.real.is_relative_to(self._paths.root)
        return path.real.relative_to(self._paths.root).as_posix() if is_inside else path.name

    def check_may_write(self, notebook: Notebook, access: FileAccess) -> None:
        """It blocks."""
        name, paths = notebook.path.name, self._paths
        own = notebook.metadata.get(MARK)
        is_among_records = (
            paths.notebooks != paths.root and paths.notebooks in notebook.path.real.parents
        )
        if is_among_records or (isinstance(own, dict) and "seal" in own):
            raise OutsideSandbox(
                f"{name} is the signed record of a session, which nothing may change.",
                "Make a new notebook with notebook_edit.",
            )
        if notebook.why_read_only:
            raise InvalidArgument(f"{name} cannot be changed.", notebook.why_read_only)
        for file in notebook.files:
            access.writable(os.path.relpath(file.path, paths.root), suggests_itself=True)
            if file.content is not None and not file.path.stat().st_mode & 0o222:
                raise InvalidArgument(f"{name} is read-only.", "Ask the person to unlock it.")

    @contextlib.asynccontextmanager
    async def holding(self, path: NotebookPath) -> AsyncIterator[Hold]:
        """Load the notebook inside the block. As that ends, the tabs merge whatever was written."""
        tabs, hold = self._reader.tabs, Hold(path, self._reader.loader.files_of(path))
        async with self._locks.setdefault(hold.files[0], asyncio.Lock()):
            for file in hold.files:
                self._reader.ancestry.admit_agent(file)
            before: dict[Path, str] = {}
            try:
                await self._prepare(hold)
                before = await self._reader.loader.versions_of(path)
                async with hold.room.holding() if hold.room else contextlib.nullcontext():
                    yield hold
            finally:
                for file, version in (await self._reader.loader.versions_of(path)).items():
                    self._reader.ancestry.add(file, before.get(file, version), version)
                answers = await tabs.ask_all("merge", hold.files)
                if any(answer and answer.conflict_count for answer in answers):
                    hold.notices.append(_BOTH_KEPT)
                if any(answer and answer.is_out_of_date for answer in answers):
                    hold.notices.append(_OUT_OF_DATE)

    async def write(
        self,
        hold: Hold,
        notebook: Notebook,
        contents: Mapping[Path, bytes],
        applied: Sequence[CellEdit],
        author: Author,
    ) -> None:
        paths = await HISTORY.run(with_missing_folders, [str(path) for path in contents])

        def write_files(transaction: Transaction) -> None:
            with as_refusal(notebook.path.name):
                transaction.look(paths)
                _check_unchanged(notebook)
                with transaction.recording(paths):
                    for folder in sorted(paths - set(map(str, contents))):
                        transaction.make_folder(folder)
                    for path, content in contents.items():
                        transaction.write(str(path), content)

        async with self._files.transaction(author.run_id, author.session_id, paths) as transaction:
            await HISTORY.run(write_files, transaction)
        if hold.room:
            has_plugin = bool(self._reader.tabs.showing(hold.files))
            if await hold.room.on_written(applied, has_plugin=has_plugin):
                hold.notices.append(_BOTH_KEPT)
        await self.record(hold.path, applied, author)

    async def record(self, path: NotebookPath, applied: Sequence[CellEdit], author: Author) -> None:
        await HISTORY.run(
            self._journal.add,
            author.session_id,
            author.run_id,
            self.journal_path(path),
            [_without_new_outputs(edit) for edit in applied],
            by_person=author.by_person,
        )

    async def _prepare(self, hold: Hold) -> None:
        """One tab after another, so that each has merged what the one before it saved."""
        answers = await self._reader.tabs.ask_in_turn("prepare", hold.files)
        hold.typed_sources = {s for answer in filter(None, answers) for s in answer.typed_sources}
        hold.room = await Room.of(self._reader.jupyter, hold.path)
        if hold.room:
            stored = (await self._reader.loader.load(hold.path, None)).cells
            shown = hold.room.cells()
            if len(stored) != len(shown) or not all(map(have_same_source, stored, shown)):
                await hold.room.save()
        elif any(answer is None or answer.error for answer in answers):
            hold.notices.append(SILENT_TAB)


def _check_unchanged(notebook: Notebook) -> None:
    """Another program may have saved it since it was read."""
    for file in notebook.files:
        content = None
        with (
            contextlib.suppress(FileNotFoundError),
            open_parent(str(file.path)) as (folder, name),
            open(os.open(name, FILE_FLAGS, dir_fd=folder), "rb") as opened,
        ):
            content = opened.read()
        if content != file.content:
            raise CellChanged(f"{notebook.path.name} was saved at the same moment.", "Call again.")


def _without_new_outputs(edit: CellEdit) -> CellEdit:
    """An undo needs only the old ones, and outputs are most of a notebook's size."""
    if edit.after is None or "outputs" not in edit.after.cell:
        return edit
    after = edit.after.model_copy(update={"cell": {**edit.after.cell, "outputs": []}})
    return edit.model_copy(update={"after": after})
