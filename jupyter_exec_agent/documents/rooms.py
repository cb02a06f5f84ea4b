"""A notebook that jupyter-collaboration holds as a shared document, in what it calls a room.

A room that sees its file change replaces all that it holds, and so loses the latest typing. So we
keep it from looking while we write, and make the same edits in its document.
"""

import asyncio
import contextlib
import difflib
import importlib
import itertools
from collections.abc import AsyncIterator, Sequence
from typing import Any

from jupyter_core.utils import ensure_async

from ..record.cell_edits import CellEdit
from . import edits, ipynb
from .cells import Cell
from .jupyter import Jupyter
from .notebook import NotebookPath


class Room:
    """It uses two private members, which the tests pin: `_save_to_disc` and the loader's lock."""

    def __init__(self, jupyter: Jupyter, name: str, room: Any, document: Any, loader: Any) -> None:
        self._jupyter = jupyter
        self._name = name
        self._room = room
        self._document = document
        self._loader = loader

    @classmethod
    async def of(cls, jupyter: Jupyter, path: NotebookPath) -> "Room | None":
        """A room stays for a minute after its last tab has closed."""
        app = jupyter.collaboration
        file_id = jupyter.file_id(path.name) if app else None
        room = app.ywebsocket_server.rooms.get(f"json:notebook:{file_id}") if file_id else None
        if room is None:
            return None
        await app.get_document(room_id=room.room_id, copy=True)  # this waits until it has loaded
        document = await app.get_document(room_id=room.room_id, copy=False)
        return document and cls(jupyter, path.name, room, document, app.file_loaders[file_id])

    def cells(self) -> list[Cell]:
        return ipynb.cells_of(self._document.get())

    async def save(self) -> None:
        if saving := self._room._save_to_disc():
            await asyncio.wait([saving])

    @contextlib.asynccontextmanager
    async def holding(self) -> AsyncIterator[None]:
        """Meanwhile it neither saves nor looks at its file."""
        await self._loader.maybe_notify()  # what others have written must not pass for ours
        async with self._loader._lock:
            yield

    async def on_written(self, applied: Sequence[CellEdit], *, has_plugin: bool) -> int:
        """Call this while holding. Returns how many edits met the person's own."""
        conflict_count = 0
        for edit in applied:
            try:
                _, actual = edits.apply(self.cells(), edit)
            except edits.Conflict:
                conflict_count += 1
            else:
                if actual:
                    with self._document.ydoc.transaction():
                        self._apply(actual, has_plugin)
        getting = self._jupyter.contents.get(self._name, content=False, require_hash=True)
        model = await ensure_async(getting)
        self._loader.last_modified = model["last_modified"]
        self._document.hash = model["hash"]
        return conflict_count

    def _apply(self, edit: CellEdit, has_plugin: bool) -> None:
        before, after, shared_cells = edit.before, edit.after, self._document.ycells
        if before and after and edit.action == "move":
            self._move(before.index, after.index)
            return
        if before and edit.action == "outputs" and _is_running(shared_cells[before.index]):
            return  # the person's own are coming
        # Lab decides on trust when it makes a cell. Only our plugin distrusts an output later.
        is_in_place = edit.action == "replace" or (edit.action == "outputs" and has_plugin)
        if before and after and is_in_place and before.cell["cell_type"] == after.cell["cell_type"]:
            _update(shared_cells[before.index], before.cell, after.cell)
            return
        if before:
            del shared_cells[before.index]
        if after:
            shared_cells.insert(after.index, self._document.create_ycell(after.cell))

    def _move(self, index: int, new_index: int) -> None:
        """A cell is made anew when it moves, and one that is running would lose its output."""
        moves = [(index, new_index)]
        if _is_running(self._document.ycells[index]):  # so the others pass it, one by one
            step = 1 if new_index > index else -1
            moves = [(at + step, at) for at in range(index, new_index, step)]
        for source, target in moves:
            cell = self._document.get_cell(source)
            del self._document.ycells[source]
            self._document.ycells.insert(target, self._document.create_ycell(cell))


def _is_running(shared: Any) -> bool:
    return bool(shared.get("execution_state") == "running")


def _update_text(shared: Any, old: str, new: str) -> None:
    """Only what differs, so that a cursor elsewhere stays. The text counts in UTF-8's bytes."""
    old_lines, new_lines = old.splitlines(keepends=True), new.splitlines(keepends=True)
    opcodes = difflib.SequenceMatcher(None, old_lines, new_lines).get_opcodes()
    for tag, first, end, new_first, new_end in reversed(opcodes):
        if tag == "equal":
            continue
        removed, added = "".join(old_lines[first:end]), "".join(new_lines[new_first:new_end])
        head = _shared_start(removed, added)
        removed, added = removed.removeprefix(head), added.removeprefix(head)
        tail = _shared_start(removed[::-1], added[::-1])[::-1]
        start = len(("".join(old_lines[:first]) + head).encode())
        del shared[start : start + len(removed.removesuffix(tail).encode())]
        shared.insert(start, added.removesuffix(tail))


def _shared_start(one: str, other: str) -> str:
    pairs = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return "".join(char for char, _ in pairs)


def _update(shared: Any, before: Cell, after: Cell) -> None:
    pycrdt = importlib.import_module("pycrdt")
    _update_text(shared["source"], before["source"], after["source"])
    for key in before["metadata"].keys() - after["metadata"].keys():
        del shared["metadata"][key]
    for key, value in after["metadata"].items():
        if before["metadata"].get(key) != value:
            shared["metadata"][key] = value
    if after["cell_type"] == "code":
        shared["metadata"]["trusted"] = False
        shared["execution_count"] = after.get("execution_count")
        shared["outputs"].clear()
        for output in after.get("outputs", []):
            text = {"text": pycrdt.Text(output["text"])} if "text" in output else {}
            shared["outputs"].append(pycrdt.Map(output | text))
