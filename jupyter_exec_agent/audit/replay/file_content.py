"""Turns a file's content into lines that can be compared, without timestamps or compression."""

import contextlib
import gzip
import hashlib
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from PIL import Image

from .incidental import mask_markup_ids

MAX_BYTES = 64 * 2**20
"""The limit on a file, and on all that an archive unpacks to. A larger one is compared by hash."""

# The magic numbers of file formats.
_ZIP = b"PK\x03\x04"
_GZIP = b"\x1f\x8b"
_PDF = b"%PDF"
_POSTSCRIPT = b"%!PS"
_TAR = b"ustar"
_TAR_MAGIC_OFFSET = 257

_MARKUP_SNIFF_BYTES = 1000
# Where Office and OpenDocument files keep the times at which they were made and saved.
_OFFICE_PROPERTY_FILES = ("docProps/core.xml", "meta.xml")
_OFFICE_TIMESTAMPS = re.compile(rb"\d{4}-\d\d-\d\dT[\d:.]+")
_PDF_DATES_AND_ID = re.compile(
    rb"/(?:CreationDate|ModDate) ?\([^)]*\)|/ID\s*\[\s*(?:<\w+>\s*){2}\]"
)
_UNPACK_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
)


def file_lines(data: bytes) -> list[str]:
    """The lines of a text file, a line for each member of an archive, or else one with a hash."""
    with contextlib.suppress(*_UNPACK_ERRORS):
        if data.startswith(_GZIP):
            with gzip.open(io.BytesIO(data)) as packed:
                data = _read_at_most(packed, MAX_BYTES)
        if data.startswith(_ZIP) or _is_tar(data):
            return sorted(f"{name} {_describe_bytes(content)}" for name, content in _members(data))
    if image := _describe_image(data):
        return [image]
    if data.startswith(_PDF):
        return [_describe_bytes(_PDF_DATES_AND_ID.sub(b"", data))]
    if b"\0" in data:
        return [_describe_bytes(data)]
    text = data.decode(errors="backslashreplace")
    if _is_markup(data):
        text = mask_markup_ids(text)
    return text.splitlines()


def varies_by_run(start: bytes) -> bool:
    """Whether these first bytes show a format whose times or random ids change its hash."""
    return start.startswith((_ZIP, _GZIP, _PDF, _POSTSCRIPT)) or _is_tar(start) or _is_markup(start)


def _is_tar(data: bytes) -> bool:
    return data.startswith(_TAR, _TAR_MAGIC_OFFSET)


def _is_markup(data: bytes) -> bool:
    return data[:_MARKUP_SNIFF_BYTES].lstrip().startswith(b"<")


def _members(data: bytes) -> Iterator[tuple[str, bytes]]:
    members = _zip_members(data) if data.startswith(_ZIP) else _tar_members(data)
    bytes_left = MAX_BYTES
    for name, file in members:
        content = _read_at_most(file, bytes_left)
        bytes_left -= len(content)
        if name in _OFFICE_PROPERTY_FILES:
            content = _OFFICE_TIMESTAMPS.sub(b"", content)
        yield name, content


def _zip_members(data: bytes) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(io.BytesIO(data)) as zipped:
        for member in zipped.infolist():
            with zipped.open(member) as file:
                yield member.filename, file


def _tar_members(data: bytes) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
        for member in tar:
            file = tar.extractfile(member) if member.isfile() else None
            yield member.name, file or io.BytesIO(member.linkname.encode(errors="replace"))


def _read_at_most(file: IO[bytes] | gzip.GzipFile, limit: int) -> bytes:
    content = file.read(limit + 1)
    if len(content) > limit:
        raise ValueError("the unpacked content is too large")
    return content


def _describe_image(data: bytes) -> str | None:
    """The size of a still image and a hash of its pixels. None for any other file."""
    with (
        contextlib.suppress(OSError, ValueError, Image.DecompressionBombError),
        Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"]) as image,
    ):
        if not getattr(image, "is_animated", False):
            pixels = _short_hash(image.convert("RGBA").tobytes())
            return f"[an image of {image.width}x{image.height}, pixels {pixels}]"
    return None


def _describe_bytes(data: bytes) -> str:
    return f"[{len(data):,} bytes, sha256 {_short_hash(data)}]"


def _short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
