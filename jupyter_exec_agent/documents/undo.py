"""Takes back what the notebook tools did: the whole file if it can, and else cell by cell."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from ..errors import ExecAgentError
from ..file_history.manager import FileHistory
from ..file_history.net_changes import NetChange
from ..file_history.transaction import Transaction
from ..file_history.undo import Authority, Result, Undo, decide, with_missing_folders
from ..record.cell_edits import CellEdit, CellJournal, JournalEntry
from ..workers import FILES, HISTORY
from . import edits, ipynb
from .cells import as_ranges
from .notebook import Notebook, NotebookPath
from .reader import NotebookReader
from .writer import Author, DocumentWriter, Hold

_ALSO_CHANGED_BY_CODE = "What code or a file tool did to it stays, as it has been changed since."


class NotebookUndo:
    """Lab saves often, so a notebook has mostly changed since. That must not block an undo."""

    def __init__(
        self,
        reader: NotebookReader,
        writer: DocumentWriter,
        files: FileHistory,
        journal: CellJournal,
    ) -> None:
        self._loader = reader.loader
        self._writer = writer
        self._files = files
        self._journal = journal

    async def revert(
        self,
        session_id: str,
        run_id: str,
        undone_run_ids: Sequence[str],
        changes: Sequence[NetChange],
        authority: Authority,
    ) -> dict[str, Result]:
        """Returns the results of those changes that were its own to revert."""
        results: dict[str, Result] = {}
        author = Author(session_id, run_id, authority.by_person)
        for name in await HISTORY.run(self._journal.notebooks_of, undone_run_ids):
            path = await FILES.run(self._loader.locate, name)
            related = [change for change in changes if Path(change.path).stem == path.real.stem]
            if not any(authority.may_write(change.path) for change in related):
                continue
            entries = await HISTORY.run(self._journal.of_runs, name, undone_run_ids)
            async with self._writer.holding(path) as hold:
                notebook = await self._load_if_possible(path, authority)
                files = {str(file.path) for file in notebook.files} if notebook else set()
                own = [change for change in related if change.path in files]
                if notebook and own:
                    result = await self._revert_notebook(
                        hold, notebook, own, entries, undone_run_ids, authority, author
                    )
                    results |= {change.path: result for change in own}
        return results

    async def revert_cells(
        self, hold: Hold, notebook: Notebook, entries: Sequence[JournalEntry], author: Author
    ) -> tuple[bool, list[CellEdit]]:
        """Returns whether it changed anything, and the edits whose cell has changed since."""
        cells, applied, conflicts = await FILES.run(
            edits.apply_all, notebook.cells, inverses(entries)
        )
        if applied:
            contents, _ = await FILES.run(notebook.encode, cells)
            contents = await HISTORY.run(self._with_original_bytes, contents, entries[0].run_id)
            await self._writer.write(hold, notebook, contents, applied, author)
        return bool(applied), conflicts

    async def _load_if_possible(self, path: NotebookPath, authority: Authority) -> Notebook | None:
        with contextlib.suppress(ExecAgentError):  # it is then reverted as any other file
            notebook = await self._loader.load(path, None)
            if all(authority.may_write(str(file.path)) for file in notebook.files):
                return notebook
        return None

    async def _revert_notebook(
        self,
        hold: Hold,
        notebook: Notebook,
        changes: Sequence[NetChange],
        entries: list[JournalEntry],
        run_ids: Sequence[str],
        authority: Authority,
        author: Author,
    ) -> Result:
        paths = {change.path for change in changes}
        steps = await HISTORY.run(
            lambda: [s for s in self._files.tables.changes(run_ids) if s.path in paths]
        )
        persons_runs = {step.run_id for step in steps if step.by_person and not author.by_person}
        entries = [entry for entry in entries if entry.run_id not in persons_runs]
        if author.by_person:
            await HISTORY.run(self._journal.mark_reviewed, entries)
        if not hold.room and await self._revert_files(changes, authority, author):
            _, applied, _ = await FILES.run(edits.apply_all, notebook.cells, inverses(entries))
            await self._writer.record(hold.path, applied, author)
            return Result("reverted")
        has_changed, conflicts = await self.revert_cells(hold, notebook, entries, author)
        if conflicts:
            numbers = as_ranges(sorted({edit.subject.index + 1 for edit in conflicts}))
            others = " The other cells were reverted." if has_changed else ""
            reason = f"Cell {numbers} has been changed since, and stays.{others}"
            return Result("conflict", reason, has_changed)
        known = persons_runs | {entry.run_id for entry in entries}
        if any(step.run_id not in known and step.also_by != "human" for step in steps):
            return Result("conflict", _ALSO_CHANGED_BY_CODE, has_changed)
        return Result("reverted")

    async def _revert_files(
        self, changes: Sequence[NetChange], authority: Authority, author: Author
    ) -> bool:
        """False if one of them has changed since, or its earlier content is gone."""
        paths = await HISTORY.run(with_missing_folders, [change.path for change in changes])

        def undo(transaction: Transaction) -> bool:
            present = transaction.look(paths)
            results = [decide(change, present[change.path], authority) for change in changes]
            if any(result and result.outcome != "reverted" for result in results):
                return False
            outcomes = Undo(changes, transaction, authority).carry_out().values()
            return all(result.outcome == "reverted" for result in outcomes)

        async with self._files.transaction(author.run_id, author.session_id, paths) as transaction:
            return await HISTORY.run(undo, transaction)

    def _with_original_bytes(self, contents: dict[Path, bytes], run_id: str) -> dict[Path, bytes]:
        """Where a file again holds what it did before this run, it gets the same bytes too."""
        contents = dict(contents)
        for change in self._files.tables.changes([run_id]):
            path, digest = Path(change.path), change.before and change.before.digest
            if path in contents and digest and self._files.blobs.is_intact(digest):
                with self._files.blobs.open(digest) as file:
                    original = file.read()
                if ipynb.hold_the_same(original, contents[path]):
                    contents[path] = original
        return contents


def inverses(entries: Sequence[JournalEntry]) -> list[CellEdit]:
    return [edits.inverse(entry.edit) for entry in reversed(entries)]
