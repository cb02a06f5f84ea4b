"""Compares a notebook's cells with its signed manifest, and names the first that differs."""

import itertools
from typing import Any

from ...models import Problem
from ...models.audit import ProblemKind
from ...outputs.bounds import one_line
from ...record.cells import Node
from ...record.digests import cell_digest

_CHART_TYPES = ("application/vnd.vega", "application/vnd.plotly")


def find_first_change(cells: list[Any], manifest: list[str], notes: list[str]) -> Problem | None:
    """The first cell that differs, if any. A harmless difference is appended to `notes`."""
    signed_digests = dict(line.split(" ") for line in manifest)
    signed_ids = list(signed_digests)
    actual_ids = [str(cell.get("id")) if isinstance(cell, dict) else "" for cell in cells]
    pairs = itertools.zip_longest(actual_ids, signed_ids)
    for number, (actual_id, signed_id) in enumerate(pairs, start=1):
        if actual_id != signed_id:
            return _misplaced_cell(number, actual_ids, signed_ids)
        cell = cells[number - 1]
        if _digest(cell) == signed_digests[signed_id]:
            continue
        if _digest(cell, ignore_previews=True) != signed_digests[signed_id]:
            return _problem("edited", number, signed_id, "was edited")
        notes.append(f"Cell {number} has a preview of a chart, which is not signed.")
    return None


def _misplaced_cell(number: int, actual_ids: list[str], signed_ids: list[str]) -> Problem:
    """Explain why the two lists of ids first differ at this cell."""
    index = number - 1
    if index == len(actual_ids):
        count = len(signed_ids) - len(actual_ids)
        change = f"was removed: the end is cut off, {count} cell(s) in all"
        return _problem("removed", number, signed_ids[index], change)
    if index == len(signed_ids):
        return _problem("added", number, "", "was added")
    actual_id = actual_ids[index]
    signed_id = signed_ids[index]
    is_new_cell = actual_id not in signed_ids or actual_id in actual_ids[:index]
    is_signed_cell_gone = signed_id not in actual_ids
    if is_new_cell and is_signed_cell_gone:
        return _problem("edited", number, signed_id, "was replaced")
    if is_new_cell:
        return _problem("added", number, "", "was added")
    if is_signed_cell_gone:
        return _problem("removed", number, signed_id, "was removed")
    signed_number = signed_ids.index(actual_id) + 1
    return _problem("reordered", number, actual_id, f"was moved: it was cell {signed_number}")


def _digest(cell: Node, ignore_previews: bool = False) -> str | None:
    """None if an edit has left the cell malformed."""
    try:
        if ignore_previews:
            cell = {**cell, "outputs": list(map(_without_preview, cell["outputs"]))}
        return cell_digest(cell)
    except (KeyError, TypeError, ValueError, AttributeError):
        return None


def _without_preview(output: Node) -> Node:
    """Lab adds a PNG to each Vega or Plotly chart that it draws."""
    data = output.get("data", {})
    if not any(mime.startswith(_CHART_TYPES) for mime in data):
        return output
    return {**output, "data": {mime: data[mime] for mime in data if mime != "image/png"}}


def _problem(kind: ProblemKind, number: int, cell_id: str, change: str) -> Problem:
    """`cell_id` is empty for a cell that is not in the manifest."""
    run_id = None
    if cell_id.startswith("run-"):
        run_id = "-".join(cell_id.split("-")[:2])  # without a suffix such as `-about`
        role = "description" if cell_id.endswith("-about") else "code cell"
        name = f"Cell {number} (the {role} of {run_id})"
    elif cell_id == "set-up":
        name = f"Cell {number} (the set-up)"
    elif cell_id:
        name = f"Cell {number} (the heading)"
    else:
        name = f"Cell {number}"
    return Problem(
        kind=kind,
        message=one_line(f"{name} {change}."),
        cell=number,
        run_id=one_line(run_id) if run_id else None,
    )
