"""Says a log's text in fewer tokens, for a model. Each change leaves a line that tells of it."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .bounds import head_and_tail, shorten
from .bundles import EXCERPT_BYTES

Tables = Mapping[str, str]
"""The dense form for the text of each data frame that a run formatted."""

_MAX_BLOCK_LINES = 30
_MIN_REPEATS = 3
# A count costs about as much as this, so fewer repeated characters are left as they are.
_MIN_SAVED_CHARS = 80
# A logged warning that comes between other lines may say something about them, unless it is always
# there.
_MIN_SCATTERED_REPEATS = 10
_MAX_WARNING_LINES = 20
# Up to this many forms of a warning, which differ in their numbers, are each shown.
_MAX_VARIANTS = 3
_MAX_KEY_CHARS = 2000
_VARIED = ", with other numbers or times; the log has each"

_BASE64 = re.compile(
    r"(?<=;base64,)[A-Za-z0-9+/]{64,}+={0,2}|(?<![\w+/-])[\w+/-]{512,}+={0,2}", re.ASCII
)
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{64}\n|[A-Za-z0-9+/]{76}\n")
_MIN_BASE64_LINES = 8
# Python names a cell by a temporary file that does not exist.
_CELL_FILE = re.compile(r"""(?<![^\s"])/[^\s"]{0,200}/ipykernel_\d+/\d+\.py""")
_PYTHON_WARNING = re.compile(r"\S.{0,500}:\d+: \w*Warning: ")
_LOGGED_WARNING = re.compile(r"(?i)\bwarn(?:ing)?\b")
_NUMBER = re.compile(r"(?<![\w.])[-+]?\d[\d.]*+(?:e[-+]?\d+)?(?![^\W\d])")
# What differs each time that one message is logged: the time, an address, and pip's retries left.
_INCIDENTAL = re.compile(
    r"^.{0,20}?\d\d:\d\d:\d\d[.,]?\d*|(?<= at )0x[0-9a-f]+|(?<=Retry\(total=)\d+"
)


class Line(NamedTuple):
    """A piece of compact text, which may span lines, and the line of the log where it starts."""

    number: int
    text: str


def compact_lines(text: str, tables: Tables, *, is_stderr: bool) -> list[Line]:
    """`text` with dense tables, without base64, and with each repeated line once."""
    lines = _fold_base64_lines(list(_lines_with_dense_tables(text, tables)))
    if is_stderr:
        lines = _fold_warnings(lines)
        if "/ipykernel_" in text:
            lines = [Line(number, _CELL_FILE.sub("<cell>", line)) for number, line in lines]
    return _fold_repeats(lines)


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
    """A gene sequence, a number or a hash lacks a kind of character. A name has more signs."""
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


def _fold_warnings(lines: list[Line]) -> list[Line]:
    """Each warning comes once, where it first came, even if other lines stood between."""
    entries = list(_entries(lines))
    variants: dict[str, set[str]] = defaultdict(set)
    for key, entry in entries:
        variants[key].add(_key(entry.text))
    entries = [
        (_key(entry.text) if key and len(variants[key]) <= _MAX_VARIANTS else key, entry)
        for key, entry in entries
    ]
    groups: dict[str, list[Line]] = defaultdict(list)
    for key, entry in entries:
        groups[key].append(entry)
    folded = []
    for key, entry in entries:
        group = groups[key]
        min_repeats = 2 if _PYTHON_WARNING.match(entry.text) else _MIN_SCATTERED_REPEATS
        if not key or len(group) < min_repeats:
            folded.append(entry)
        elif entry is group[0]:
            varied = _VARIED if any(other.text != entry.text for other in group) else ""
            count = f"[this warning came {len(group):,} times{varied}]\n"
            folded.append(Line(entry.number, entry.text + count))
    return folded


def _entries(lines: list[Line]) -> Iterator[tuple[str, Line]]:
    """Each warning as one piece, with a key that its repeats share. Other lines have no key."""
    index = 0
    while index < len(lines):
        number, text = lines[index]
        length = 1
        key = ""
        if header := _PYTHON_WARNING.match(text):
            length = _warning_length(lines[index : index + _MAX_WARNING_LINES])
            text = "".join(line.text for line in lines[index : index + length])
            key = header[0] + _NUMBER.sub("0", text[header.end() :])
        elif _LOGGED_WARNING.search(text[:_MAX_KEY_CHARS]):
            key = _key(text)
        yield key if text.endswith("\n") else "", Line(number, text)
        index += length


def _warning_length(lines: list[Line]) -> int:
    """Python ends a warning with the indented line of source that caused it, if it finds that."""
    for length, line in enumerate(lines[1:], start=2):
        if _PYTHON_WARNING.match(line.text):
            break
        if re.match(r"  \S", line.text):
            return length
    return 1


def _key(text: str) -> str:
    """Equal for lines that say the same. Only warnings may differ in incidental parts."""
    is_warning = len(text) < _MAX_KEY_CHARS and ("arn" in text or "WARN" in text)
    return _INCIDENTAL.sub("", text) if is_warning and _LOGGED_WARNING.search(text) else text


def _fold_repeats(lines: list[Line]) -> list[Line]:
    """A line, or a block of lines, that comes many times in a row comes once."""
    keys = [_key(line.text) for line in lines]
    if len(set(keys)) == len(keys):
        return lines
    folded = []
    index = 0
    while index < len(lines):
        length, repeats = _repeated_block(keys, index)
        block = lines[index : index + length]
        repeated = lines[index + length : index + length * repeats]
        if repeats < _MIN_REPEATS or sum(len(line.text) for line in repeated) < _MIN_SAVED_CHARS:
            folded.append(lines[index])
            index += 1
            continue
        line_count = sum(line.text.count("\n") for line in block)
        what = "line" if line_count == 1 else f"{line_count} lines"
        is_exact = all(line.text == block[at % length].text for at, line in enumerate(repeated))
        varied = "" if is_exact else _VARIED
        count = f"[the {what} above came {repeats:,} times in a row{varied}]\n"
        folded += [*block, Line(repeated[0].number, count)]
        index += length * repeats
    return folded


def _repeated_block(keys: list[str], start: int) -> tuple[int, int]:
    """The length of the block from `start` to that line's next copy, and how often it comes."""
    try:
        length = keys.index(keys[start], start + 1, start + _MAX_BLOCK_LINES + 1) - start
    except ValueError:
        return 1, 1
    block = keys[start : start + length]
    repeats = 1
    while keys[start + repeats * length : start + (repeats + 1) * length] == block:
        repeats += 1
    return length, repeats
