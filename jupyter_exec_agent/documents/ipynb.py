"""Parses an .ipynb file, and changes its cells without touching any other byte. It is pure."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..outputs.bounds import one_line
from ..outputs.bundles import is_json
from .cells import Cell

_SEPARATOR = re.compile(r"[\s,:]*")
_ESCAPED_NON_ASCII = re.compile(r"(?<!\\)\\u(?!00[0-7])[0-9a-fA-F]{4}")
_DECODER = json.JSONDecoder()
_NOT_JSON = (
    (rb"\A\s*\Z", "it is empty"),
    (rb"\A\xef\xbb\xbf", "it begins with a byte order mark. Save it as UTF-8 without one"),
    (rb"\A(\xff\xfe|\xfe\xff)", "it is UTF-16. Save it as UTF-8"),
    (rb"\Aversion https://git-lfs", "it is a Git LFS pointer. `git lfs pull` fetches the notebook"),
    (rb"(?i)\A\s*<(!doctype|html)", "it is a web page, and not the raw notebook"),
    (rb"(?m)^<{7} ", "it has the markers of an unresolved merge conflict"),
)


class Damaged(ValueError):
    """The message says why, in words that can follow a colon. It quotes none of the content."""


def parse(content: bytes) -> dict[str, Any]:
    """The file's JSON, in any version of the format."""
    try:
        notebook = json.loads(content.decode())
    except (ValueError, RecursionError) as error:
        causes = (cause for pattern, cause in _NOT_JSON if re.search(pattern, content))
        raise Damaged(next(causes, None) or _describe(error)) from None
    if not isinstance(notebook, dict) or not {"cells", "worksheets"} & notebook.keys():
        raise Damaged("it is JSON, but has no cells")
    if notebook.get("nbformat") not in (1, 2, 3, 4):
        raise Damaged(f"its nbformat is {one_line(repr(notebook.get('nbformat')), 20)}, and not 4")
    if notebook["nbformat"] == 4:
        cells_of(notebook)
    return notebook


def cells_of(notebook: dict[str, Any]) -> list[Cell]:
    """Of a notebook in format 4, with their lines joined, and without Jupyter's note of trust."""
    if not isinstance(notebook.get("cells"), list):
        raise Damaged("its cells are not a list")
    cells = []
    for number, cell in enumerate(notebook["cells"], start=1):
        try:
            cells.append(_joined(cell))
        except KeyError as error:
            raise Damaged(f"cell {number} lacks the field {error}") from None
        except (TypeError, AttributeError, ValueError):
            raise Damaged(f"cell {number} has a field of the wrong type") from None
    return cells


def with_cells(content: bytes, cells: Sequence[Cell]) -> bytes:
    """The file with these cells. One that it had keeps its text, and a new one gets its style."""
    text = content.decode()
    start, end, spans = _find_cells(text)
    style = _Style.of(text, start, spans)
    unused: dict[str, deque[tuple[Cell, _Span]]] = defaultdict(deque)
    for span in spans:
        cell = _joined(span.value)
        unused[cell["source"]].append((cell, span))
    by_id = {str(span.value["id"]): span.value for span in spans if "id" in span.value}
    pieces = []
    for cell in cells:
        same = next((old for old in unused[cell["source"]] if old[0] == cell), None)
        if same:
            unused[cell["source"]].remove(same)
            pieces.append(text[same[1].start : same[1].end])
        else:
            pieces.append(style.encode(cell, by_id.get(str(cell.get("id")), {})))
    inside = style.opening + style.separator.join(pieces) + style.closing if pieces else ""
    return f"{text[: start + 1]}{inside}{text[end:]}".encode()


def hold_the_same(one: bytes, other: bytes) -> bool:
    """Whether both are notebooks in format 4, and differ at most in their layout."""
    try:
        first, second = ({**each, "cells": cells_of(each)} for each in map(parse, (one, other)))
    except Damaged:
        return False
    return first == second


def new_notebook(kernelspec: dict[str, str]) -> bytes:
    metadata = {"kernelspec": kernelspec} if kernelspec else {}
    notebook = {"cells": [], "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return (json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n").encode()


