"""Carries out one `notebook_edit`, as a run that needs no kernel."""

import os
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..errors import CellChanged, InvalidArgument, NotFound
from ..file_history.diffs import diff_of
from ..models import CellAction, Notice
from ..record.cell_edits import CellEdit
from ..record.records import new_run_id
from ..runs.file_run import FileRunRequest
from ..sandbox.file_access import FileAccess
from ..sessions.files.recorder import FileRunRecorder
from ..sessions.session import Session
from ..settings import ExecAgentSettings, KiB
from ..workers import FILES
from . import edits
from .cells import Cell, choose_one, hash_of, have_same_source
from .notebook import Notebook, NotebookPath, StoredFile
from .reader import NotebookReader
from .views import cell_with_source
from .writer import Author, DocumentWriter

_MAX_RECORDED_CHARS = 16 * KiB
_OMISSION = re.compile(r"^\[… [\d,]+ bytes omitted …\]$", re.MULTILINE)
_VERBS = {"replace": "Edit", "insert": "Add", "delete": "Delete", "move": "Move"}


@dataclass(frozen=True)
class EditRequest:
    """The arguments of `notebook_edit`."""

    path: str
    action: CellAction
    cell: str | None = None
    after: str | None = None
    source: str | None = None
    cell_type: Literal["code", "markdown", "raw"] | None = None
    hash: str | None = None


class Edited(NamedTuple):
    """The result of an edit."""

    path: NotebookPath
    edit: CellEdit
    run_id: str | None
    """None if the notebook was so already."""
    cell_count: int
    is_new_notebook: bool
    notices: list[Notice]


class NotebookEditor:
    """A call that is refused has changed nothing, and is not recorded."""

    def __init__(
        self,
        reader: NotebookReader,
        writer: DocumentWriter,
        recorder: FileRunRecorder,
        settings: ExecAgentSettings,
        get_access: Callable[[Session], FileAccess],
    ) -> None:
        """`get_access` blocks."""
        self._loader = reader.loader
        self._writer = writer
        self._recorder = recorder
        self._settings = settings
        self._get_access = get_access

    async def edit(self, session: Session, request: EditRequest, user: str | None) -> Edited:
        session.check_open()
        access = await FILES.run(self._get_access, session)
        path = await FILES.run(self._loader.locate, request.path)
        # First without a hold, which makes the person's tabs save: that takes the grant too.
        await self._load(session, path, request, access)
        async with self._writer.holding(path) as hold:
            notebook = await self._load(session, path, request, access)
            cells, edit = plan(
                notebook, request, hold.typed_sources, self._settings.max_output_bytes
            )
            run_id, is_new = None, notebook.files[0].content is None
            if cells != notebook.cells:
                contents, cells = await FILES.run(notebook.encode, cells)
                edit = edits.between(notebook.cells, cells, edit)
                run_id = new_run_id()
                run = await FILES.run(_run_request, run_id, path, edit, user)
                async with self._recorder.recording(session, run):
                    author = Author(session.id, run_id)
                    await self._writer.write(hold, notebook, contents, [edit], author)
        return Edited(path, edit, run_id, len(cells), is_new, hold.notices)

    async def _load(
        self, session: Session, path: NotebookPath, request: EditRequest, access: FileAccess
    ) -> Notebook:
        try:
            notebook = await self._loader.load(path, access)
        except NotFound:
            if (
                request.action != "insert"
                or not path.name.endswith(".ipynb")
                or os.path.lexists(path.real)
            ):
                raise
            metadata = {"kernelspec": session.record.kernelspec}
            notebook = Notebook(path, [], metadata, True, [StoredFile(path.real, None)])
        await FILES.run(self._writer.check_may_write, notebook, access)
        return notebook


def plan(
    notebook: Notebook, request: EditRequest, typed_sources: set[str], max_bytes: int
) -> tuple[list[Cell], CellEdit]:
    """The cells after the edit, and the edit."""
    old, cells = notebook.cells, list(notebook.cells)
    index = new_index = None
    if request.action == "insert":
        cell_id = secrets.token_hex(4) if notebook.has_ids else None
        cell = edits.new_cell(request.cell_type or "code", request.source or "", cell_id)
    else:
        index = new_index = _find_unchanged(old, request, typed_sources, max_bytes)
        cell = cells.pop(index)
    if request.action == "replace":
        cell = _replaced(cell, request)
    elif request.action != "delete":
        new_index = _new_index(old, request.after, index)
    after = None
    if request.action != "delete" and new_index is not None:
        cells.insert(new_index, cell)
        after = edits.version_at(cells, new_index)
    before = None if index is None else edits.version_at(old, index)
    return cells, CellEdit(action=request.action, before=before, after=after)


def _find_unchanged(
    cells: list[Cell], request: EditRequest, typed_sources: set[str], max_bytes: int
) -> int:
    index = choose_one(cells, request.cell or "", "cell")
    hashes = [hash_of(cell) for cell in cells]
    if request.hash and request.hash != hashes[index]:
        problem = f"Cell {index + 1} is not the one with the hash {request.hash}."
        if request.hash in hashes:
            problem += f" Cell {hashes.index(request.hash) + 1} has that hash."
    elif not request.hash and request.action != "move" and cells[index]["source"] in typed_sources:
        problem = f"The person is working on cell {index + 1}, so changing it takes its hash."
    else:
        return index
    raise CellChanged(
        f"{problem} Nothing was changed.",
        "Look at the cell as it is now, and call again with its hash.",
        {"cell": cell_with_source(cells, index, max_bytes)},
    )


def _replaced(cell: Cell, request: EditRequest) -> Cell:
    source = cell["source"] if request.source is None else request.source
    if _OMISSION.search(source) and not _OMISSION.search(cell["source"]):
        raise InvalidArgument(
            "source: it has the line that stands for what notebook_read left out.",
            "Read the whole cell, with a larger max_output_bytes.",
        )
    if request.cell_type == "code" and cell.get("attachments"):
        raise InvalidArgument(
            "cell_type: the cell has pictures attached, which a code cell cannot hold.",
            "Insert a new cell for the code.",
        )
    changed = edits.with_source(cell, request.cell_type or cell["cell_type"], source)
    return cell if have_same_source(changed, cell) else changed


def _new_index(cells: list[Cell], after: str | None, moved_from: int | None) -> int:
    """Among the cells without the one that moves."""
    if after == "0":
        return 0
    previous = len(cells) - 1 if after is None else choose_one(cells, after, "after")
    return previous if moved_from is not None and moved_from <= previous else previous + 1


def _run_request(
    run_id: str, path: NotebookPath, edit: CellEdit, user: str | None
) -> FileRunRequest:
    before, after = edit.before, edit.after
    description = f"{_VERBS[edit.action]} cell {edit.subject.index + 1} of {path.name}"
    if edit.action == "move" and after:
        return FileRunRequest(run_id, "edit", f"{description} to {after.index + 1}", user)
    old, new = (f"{version.cell['source']}\n" if version else "" for version in (before, after))
    diff = diff_of(old, new, _MAX_RECORDED_CHARS)
    # The record is exported, so it gets no more of the person's text than the lines that went.
    lines = [line for line in diff.text.splitlines() if line.startswith(("+", "-"))]
    details = "\n".join([*lines, "…"] if diff.is_truncated else lines)
    return FileRunRequest(run_id, "edit", description, user, details=details)
