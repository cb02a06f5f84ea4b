"""What an edit does to a list of cells, and how it is taken back. It is pure.

An edit names its cell and that cell's neighbour, so it still applies after others have changed.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from ..record.cell_edits import CellEdit, CellVersion
from .cells import EXECUTION, Cell, have_same_source, ids_of, index_of

# These describe one execution, and so go with the outputs.
_OUTPUT_FIELDS = ("outputs", "execution_count")
_OUTPUT_METADATA = (EXECUTION, "ExecuteTime")


class Conflict(Exception):
    """The cell is no longer what the edit began with."""


def version_at(cells: Sequence[Cell], index: int) -> CellVersion:
    return versions_at(cells, [index])[0]


def versions_at(cells: Sequence[Cell], indexes: Iterable[int]) -> list[CellVersion]:
    ids = ids_of(cells)
    return [
        CellVersion(cell_id=ids[i], index=i, previous_id=ids[i - 1] if i else None, cell=cells[i])
        for i in indexes
    ]


def new_cell(cell_type: str, source: str, cell_id: str | None) -> Cell:
    cell: Cell = {"cell_type": cell_type, "metadata": {}, "source": source}
    if cell_id:
        cell["id"] = cell_id
    return dict(sorted(with_source(cell, cell_type, source).items()))


def with_source(cell: Cell, cell_type: str, source: str) -> Cell:
    """Its outputs go, as they would pass for those of the new source."""
    changed = with_outputs(cell, [], None, None) | {"cell_type": cell_type, "source": source}
    for field in ("attachments",) if cell_type == "code" else _OUTPUT_FIELDS:
        changed.pop(field, None)
    return changed


def with_outputs(
    cell: Cell, outputs: list[dict[str, Any]], count: int | None, mark: dict[str, str] | None
) -> Cell:
    metadata = {
        key: value for key, value in cell["metadata"].items() if key not in _OUTPUT_METADATA
    }
    if mark:
        metadata[EXECUTION] = mark
    return {**cell, "execution_count": count, "metadata": metadata, "outputs": outputs}


def inverse(edit: CellEdit) -> CellEdit:
    action = {"insert": "delete", "delete": "insert"}.get(edit.action, edit.action)
    return edit.model_copy(update={"action": action, "before": edit.after, "after": edit.before})


def apply(cells: Sequence[Cell], edit: CellEdit) -> tuple[list[Cell], CellEdit | None]:
    """The new cells, and the edit as it took place among them. That is None if nothing was left
    to do. Raises `Conflict`."""
    result = list(cells)
    before, after = edit.before, edit.after
    index = index_of(cells, before.cell_id) if before else None
    if _is_done(cells, edit, index):
        return result, None
    cell = after.cell if after else None
    if before:
        if index is None or (
            edit.action != "move" and not have_same_source(cells[index], before.cell)
        ):
            raise Conflict
        present = result.pop(index)
        if after:
            cell = present if edit.action == "move" else _updated(present, before.cell, after.cell)
    new_index = index
    if after and cell:
        if index is None or edit.action == "move":
            new_index = place_of(after, result)
        result.insert(new_index or 0, cell)
    if result == list(cells):
        return result, None
    return result, CellEdit(
        action=edit.action,
        before=None if index is None else version_at(cells, index),
        after=version_at(result, new_index or 0) if after else None,
    )


def apply_all(
    cells: Sequence[Cell], edits: Sequence[CellEdit]
) -> tuple[list[Cell], list[CellEdit], list[CellEdit]]:
    """The new cells, the edits as they took place, and those that met a conflict."""
    result, applied, conflicts = list(cells), [], []
    for edit in edits:
        try:
            result, actual = apply(result, edit)
        except Conflict:
            conflicts.append(edit)
        else:
            if actual:
                applied.append(actual)
    return result, applied, conflicts


def between(old: Sequence[Cell], new: Sequence[Cell], edit: CellEdit) -> CellEdit:
    """The same edit, with the cells that these lists have at its indexes."""
    return CellEdit(
        action=edit.action,
        before=edit.before and version_at(old, edit.before.index),
        after=edit.after and version_at(new, edit.after.index),
    )


def _is_done(cells: Sequence[Cell], edit: CellEdit, index: int | None) -> bool:
    before, after = edit.before, edit.after
    if after is None:
        return index is None
    if before is None:
        return "id" in after.cell and any(cell.get("id") == after.cell["id"] for cell in cells)
    if edit.action == "outputs":  # those to be taken back may have given way to the person's own
        mark = before.cell["metadata"].get(EXECUTION)
        return bool(mark) and (index is None or cells[index]["metadata"].get(EXECUTION) != mark)
    if edit.action == "replace" and (index is None or before.cell_id == after.cell_id):
        found = index_of(cells, after.cell_id)
        return found is not None and have_same_source(cells[found], after.cell)
    return False


def _updated(present: Cell, before: Cell, after: Cell) -> Cell:
    """What the edit did not touch stays as it is now, such as a tag that was added since."""
    cell = _merged(present, before, after, _OUTPUT_FIELDS)
    cell["metadata"] = _merged(
        present["metadata"], before["metadata"], after["metadata"], _OUTPUT_METADATA
    )
    return cell


def _merged(present: Cell, before: Cell, after: Cell, always: Sequence[str]) -> Cell:
    changed = {*always, *(key for key in {*before, *after} if before.get(key) != after.get(key))}
    merged = {key: value for key, value in present.items() if key in after or key not in changed}
    return merged | {key: value for key, value in after.items() if key in changed}


def place_of(version: CellVersion, others: Sequence[Cell]) -> int:
    """After its neighbour or, if that is gone, at its old index."""
    if version.previous_id is None:
        return 0
    if ids_of(others)[version.index - 1 : version.index] == [version.previous_id]:
        return version.index
    previous = index_of(others, version.previous_id)
    return min(version.index, len(others)) if previous is None else previous + 1
