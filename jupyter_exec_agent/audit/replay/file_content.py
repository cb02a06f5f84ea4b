"""A file as lines that say what it holds, less when and with what it was written."""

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
"""Of a file, and of all that an archive unpacks to. A larger one is compared by its hash."""

_ZIP, _GZIP, _PDF, _POSTSCRIPT = b"PK\x03\x04", b"\x1f\x8b", b"%PDF", b"%!PS"
# Where Office and OpenDocument files keep the times at which they were made and saved.
_PROPERTIES = ("docProps/core.xml", "meta.xml")
_PROPERTY_TIMES = re.compile(rb"\d{4}-\d\d-\d\dT[\d:.]+")
_PDF_STAMPS = re.compile(rb"/(?:CreationDate|ModDate) ?\([^)]*\)|/ID\s*\[\s*(?:<\w+>\s*){2}\]")
_NOT_UNPACKED = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error),
    *(OSError, EOFError, ValueError, RuntimeError),
)


def file_lines(data: bytes) -> list[str]:
    with contextlib.suppress(*_NOT_UNPACKED):
        if data.startswith(_GZIP):
            with gzip.open(io.BytesIO(data)) as packed:
                data = _read(packed, MAX_BYTES)
        if data.startswith(_ZIP) or _is_tar(data):
            return sorted(f"{name} {_digest(content)}" for name, content in _members(data))
    with (
        contextlib.suppress(OSError, ValueError, Image.DecompressionBombError),
        Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"]) as image,
    ):
        if not getattr(image, "is_animated", False):
            pixels = hashlib.sha256(image.convert("RGBA").tobytes()).hexdigest()[:12]
            return [f"[an image of {image.width}x{image.height}, pixels {pixels}]"]
    if data.startswith(_PDF):
        return [_digest(_PDF_STAMPS.sub(b"", data))]
    if b"\0" in data:
        return [_digest(data)]
    text = data.decode(errors="backslashreplace")
    return (mask_markup_ids(text) if _is_markup(data) else text).splitlines()


def varies_by_run(start: bytes) -> bool:
    """Whether a file that begins so holds times or random ids, and so has a new hash each time."""
    return start.startswith((_ZIP, _GZIP, _PDF, _POSTSCRIPT)) or _is_tar(start) or _is_markup(start)


def _is_tar(data: bytes) -> bool:
    return data[257:262] == b"ustar"


def _is_markup(data: bytes) -> bool:
    return data[:1000].lstrip().startswith(b"<")


def _members(data: bytes) -> Iterator[tuple[str, bytes]]:
    room = MAX_BYTES
    for name, file in _zip_members(data) if data.startswith(_ZIP) else _tar_members(data):
        content = _read(file, room)
        room -= len(content)
        yield name, _PROPERTY_TIMES.sub(b"", content) if name in _PROPERTIES else content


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


def _read(file: IO[bytes] | gzip.GzipFile, limit: int) -> bytes:
    content = file.read(limit + 1)
    if len(content) > limit:
        raise ValueError("it unpacks to too much")
    return content


def _digest(data: bytes) -> str:
    return f"[{len(data):,} bytes, sha256 {hashlib.sha256(data).hexdigest()[:12]}]"
