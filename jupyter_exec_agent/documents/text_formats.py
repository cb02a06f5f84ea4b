"""Notebooks that Jupytext keeps as scripts or Markdown. Use it only where Jupytext is installed."""

import difflib
import importlib
import os
from collections.abc import Sequence
from typing import Any

import nbformat

from .cells import Cell
from .ipynb import cells_of


class TextNotebook:
    """One text file, and the notebook that it stands for. It blocks."""

    def __init__(self, path: str, content: bytes, config: Any, format_name: str | None) -> None:
        """`config` is Jupytext's own, for the file's folder."""
        self._jupytext = importlib.import_module("jupytext")
        self._config = config
        self._format = format_name or os.path.splitext(path)[1]
        self._text = content.decode()
        self._notebook = self._read(self._text)

    @property
    def metadata(self) -> dict[str, Any]:
        return dict(self._notebook.metadata)

    def cells(self, paired: dict[str, Any] | None = None) -> list[Cell]:
        """With the JSON of a paired .ipynb, they have its ids and outputs."""
        notebook = self._read(self._text)
        for cell in notebook.cells:
            cell.pop("id", None)  # it is new at each reading
        if paired:
            outputs = nbformat.from_dict({**paired, "cells": cells_of(paired)})
            combine = importlib.import_module("jupytext.combine").combine_inputs_with_outputs
            notebook = combine(notebook, outputs, self._format)
        return cells_of(notebook)

    def read_cells(self, content: bytes) -> list[Cell]:
        """Of another version of the file."""
        return cells_of(self._read(content.decode()))

    def with_cells(self, cells: Sequence[Cell]) -> bytes:
        """Jupytext would also rewrite the header and the spacing, so only its changes are taken."""
        old, new = self._write(self.cells()), self._write(cells)
        stored = self._text.replace("\r\n", "\n")
        text = _with_change(stored, old, new)
        if self._sources(text) != self._sources(new):
            text = new
        return (text.replace("\n", "\r\n") if "\r\n" in self._text else text).encode()

    def _read(self, text: str) -> Any:
        return self._jupytext.reads(text, fmt=self._format, config=self._config)

    def _sources(self, text: str) -> list[tuple[str, str]]:
        return [(cell.cell_type, cell.source) for cell in self._read(text).cells]

    def _write(self, cells: Sequence[Cell]) -> str:
        notebook = nbformat.from_dict({**self._notebook, "cells": list(cells)})
        return str(self._jupytext.writes(notebook, fmt=self._format, config=self._config))


def paired_files(path: str, pairing: tuple[str, str]) -> list[tuple[str, str]]:
    """Each file of a pair, with its format. `pairing` is the contents manager's note of it."""
    paired_paths = importlib.import_module("jupytext.paired_paths").paired_paths
    short_form = importlib.import_module("jupytext.formats").short_form_one_format
    return [(each, short_form(form)) for each, form in paired_paths(path, *pairing)]


def _with_change(stored: str, old: str, new: str) -> str:
    """`stored` is nearly `old`. It gets the lines in which `new` differs from that."""
    stored_lines, old_lines, new_lines = (t.splitlines(keepends=True) for t in (stored, old, new))
    kept = {
        start + step: stored_start + step
        for start, stored_start, size in _matcher(old_lines, stored_lines).get_matching_blocks()
        for step in range(size)
    }
    for tag, first, end, new_first, new_end in _matcher(old_lines, new_lines).get_opcodes()[::-1]:
        if tag == "equal":
            continue
        start = kept.get(first) if first < end else kept.get(first - 1, -1) + 1
        if start is None or stored_lines[start : start + end - first] != old_lines[first:end]:
            return new
        stored_lines[start : start + end - first] = new_lines[new_first:new_end]
    return "".join(stored_lines)


def _matcher(old: list[str], new: list[str]) -> difflib.SequenceMatcher[str]:
    return difflib.SequenceMatcher(None, old, new)
