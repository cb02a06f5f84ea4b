"""Text files as people save them, read as UTF-8 with plain newlines."""

import codecs
import io
from collections.abc import Iterator
from typing import BinaryIO

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = bytes({*range(32)} - {*b"\a\b\t\n\v\f\r\x1a\x1b"})


def _as_western(error: UnicodeError) -> tuple[str, int]:
    """Bytes that are not UTF-8 are most often Windows-1252 or Latin-1, anywhere in a file."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("exec_agent_western", _as_western)


def encoding_of(start: bytes) -> str | None:
    """The encoding of a file that starts like this, or None if it is not text."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    for zeros, letters, encoding in ((1, 0, "utf-16-le"), (0, 1, "utf-16-be")):
        if start[zeros::2].count(0) > len(start) * 0.35 and _is_plain(start[letters::2]):
            return encoding
    return "utf-8" if _is_plain(start) and not start.startswith(b"%PDF-") else None


def _is_plain(data: bytes) -> bool:
    """A stray control character, such as the NUL of a fixed-width export, leaves it text."""
    return len(data) - len(data.translate(None, _NOT_TEXT)) <= max(len(data) > 16, len(data) // 50)


def text_blocks(file: BinaryIO) -> Iterator[bytes] | None:
    """The file's text in blocks of UTF-8, or None if it is not text."""
    encoding = encoding_of(file.read(8192))
    file.seek(0)
    if encoding is None:
        return None
    errors = "exec_agent_western" if encoding.startswith("utf-8") else "replace"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)

    def blocks() -> Iterator[bytes]:
        while block := file.read(2**18):
            yield decoder.decode(block).encode()
        yield decoder.decode(b"", final=True).encode()

    return blocks()
