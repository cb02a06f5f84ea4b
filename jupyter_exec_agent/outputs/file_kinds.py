"""Decides how a person is shown a file."""

import json
from typing import BinaryIO

from ..models import FileKind, FilePreview
from .encodings import TextFile, open_text
from .summaries import RASTER, chart_kind, mime_of

_MAX_CHART_BYTES = 32 * 2**20
_TEXT_KINDS: dict[str, FileKind] = {
    "text/html": "page",
    "text/csv": "table",
    "text/tab-separated-values": "table",
    "text/markdown": "markdown",
    "application/x-ipynb+json": "notebook",
    "image/svg+xml": "image",
}


def preview_of(file: BinaryIO, path: str, size: int) -> FilePreview:
    """By its extension, and for text and JSON by its content. It blocks."""
    mime = mime_of(path)
    text = None
    kind = _binary_kind(mime)
    if kind is None:
        text = open_text(file, path)
        kind = _text_kind(text, mime, size) if text else "binary"
    encoding = text.encoding if text else None
    return FilePreview(path=path, mime=mime, size_bytes=size, kind=kind, encoding=encoding)


def _binary_kind(mime: str) -> FileKind | None:
    if mime in RASTER:
        return "image"
    if mime.startswith("audio/"):
        return "audio"
    if mime.startswith("video/"):
        return "video"
    return "table" if mime == "application/vnd.apache.parquet" else None


def _text_kind(text: TextFile, mime: str, size: int) -> FileKind:
    if mime != "application/json" or size > _MAX_CHART_BYTES:
        return _TEXT_KINDS.get(mime, "text")
    try:
        value = json.loads(text.read())
    except (ValueError, RecursionError):
        return "text"
    return chart_kind(value) or "text"
