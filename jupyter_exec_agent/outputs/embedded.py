"""Finds the images, sounds and videos that HTML or Markdown holds as data URLs."""

import base64
import re
from collections.abc import Iterator
from typing import NamedTuple

# What stands before `;base64,` in a data URL that is shown.
_START = re.compile(
    r"""(?:\bsrc ?= ?(?P<quote>["'])|\]\()data:(?P<mime>(?:image|audio|video)/[\w.+-]{1,40})"""
    r"(?:;charset=[\w-]{1,20})?\Z",
    re.ASCII,
)
_START_CHARS = 100
_MARKER = ";base64,"
_DATA_URL = re.compile(r"(data:[\w.+/-]{1,100});base64, ?[A-Za-z0-9+/=]{40,}")
# Hand-written HTML often says `image/png` for any image, so the first bytes decide.
_IMAGE_SIGNATURES = {
    "iVBORw0KGg": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "UklGR": "image/webp",
}
_MAX_FILES = 20


class EmbeddedFile(NamedTuple):
    """The content of one data URL."""

    mime: str
    encoded: str

    @property
    def size(self) -> int:
        return len(self.encoded) * 3 // 4

    def decode(self) -> bytes:
        return base64.b64decode(self.encoded)


def embedded_files(markup: str) -> list[EmbeddedFile]:
    """The first few, each once."""
    return list(dict.fromkeys(_files(markup)))


def without_data_urls(text: str) -> str:
    return _DATA_URL.sub(r"\1…", text)


def _files(markup: str) -> Iterator[EmbeddedFile]:
    """It searches with `find`, which is many times quicker than a pattern."""
    position = 0
    for _ in range(_MAX_FILES):
        marker = markup.find(_MARKER, position)
        if marker < 0:
            return
        position = marker + len(_MARKER)
        start = _START.search(markup, max(0, marker - _START_CHARS), marker)
        if start is None:
            continue
        end = markup.find(start["quote"] or ")", position)
        if end < 0:
            return
        encoded = markup[position:end].lstrip()
        position = end
        if mime := _true_type(start["mime"].lower(), encoded):
            yield EmbeddedFile(mime, encoded)


def _true_type(declared: str, encoded: str) -> str | None:
    if not declared.startswith("image/") or declared == "image/svg+xml":
        return declared
    return next(
        (mime for start, mime in _IMAGE_SIGNATURES.items() if encoded.startswith(start)), None
    )
