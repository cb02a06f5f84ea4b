"""Shows repeated lines and warnings once, with a count."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

_MAX_BLOCK_LINES = 30
_MIN_REPEATS = 3
# A count costs about as much as this, so fewer repeated characters are left as they are.
_MIN_SAVED_CHARS = 80
# A logged warning between other lines may be about the line before it, so a few stay in place.
_MIN_SCATTERED_REPEATS = 10
_MAX_WARNING_LINES = 20
# Up to this many forms of a warning, which differ in their numbers, are each shown.
_MAX_VARIANTS = 3
_MAX_WARNING_CHARS = 2000
_VARIED = ", with other numbers or times; the log has each"

_PYTHON_WARNING = re.compile(r"\S.{0,500}:\d+: \w*Warning: ")
_LOGGED_WARNING = re.compile(r"(?i)\bwarn(?:ing)?\b")
_NUMBER = re.compile(r"(?<![\w.])[-+]?\d[\d.]*+(?:e[-+]?\d+)?(?![^\W\d])")
# What differs each time that one message is logged: the time, an address, and pip's retries left.
_INCIDENTAL = re.compile(
    r"^[\[\d/T -]{0,20}?\d\d:\d\d:\d\d[.,]?\d*|(?<= at )0x[0-9a-f]+|(?<=Retry\(total=)\d+"
)


class Line(NamedTuple):
    """A piece of compact text, which may span lines, and the line of the log where it starts."""

    number: int
    text: str


def fold_warnings(lines: list[Line]) -> list[Line]:
    """Each warning comes once, where it first came, even if other lines stood between."""
    entries = list(_keyed_entries(lines))
    variants: dict[str, set[str]] = defaultdict(set)
    for key, entry in entries:
        variants[key].add(_comparable(entry.text))
    # A warning with only a few forms gets a key for each, so that each is shown.
    entries = [
        (_comparable(entry.text) if key and len(variants[key]) <= _MAX_VARIANTS else key, entry)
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


def _keyed_entries(lines: list[Line]) -> Iterator[tuple[str, Line]]:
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
        elif _LOGGED_WARNING.search(text[:_MAX_WARNING_CHARS]):
            key = _comparable(text)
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


def _comparable(text: str) -> str:
    """The text by which lines count as repeats. A warning's is without its incidental parts."""
    is_warning = len(text) < _MAX_WARNING_CHARS and _LOGGED_WARNING.search(text)
    return _INCIDENTAL.sub("", text) if is_warning else text


def fold_repeats(lines: list[Line]) -> list[Line]:
    """A line, or a block of lines, that comes many times in a row comes once."""
    keys = [_comparable(line.text) for line in lines]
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
