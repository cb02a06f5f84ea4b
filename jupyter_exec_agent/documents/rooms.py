"""A notebook that jupyter-collaboration holds as a shared document, in what it calls a room.

A room that sees its file change replaces all that it holds, and so loses the latest typing. So we
keep it from looking while we write, and make the same edits in its document.
"""

import asyncio
import contextlib
import importlib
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
        # Lab decides on trust when it makes a cell. Only our plugin distrusts an output later.
        is_in_place = edit.action == "replace" or (edit.action == "outputs" and has_plugin)
        if before and after and is_in_place and before.cell["cell_type"] == after.cell["cell_type"]:
            _update(shared_cells[before.index], before.cell, after.cell)
            return
        cell = after and after.cell
        if before:
            if edit.action == "move":  # with its note of trust
                cell = self._document.get_cell(before.index)
            del shared_cells[before.index]
        if after:
            shared_cells.insert(after.index, self._document.create_ycell(cell))


def _update(shared: Any, before: Cell, after: Cell) -> None:
    pycrdt = importlib.import_module("pycrdt")
    if before["source"] != after["source"]:
        shared["source"].clear()
        shared["source"].insert(0, after["source"])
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
