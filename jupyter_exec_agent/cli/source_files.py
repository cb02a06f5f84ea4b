"""Reads the code for `run` from a script or a notebook, and tells its language."""

import importlib.util
import io
import re
import sys
from pathlib import Path
from typing import NamedTuple

import nbformat

from ..errors import InvalidArgument
from ..outputs.encodings import has_coding_line, open_text

_LANGUAGE_BY_SUFFIX = {".sh": "shell", ".bash": "shell", ".r": "r", ".jl": "julia", ".py": "python"}
_LANGUAGE_BY_PROGRAM = {
    "sh": "shell",
    "bash": "shell",
    "dash": "shell",
    "python": "python",
    "ipython": "python",
    "uv": "python",
    "Rscript": "r",
    "julia": "julia",
}
# The program of a first line such as `#!/usr/bin/env -S python3.12 -u`, without its version.
_SHEBANG = re.compile(
    rb"(?:\xef\xbb\xbf)?#![ \t]*(?:\S*/)?(?:env[ \t]+(?:-\S+[ \t]+)*)?([A-Za-z]+)"
)


class Source(NamedTuple):
    """The code of each run, in order. Without a language, the session's applies."""

    cells: list[str]
    language: str | None


def read_source(name: str, language: str | None) -> Source:
    """`name` is a path, or - for standard input. `language` is the user's choice, if any."""
    data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    suffix = Path(name).suffix.lower()
    if suffix == ".ipynb":
        notebook = _read_notebook(name, data)
        return notebook._replace(language=language or notebook.language)
    language = language or _LANGUAGE_BY_SUFFIX.get(suffix) or _language_of_shebang(name, data)
    return Source([_decode(name, data, language)], language)


def _language_of_shebang(name: str, data: bytes) -> str | None:
    found = _SHEBANG.match(data)
    if not found:
        return None
    program = found[1].decode()
    if program not in _LANGUAGE_BY_PROGRAM:
        raise InvalidArgument(
            f"{name} is a script for {program}, by its first line.",
            "Name a kernel's language with --language, or start it from shell code.",
        )
    return _LANGUAGE_BY_PROGRAM[program]


def _read_notebook(name: str, data: bytes) -> Source:
    try:
        notebook = nbformat.convert(nbformat.reader.reads(data), 4)
        cells = [str(cell.source) for cell in notebook.cells if cell.cell_type == "code"]
        language = notebook.metadata.get("kernelspec", {}).get("language")
    except (ValueError, AttributeError, TypeError, nbformat.ValidationError) as error:
        raise InvalidArgument(
            f"{name} is not a valid notebook: {error}", "Check that JupyterLab opens it."
        ) from None
    cells = [code for code in cells if code.strip()]
    if not cells:
        raise InvalidArgument(f"{name} has no code cells.", "Give a notebook with code in it.")
    return Source(cells, language)


def _decode(name: str, data: bytes, language: str | None) -> str:
    if (language or "python").lower() in ("python", "py") and has_coding_line(io.BytesIO(data)):
        try:
            return importlib.util.decode_source(data)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise InvalidArgument(
                f"{name} cannot be read as its coding line says: {error}.",
                "Correct the coding line, or save the script as UTF-8 without one.",
            ) from None
    text = open_text(io.BytesIO(data))
    if text is None:
        raise InvalidArgument(f"{name} is not a text file.", "Give a script.")
    if text.guessed:
        print(f"{name} was read as {text.encoding}, which is a guess.", file=sys.stderr)
    return text.read()
