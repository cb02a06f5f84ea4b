"""The marks that Lab shows on the cells that agents have changed, and the person's answer."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import CellChanged, NotebookUnreadable, NotFound
from ..models import CellAction, CellMark, CellMarks
from ..outputs.bounds import valid_text
from ..record.cell_edits import CellEdit, CellJournal, JournalEntry
from ..record.records import new_run_id
from ..runs.file_run import FileRunRequest
from ..sessions.files.recorder import FileRunRecorder
from ..sessions.manager import SessionManager
from ..workers import FILES, HISTORY
from . import edits
from .cells import Cell, have_same_source, ids_of, index_of
from .notebook import NotebookPath
from .reader import NotebookReader
from .undo import NotebookUndo, inverses
from .writer import Author, DocumentWriter


@dataclass
class Group:
    """The edits of one cell that one mark stands for, oldest first."""

    entries: list[JournalEntry]
    earlier: list[JournalEntry]
    """Those from before the person last changed the cell. A revert stops at the person's text."""

    @property
    def mark_id(self) -> int:
        return self.entries[-1].seq


class MarkManager:
    """A mark stays until the person keeps or reverts its edits, or they are undone."""

    def __init__(
        self,
        reader: NotebookReader,
        writer: DocumentWriter,
        undo: NotebookUndo,
        journal: CellJournal,
        sessions: SessionManager,
        recorder: FileRunRecorder,
    ) -> None:
        self._loader = reader.loader
        self._tabs = reader.tabs
        self._writer = writer
        self._undo = undo
        self._journal = journal
        self._sessions = sessions
        self._recorder = recorder

    async def of_notebook(self, given: str) -> CellMarks:
        path = await FILES.run(self._loader.locate, given)
        reply = CellMarks()
        if groups := await self._groups(path):
            with contextlib.suppress(NotFound, NotebookUnreadable):
                cells = (await self._loader.load(path, None)).cells
                reply.marks = await FILES.run(marks_of, groups, cells)
        return reply

    async def keep(self, given: str, mark_ids: Sequence[int]) -> None:
        path = await FILES.run(self._loader.locate, given)
        groups = [group for group in await self._groups(path) if group.mark_id in mark_ids]
        await HISTORY.run(
            self._journal.mark_reviewed, [e for g in groups for e in g.earlier + g.entries]
        )
        await self._tabs.ask_all("merge", [path.real])  # so that other tabs drop the marks too

    async def revert(self, given: str, mark_id: int, user: str | None) -> None:
        path = await FILES.run(self._loader.locate, given)
        async with self._writer.holding(path) as hold:
            notebook = await self._loader.load(path, None)
            groups = [group for group in await self._groups(path) if group.mark_id == mark_id]
            marks = await FILES.run(marks_of, groups, notebook.cells)
            if not marks or not marks[0].can_revert:
                raise CellChanged(
                    "The cell has been changed since, so it was left as it is.",
                    "Copy what you need from the comparison.",
                )
            entries = groups[0].entries
            session = self._sessions.get(marks[0].session_id)
            what = f"cell {entries[-1].edit.subject.index + 1} of {path.name}"
            request = FileRunRequest(new_run_id(), "revert", f"Revert {what}", user, by_person=True)
            async with self._recorder.recording(session, request):
                author = Author(session.id, request.run_id, by_person=True)
                await self._undo.revert_cells(hold, notebook, entries, author)
            await HISTORY.run(self._journal.mark_reviewed, entries)
            session.notices.tell(f"A person reverted your edit of {what} ({request.run_id}).")

    async def _groups(self, path: NotebookPath) -> list[Group]:
        return by_cell(await HISTORY.run(self._journal.unreviewed, self._writer.journal_path(path)))


def by_cell(entries: Sequence[JournalEntry]) -> list[Group]:
    groups: list[Group] = []
    by_latest_id: dict[str, Group] = {}
    for entry in entries:
        edit = entry.edit
        group = by_latest_id.pop(edit.subject.cell_id, None)
        if group is None:
            groups.append(group := Group([], []))
        elif not _follows(group.entries[-1].edit, edit):
            group.earlier, group.entries = group.earlier + group.entries, []
        group.entries.append(entry)
        by_latest_id[(edit.after or edit.subject).cell_id] = group
    return groups


def _follows(last: CellEdit, edit: CellEdit) -> bool:
    """Whether the cell was as the last edit had left it."""
    if last.after and edit.before:
        return have_same_source(last.after.cell, edit.before.cell)
    return last.after is None and edit.before is None


def marks_of(groups: Sequence[Group], cells: Sequence[Cell]) -> list[CellMark]:
    """Edits that cancel out have no mark, nor has a cell that is gone."""
    marks, ids = [], ids_of(cells)
    for group in (each.entries for each in groups):
        first, last = group[0].edit, group[-1].edit
        action, index = _net_action(group), _index_to_mark(group, cells)
        if action is None or index is None:
            continue
        _, applied, conflicts = edits.apply_all(cells, inverses(group))
        if applied or conflicts:
            marks.append(
                CellMark(
                    mark_id=group[-1].seq,
                    action=action,
                    session_id=group[-1].session_id,
                    run_id=group[-1].run_id,
                    before=valid_text(first.before.cell["source"]) if first.before else "",
                    after=valid_text(last.after.cell["source"]) if last.after else "",
                    number=index + 1,
                    cell_id=ids[index] if cells else "",
                    source=valid_text(cells[index]["source"]) if cells else "",
                    can_revert=not conflicts,
                )
            )
    return marks


def _net_action(group: Sequence[JournalEntry]) -> CellAction | None:
    before, after = group[0].edit.before, group[-1].edit.after
    if before is None:
        return "insert" if after else None
    if after is None:
        return "delete"
    if not have_same_source(before.cell, after.cell):
        return "replace"
    has_moved = any(entry.edit.action == "move" for entry in group)
    return "move" if has_moved and before.previous_id != after.previous_id else None


def _index_to_mark(group: Sequence[JournalEntry], cells: Sequence[Cell]) -> int | None:
    """A deleted cell's mark is on the cell that came after it, or on the last."""
    last = group[-1].edit
    if last.after:
        return index_of(cells, last.after.cell_id)
    return max(0, min(edits.place_of(last.subject, cells), len(cells) - 1))