def _describe(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return f"it is not UTF-8, at byte {error.start:,}"
    if not isinstance(error, json.JSONDecodeError):
        return "its JSON is nested too deeply, or has a number that is too long"
    if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
        return "it is cut off before its end"
    return f"it is not JSON at line {error.lineno}, column {error.colno} ({error.msg})"


def _joined(stored: dict[str, Any]) -> Cell:
    cell = {
        **stored,
        "cell_type": "".join(stored["cell_type"]),
        "source": "".join(stored["source"]),
    }
    cell["metadata"] = {k: v for k, v in stored.get("metadata", {}).items() if k != "trusted"}
    if "attachments" in stored:
        cell["attachments"] = {
            name: _joined_bundle(bundle) for name, bundle in (stored["attachments"] or {}).items()
        }
    if "outputs" in stored:
        cell["outputs"] = [_joined_output(output) for output in stored["outputs"]]
    return cell


def _joined_output(output: dict[str, Any]) -> dict[str, Any]:
    if output["output_type"] == "stream":
        return {**output, "text": "".join(output.get("text", ""))}
    return {**output, "data": _joined_bundle(output["data"])} if "data" in output else dict(output)


def _joined_bundle(bundle: dict[str, Any]) -> dict[str, Any]:
    return {
        mime: "".join(value) if isinstance(value, list) and not is_json(mime) else value
        for mime, value in bundle.items()
    }


def _split(field: str, value: Any) -> Any:
    """As nbformat stores text, so that git's diffs are by line."""
    if field in ("source", "text") and isinstance(value, str):
        return value.splitlines(keepends=True)
    if field == "outputs":
        return [{key: _split(key, item) for key, item in output.items()} for output in value]
    if field == "data":
        texts = ("text/", "application/javascript", "image/svg+xml")
        return {
            mime: _split("text", item) if mime.startswith(texts) else item
            for mime, item in value.items()
        }
    return value


class _Span(NamedTuple):
    start: int
    end: int
    value: Any


def _next_value(text: str, position: int) -> _Span:
    start = _skip(text, position)
    value, end = _DECODER.raw_decode(text, start)
    return _Span(start, end, value)


def _skip(text: str, position: int) -> int:
    match = _SEPARATOR.match(text, position)
    return match.end() if match else position


def _find_cells(text: str) -> tuple[int, int, list[_Span]]:
    """Where the list's two brackets are, and each cell. The text has been parsed before."""
    key = _next_value(text, text.index("{") + 1)
    while key.value != "cells":
        key = _next_value(text, _next_value(text, key.end).end)
    start = _skip(text, key.end)
    spans = []
    position = _skip(text, start + 1)
    while text[position] != "]":
        spans.append(_next_value(text, position))
        position = _skip(text, spans[-1].end)
    return start, position, spans


class _Style(NamedTuple):
    """How a file is laid out. Jupyter, VS Code, Colab and scripts each have their own way."""

    opening: str
    separator: str
    closing: str
    indent: str | None
    is_spaced: bool
    escapes: bool
    splits_lines: bool
    sorts_keys: bool

    @classmethod
    def of(cls, text: str, start: int, spans: Sequence[_Span]) -> "_Style":
        first_key = re.match(r"\s*\{(\r?\n)([ \t]*)", text)
        newline, indent = first_key.groups() if first_key else ("", "")
        is_spaced = text[start - 1] == " "
        opening, closing = newline + 2 * indent, newline + indent
        if spans:
            opening = text[start + 1 : spans[0].start]
            closing = text[spans[-1].end : _skip(text, spans[-1].end)]
        separator = f",{opening or ' ' * is_spaced}"
        return cls(
            opening=opening,
            separator=text[spans[0].end : spans[1].start] if len(spans) > 1 else separator,
            closing=closing,
            indent=indent if "\n" in opening else None,
            is_spaced=is_spaced,
            escapes=text.isascii() and bool(_ESCAPED_NON_ASCII.search(text)),
            splits_lines=not spans or any(isinstance(s.value["source"], list) for s in spans),
            sorts_keys=all(list(span.value) == sorted(span.value) for span in spans),
        )

    def encode(self, cell: Cell, stored: dict[str, Any]) -> str:
        """`stored` is the cell's earlier form, if any. Its fields keep their order."""
        earlier = _joined(stored) if stored else {}
        fields = {}
        for field in [*filter(cell.__contains__, stored), *cell]:
            if field in stored and earlier[field] == cell[field]:
                fields[field] = stored[field]
            else:
                fields[field] = _split(field, cell[field]) if self.splits_lines else cell[field]
        if self.sorts_keys:
            fields = dict(sorted(fields.items()))
        comma = ", " if self.is_spaced and self.indent is None else ","
        separators = (comma, ": " if self.is_spaced else ":")
        text = json.dumps(
            fields, indent=self.indent, separators=separators, ensure_ascii=self.escapes
        )
        # A lone surrogate can be in a file only as an escape.
        return text.replace("\n", self.opening).encode(errors="backslashreplace").decode()
