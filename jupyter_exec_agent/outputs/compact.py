"""Makes a log's text compact for a model: dense tables, no base64, and repeats only once."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from .bounds import head_and_tail, shorten
from .bundles import EXCERPT_BYTES
from .repeats import Line, fold_repeats, fold_warnings

Tables = Mapping[str, str]
"""The dense form for the text of each data frame that a run formatted."""

_BASE64 = re.compile(
    r"(?<=;base64,)[A-Za-z0-9+/]{64,}+={0,2}|(?<![\w+/-])[\w+/-]{512,}+={0,2}", re.ASCII
)
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{64}\n|[A-Za-z0-9+/]{76}\n")
_MIN_BASE64_LINES = 8
# Python names a cell by a temporary file that does not exist.
_CELL_FILE = re.compile(r"""(?<![^\s"])/[^\s"]{0,200}/ipykernel_\d+/\d+\.py""")


def compact_lines(text: str, tables: Tables, *, is_stderr: bool) -> list[Line]:
    """`text` with dense tables, without base64, and with each repeated line once."""
    lines = _fold_base64_lines(list(_lines_with_dense_tables(text, tables)))
    if is_stderr:
        lines = fold_warnings(lines)
        if "/ipykernel_" in text:
            lines = [Line(number, _CELL_FILE.sub("<cell>", line)) for number, line in lines]
    return fold_repeats(lines)


def compact_value(text: str, tables: Tables) -> str:
    """For a result. Its repeated lines stay, as they are data, such as the rows of an array."""
    return "".join(line.text for line in _lines_with_dense_tables(text, tables))


def bounded(lines: Sequence[Line], max_bytes: int, first_line: int) -> str:
    """The start and the end of the text. `first_line` is where in the log the text starts."""
    data = "".join(line.text for line in lines).encode()

    def marker(omitted: int, compact_line: int) -> str:
        number = 0
        for number, text in lines:  # noqa: B007
            compact_line -= text.count("\n")
            if compact_line <= 0:
                break
        where = f"from line {first_line + number}"
        return f"[… about {omitted:,} bytes omitted {where}; execution_read_log has them …]"

    return head_and_tail(lambda at, count: data[at : at + count], len(data), max_bytes, marker)[0]


def _without_base64(text: str) -> str:
    def describe(found: re.Match[str]) -> str:
        data = found[0]
        is_data_url = text.endswith(";base64,", 0, found.start())
        if is_data_url or _looks_like_base64(data):
            return f"[… {len(data):,} characters of base64 …]"
        return data

    return _BASE64.sub(describe, text)


def _looks_like_base64(data: str) -> bool:
    """Base64 mixes both cases and digits, unlike DNA or a hash. A long name has more _ and -."""
    has_each_kind = all(re.search(kind, data) for kind in ("[A-Z]", "[a-z]", "[0-9]"))
    return has_each_kind and data.count("_") + data.count("-") < len(data) / 16


def _fold_base64_lines(lines: list[Line]) -> list[Line]:
    folded = []
    for may_be_base64, group in itertools.groupby(lines, _may_be_base64):
        block = list(group)
        is_long = may_be_base64 and len(block) >= _MIN_BASE64_LINES
        if is_long and _looks_like_base64("".join(line.text for line in block)):
            block = [Line(block[0].number, f"[… {len(block):,} lines of base64 …]\n")]
        folded += block
    return folded


def _may_be_base64(line: Line) -> bool:
    return len(line.text) > 64 and _BASE64_LINE.fullmatch(line.text) is not None


def _lines_with_dense_tables(text: str, tables: Tables) -> Iterator[Line]:
    number = position = 0
    for start, end, dense in [*_find_tables(text, tables), (len(text), len(text), "")]:
        before = _without_base64(text[position:start])
        for line in re.findall(r"[^\n]*\n|[^\n]+", before):
            yield Line(number, line)
            number += line.endswith("\n")
        if dense:
            starts_line = not before or before.endswith("\n")
            yield Line(number, f"{dense}\n" if starts_line else f"\n{dense}\n")
            number += text.count("\n", start, end)
        position = end


def _find_tables(text: str, tables: Tables) -> Iterator[tuple[int, int, str]]:
    """The start and end of each table in the text, and its dense form."""
    found = [
        (start, end, dense)
        for printed, dense in tables.items()
        # A large display has only an excerpt of its text in the log.
        for shown in {printed, shorten(printed, EXCERPT_BYTES)}
        for start, end in _spans_of(shown, text)
    ]
    position = 0
    for start, end, dense in sorted(found, key=lambda table: (table[0], -table[1])):
        if start >= position:  # the text of a frame's first rows is part of the whole frame's
            yield start, end, dense
            position = end


def _spans_of(printed: str, text: str) -> Iterator[tuple[int, int]]:
    """Each place where the table stands and ends its line."""
    end = 0
    while printed and (start := text.find(printed, end)) >= 0:
        end = start + len(printed)
        if text[end : end + 1] in ("\n", ""):
            yield start, end + 1
