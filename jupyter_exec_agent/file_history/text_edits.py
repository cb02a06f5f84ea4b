"""Replaces exact text in a file's bytes, and leaves every other byte as it is. It is pure."""

import bisect
import codecs
import difflib
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import InvalidArgument
from ..outputs.bounds import valid_text
from ..outputs.encodings import open_text
from ..settings import MiB
from ..workers import cancellable

MAX_EDITED_BYTES = 16 * MiB
# With these codecs, a byte order mark is read as a character, and so is written back.
_CODECS_BY_MARK = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_LINE_END = re.compile(r"\r\n|\n|\r")
_MAX_SHOWN_LINES = 8
_MAX_SHOWN_CHARS = 160
_MAX_COMPARED_LINES = 50_000
_MAX_COMPARED_WANTED_LINES = 5
_NOTHING_CHANGED = "Nothing was changed."


class TextEdit(NamedTuple):
    """A file's old and new bytes, and its text before and after, with `\\n` for each line end."""

    old_content: bytes
    content: bytes
    replacements: int
    before: str
    after: str


def replace_text(content: bytes, path: str, old: str, new: str, *, replace_all: bool) -> TextEdit:
    """A line end in `old` matches any kind. Those in `new` become the kind that is there."""
    old, new = _with_newlines(old), _with_newlines(new)
    if old == new:
        raise InvalidArgument("new: it is the same as old.", "Give the text that is to replace it.")
    encoding, text = _decode(content, path)
    plain = _with_newlines(text)
    starts = list(_find_all(plain, old, may_overlap=not replace_all))
    if not starts:
        raise _no_match(valid_text(plain), path, old, new)
    if len(starts) > 1 and not replace_all:
        raise _several_matches(valid_text(plain), path, starts)

    edited = _splice(text, starts, len(old), new)
    try:
        new.encode(encoding)
    except UnicodeEncodeError as error:
        raise InvalidArgument(
            f"new: {path} is in {encoding}, which has no {new[error.start]!r}. {_NOTHING_CHANGED}",
            "Use other characters, or convert the file from code.",
        ) from None
    return TextEdit(
        content,
        edited.encode(encoding, "surrogateescape"),
        len(starts),
        valid_text(plain.removeprefix("\ufeff")),
        valid_text(_with_newlines(edited).removeprefix("\ufeff")),
    )


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode(content: bytes, path: str) -> tuple[str, str]:
    """The encoding in which `read_file` shows the file, and the text."""
    detected = open_text(io.BytesIO(content), path)
    if detected is None:
        raise InvalidArgument(f"path: {path} is not text.", "Change it from code.")
    marked = (codec for mark, codec in _CODECS_BY_MARK.items() if content.startswith(mark))
    encoding = next(marked, detected.encoding.removesuffix("-sig"))
    try:
        text = content.decode(encoding, "surrogateescape")
        if text.encode(encoding, "surrogateescape") == content:
            return encoding, text
    except UnicodeError:
        pass
    raise InvalidArgument(
        f"path: {path} seems to be in {encoding}, but writing it so would change other bytes.",
        "Change it from code.",
    )


def _find_all(text: str, wanted: str, *, may_overlap: bool) -> Iterator[int]:
    start = text.find(wanted)
    while start >= 0:
        yield start
        start = text.find(wanted, start + (1 if may_overlap else len(wanted)))


def _splice(text: str, starts: Sequence[int], length: int, new: str) -> str:
    """`starts` count each CRLF as one character."""
    crlfs = [found.start() - number for number, found in enumerate(re.finditer("\r\n", text))]
    first_line_end = _LINE_END.search(text)
    pieces = []
    copied_to = 0
    for plain_start in cancellable(starts):
        start, end = (
            at + bisect.bisect_left(crlfs, at) for at in (plain_start, plain_start + length)
        )
        replacement = new
        if "\n" in new and first_line_end:
            replacement = new.replace("\n", (_LINE_END.search(text, start) or first_line_end)[0])
        pieces += [text[copied_to:start], replacement]
        copied_to = end
    return "".join([*pieces, text[copied_to:]])


def _no_match(text: str, path: str, old: str, new: str) -> InvalidArgument:
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    message = f"old: it is not in {path}. {_NOTHING_CHANGED}"
    if " ".join(old.split()) in " ".join(text.split()):
        message += " Only its spaces, tabs or line breaks differ."
    elif len(new.strip()) > len(old) // 2 and new in text:
        message += " The new text is there already."
    if text.strip():
        first = _nearest_start(lines, wanted)
        numbers = range(first, min(len(lines), first + len(wanted), first + _MAX_SHOWN_LINES))
        message += f" The nearest lines:\n{_numbered(lines, numbers)}"
    return InvalidArgument(message, "Copy old from the file exactly, with its indentation.")


def _nearest_start(lines: Sequence[str], wanted: Sequence[str]) -> int:
    """The index at which the lines are most like the wanted ones."""
    stripped = [line.strip()[:_MAX_SHOWN_CHARS] for line in lines[:_MAX_COMPARED_LINES]]
    scores = [0.0] * len(stripped)
    for offset, wanted_line in enumerate(wanted[:_MAX_COMPARED_WANTED_LINES]):
        target = wanted_line.strip()[:_MAX_SHOWN_CHARS]
        close = difflib.get_close_matches(target, cancellable(set(stripped)), n=5, cutoff=0.4)
        ratios = {line: difflib.SequenceMatcher(None, target, line).ratio() for line in close}
        for index, line in enumerate(stripped[offset:]):
            scores[index] += len(target) * (1 if target in line else ratios.get(line, 0))
    return scores.index(max(scores))


def _several_matches(text: str, path: str, starts: Sequence[int]) -> InvalidArgument:
    numbers = dict.fromkeys(
        text.count("\n", 0, start) for start in itertools.islice(starts, _MAX_SHOWN_LINES)
    )
    shown = _numbered(text.split("\n"), list(numbers))
    return InvalidArgument(
        f"old: it is in {path} {len(starts):,} times. {_NOTHING_CHANGED} It starts on:\n{shown}",
        "Add the lines around the one that you mean, or pass replace_all=true.",
    )


def _numbered(lines: Sequence[str], indexes: Sequence[int]) -> str:
    return "\n".join(f"{index + 1}: {lines[index][:_MAX_SHOWN_CHARS]}" for index in indexes)
