"""How a notebook's cells are named and chosen. It is pure."""

import functools
import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..errors import InvalidArgument, NotFound
from ..outputs.bounds import one_line

Cell = dict[str, Any]
"""As nbformat has it, with its lines joined. It has an `id` only if its file stores one."""

MARK = "exec_agent"
"""The key that marks a display, or a whole notebook, as an agent's in its metadata."""
EXECUTION = "execution"
"""A cell's metadata on its last run. Lab clears it with the outputs, and Jupytext leaves it out."""
RUN_KEY = f"{MARK}.run_id"
SESSION_KEY = f"{MARK}.session_id"

_RANGE = re.compile(r"(\d{1,7})\s*-\s*(\d{1,7})?")
_NUMBER = re.compile(r"\d{1,7}")
_HOW_TO_NAME = "Give ids, or numbers from 1, as notebook_read lists them."


def hash_of(cell: Cell) -> str:
    """Of its type and source. Running a cell does not make an edit of it stale."""
    return _hash(cell["cell_type"], cell["source"])


def have_same_source(one: Cell, other: Cell) -> bool:
    return (one["cell_type"], one["source"]) == (other["cell_type"], other["source"])


def ids_of(cells: Sequence[Cell]) -> list[str]:
    """A cell that has no id of its own gets one from its content, which changes with it."""
    ids: dict[str, None] = {}
    for cell, from_content in zip(cells, _ids_from_content(cells), strict=True):
        own = cell.get("id")
        ids[own if isinstance(own, str) and own and own not in ids else from_content] = None
    return list(ids) if len(ids) == len(cells) else _ids_from_content(cells)


def index_of(cells: Sequence[Cell], cell_id: str | None) -> int | None:
    """An id from the content stays good after Lab has saved the cell with an id of its own."""
    for ids in (ids_of(cells), _ids_from_content(cells)):
        if cell_id in ids:
            return ids.index(cell_id)
    return None


def choose_one(cells: Sequence[Cell], name: str, argument: str) -> int:
    """The index of the cell that has this id or number."""
    index = index_of(cells, name)
    if index is None and _NUMBER.fullmatch(name) and 1 <= int(name) <= len(cells):
        index = int(name) - 1
    if index is None:
        raise NotFound(
            f"{argument}: there is no cell {one_line(name, 80)!r}. The notebook has {len(cells)}.",
            _HOW_TO_NAME,
        )
    return index


def choose(cells: Sequence[Cell], names: Sequence[str]) -> list[int]:
    """The indexes of these ids, numbers and ranges, in their order. A range may pass the end."""
    by_id = {cell_id: index for index, cell_id in enumerate(ids_of(cells))}
    chosen: list[int] = []
    for name in names:
        if name in by_id:
            chosen.append(by_id[name])
        elif match := _RANGE.fullmatch(name):
            last = int(match[2] or len(cells))
            first = choose_one(cells, match[1], "cells")
            if last <= first:
                raise InvalidArgument(f"cells: the range {name} runs backwards.", _HOW_TO_NAME)
            chosen += range(first, min(last, len(cells)))
        else:
            chosen.append(choose_one(cells, name, "cells"))
    return list(dict.fromkeys(chosen))


def as_ranges(numbers: Sequence[int]) -> str:
    """Such as `1-3,7`, which `choose` takes once it is split at the commas."""
    ranges: list[list[int]] = []
    for number in numbers:
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges)


def error_of(cell: Cell) -> dict[str, Any] | None:
    """Its last error output."""
    errors = [output for output in cell.get("outputs", []) if output["output_type"] == "error"]
    return errors[-1] if errors else None


def tags_of(cell: Cell) -> list[Any]:
    tags = cell["metadata"].get("tags")
    return tags if isinstance(tags, list) else []


@functools.lru_cache(maxsize=4096)
def _hash(cell_type: str, source: str) -> str:
    """Finding one cell hashes them all."""
    return hashlib.sha256(f"{cell_type}\n{source}".encode(errors="surrogatepass")).hexdigest()[:6]


def _ids_from_content(cells: Sequence[Cell]) -> list[str]:
    seen = Counter[str]()
    ids = []
    for digest in map(hash_of, cells):
        seen[digest] += 1
        ids.append(f"cell-{digest}" if seen[digest] == 1 else f"cell-{digest}-{seen[digest]}")
    return ids
