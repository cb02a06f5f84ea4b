"""Detects a text file's encoding, and reads the file as UTF-8 with plain newlines."""

import codecs
import io
import os
import re
import tokenize
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

import chardet

from ..workers import check_cancelled

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
_WESTERN = (*_UNICODE, "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "cp1252")
_OTHER_SCRIPTS = ("cp1251", "gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949")
# Three bytes outside ASCII, two that are a word by themselves, or two Shift-JIS katakana.
_WORD_IN_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{3}|\B[\x80-\xff][\xa1-\xff]\B|\x83.\x83")

_BLOCK_BYTES = 2**18
_SAMPLE_BYTES = 8192
_CODING_LINE_BYTES = 4096
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_HIGH_BYTES_OF_UTF16 = b"\0\4"  # of Latin and Cyrillic letters
_CONTROL_BYTES_NOT_IN_LOGS = bytes({*range(32)} - {*b"\a\b\t\n\v\f\r\x1a\x1b"})
_TINY_FILE_BYTES = 16
_BYTES_PER_STRAY_CONTROL_BYTE = 50
# None of these is part of a longer character in the encodings above.
_SEPARATORS = re.compile(rb"[\0-/:-?]+")
_CODING_LINE = re.compile(rb"(?:[ \t\f]*(?:#.*|\r)?\n)?[ \t\f]*#.*?coding[:=][ \t]*[-\w.]")


@dataclass(frozen=True)
class TextFile:
    """An open file, and the encoding in which to read it."""

    file: BinaryIO
    encoding: str
    """The name of a Python codec."""
    guessed: bool = False
    """Whether the encoding was chosen from the text's statistics, and so may be wrong."""

    def blocks(self) -> Iterator[bytes]:
        """The text in blocks of UTF-8."""
        self.file.seek(0)
        characters = codecs.getincrementaldecoder(self.encoding)("replace")
        decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        while block := self.file.read(_BLOCK_BYTES):
            check_cancelled()
            yield decoder.decode(block).encode(errors="replace")
        yield decoder.decode(b"", final=True).encode(errors="replace")

    def read(self) -> str:
        return b"".join(self.blocks()).decode()


def open_text(
    file: BinaryIO, path: str = "", check: Callable[[], None] = check_cancelled
) -> TextFile | None:
    """The file as text, or None if it is binary.

    `path` tells whether it is Python source. All of a long file may have to be read, so `check`
    is called between blocks, and can raise to stop that.
    """
    if path.endswith(".py") and has_coding_line(file):
        try:
            return TextFile(file, tokenize.detect_encoding(file.readline)[0])
        except SyntaxError:
            pass  # Python could not run it, but it must stay readable so that it can be fixed
    file.seek(0)
    sample = file.read(_SAMPLE_BYTES)
    if not sample.startswith(_BYTE_ORDER_MARKS):
        # chardet takes small binary files for UTF-16, and logs with colour codes for binary.
        letters = sample.translate(None, _HIGH_BYTES_OF_UTF16)
        if sample.startswith(b"%PDF-") or not _has_few_control_bytes(letters):
            return None
        if _has_few_control_bytes(sample):  # else it may be UTF-16, which cannot be cut up
            sample = _words_outside_ascii(file, check)
    # chardet can read "café" as "cafй", so other scripts must show in a quarter of the words.
    word_count = sample.count(b" ") + 1
    is_western = len(_WORD_IN_OTHER_SCRIPT.findall(sample)) * 4 < word_count
    candidates = _WESTERN if is_western else _WESTERN + _OTHER_SCRIPTS
    encoding = chardet.detect(sample, include_encodings=candidates, compat_names=False)["encoding"]
    return TextFile(file, encoding, guessed=encoding not in _UNICODE) if encoding else None


def read_if_plain(descriptor: int, size: int, path: str) -> str | None:
    """The text of a small file that is plainly UTF-8, as `open_text` reads it. Else None."""
    if size >= _BLOCK_BYTES:
        return None
    data = os.pread(descriptor, size + 1, 0)
    if (
        len(data) > size  # it is growing, or its file system does not know its size
        or data.startswith((b"%PDF-", *_BYTE_ORDER_MARKS))
        or not _has_few_control_bytes(data[:_SAMPLE_BYTES])
        or b"\0" in data
    ):
        return None
    try:
        declares_encoding = path.endswith(".py") and _CODING_LINE.match(data)
        if declares_encoding and tokenize.detect_encoding(io.BytesIO(data).readline)[0] != "utf-8":
            return None
        text = data.decode()
    except (SyntaxError, UnicodeDecodeError):
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def has_coding_line(file: BinaryIO) -> bool:
    """Whether Python source declares its encoding. The file is left at its start."""
    file.seek(0)
    found = _CODING_LINE.match(file.read(_CODING_LINE_BYTES))
    file.seek(0)
    return found is not None


def _has_few_control_bytes(data: bytes) -> bool:
    """A stray one, such as the NUL of a fixed-width export, does not make a file binary."""
    count = len(data) - len(data.translate(None, _CONTROL_BYTES_NOT_IN_LOGS))
    if len(data) <= _TINY_FILE_BYTES:
        return count == 0
    return count <= max(1, len(data) // _BYTES_PER_STRAY_CONTROL_BYTE)


def _words_outside_ascii(file: BinaryIO, check: Callable[[], None]) -> bytes:
    """A sample for chardet, from wherever the file first leaves ASCII.

    chardet scores only the start of its input, and columns of numbers mislead it.
    """
    file.seek(0)
    while (block := file.read(_BLOCK_BYTES)) and block.isascii():
        check()
    block += file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES)
    *words, last = _SEPARATORS.split(block)
    # The last word stays last, as a file that is still being written can end inside a character.
    return b" ".join([*(word for word in words if not word.isascii()), last])
