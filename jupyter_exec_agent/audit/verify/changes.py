"""Finds the first place where a notebook's cells depart from its signed manifest."""

import itertools
from typing import Any

from ...models import Problem
from ...models.audit import ProblemKind
from ...outputs.bounds import one_line
from ...record import seals
from ...record.cells import Node

_CHARTS = ("application/vnd.vega", "application/vnd.plotly")


def first_change(cells: list[Any], manifest: list[str], notes: list[str]) -> Problem | None:
    signed = dict(line.split(" ") for line in manifest)
    present = [str(cell.get("id")) if isinstance(cell, dict) else "" for cell in cells]
    for number, (found, expected) in enumerate(itertools.zip_longest(present, signed), start=1):
        if found is None:
            gone = len(signed) - len(present)
            what = f"was removed: the end is cut off, {gone} cell(s) in all"
            return _problem("removed", number, expected, what)
        if found == expected:
            cell = cells[number - 1]
            if _digest(cell) == signed[found]:
                continue
            if _digest(cell, previews=False) != signed[found]:
                return _problem("edited", number, found, "was edited")
            notes.append(f"Cell {number} has a preview of a chart, which is not signed.")
        elif found not in signed or found in present[: number - 1]:
            if expected is None or expected in present:
                return _problem("added", number, "", "was added")
            return _problem("edited", number, expected, "was replaced")
        elif expected not in present:
            return _problem("removed", number, expected, "was removed")
        else:
            place = list(signed).index(found) + 1
            return _problem("reordered", number, found, f"was moved: it was cell {place}")
    return None


def _digest(cell: Node, previews: bool = True) -> str | None:
    try:
        if not previews:
            cell = {**cell, "outputs": list(map(_without_preview, cell["outputs"]))}
        return seals.cell_digest(cell)
    except (KeyError, TypeError, ValueError, AttributeError):  # it is no longer a cell
        return None


def _without_preview(output: Node) -> Node:
    """Lab adds a PNG to each Vega or Plotly chart that it draws."""
    data = output.get("data", {})
    if not any(mime.startswith(_CHARTS) for mime in data):
        return output
    return {**output, "data": {mime: data[mime] for mime in data if mime != "image/png"}}


def _problem(kind: ProblemKind, number: int, cell_id: str, what: str) -> Problem:
    run_id = "-".join(cell_id.split("-")[:2]) if cell_id.startswith("run-") else None
    if run_id:
        name = f" (the {'description' if cell_id.endswith('-about') else 'code cell'} of {run_id})"
    else:
        name = {"": "", "set-up": " (the set-up)"}.get(cell_id, " (the heading)")
    message = one_line(f"Cell {number}{name} {what}.")
    return Problem(kind=kind, message=message, cell=number, run_id=run_id and one_line(run_id))
