"""A file's type, and one line that says what is in it."""

import io
import json
import mimetypes
import warnings
from typing import Any, BinaryIO, Literal, NamedTuple

from PIL import Image

from . import media, pages
from .bounds import one_line
from .charts import plotly, vega_lite
from .delimited import SAMPLE_CHARS, read_delimited
from .encodings import open_text
from .parquet import summarize_parquet
from .svg import summarize_svg
from .terminal import fold

RASTER = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TYPES = mimetypes.MimeTypes()  # the built-in table, the same on every machine
for _type, _extension in (
    ("text/markdown", ".md"),
    ("text/plain", ".log"),
    ("image/webp", ".webp"),
    ("application/jsonl", ".jsonl"),
    ("application/x-ipynb+json", ".ipynb"),
    ("application/vnd.apache.parquet", ".parquet"),
    ("audio/flac", ".flac"),
    ("audio/ogg", ".ogg"),
    ("audio/mp4", ".m4a"),
    ("video/ogg", ".ogv"),
):
    _TYPES.add_type(_type, _extension)
# Types that libraries declare, though they are not the registered ones.
_ALIASES = {
    "audio/wav": ".wav",
    "audio/mp3": ".mp3",
    "audio/mpeg": ".mp3",
    "audio/x-flac": ".flac",
    "video/m4v": ".mp4",
}
# An excerpt of these would be of no use to a reader.
_CODE_NAMES = {
    "text/javascript": "JavaScript",
    "application/javascript": "JavaScript",
    "text/css": "CSS",
}

# Of a file larger than this, only the start is read and only the first line is shown.
_MAX_READ_BYTES = 8 * 2**20
_START_BYTES = 2**16
_SUMMARY_CHARS = 600
_EXCERPT_CHARS = 120
_TEXT_EXCERPT_CHARS = 80
# How much of a file's start is examined for an excerpt.
_TEXT_SAMPLE_CHARS = 1000


def mime_of(path: str) -> str:
    """By its extension. A compressed file is binary, whatever it holds."""
    mime, compression = _TYPES.guess_type("file." + path.rpartition("/")[2])
    return mime if mime and not compression else "application/octet-stream"


def extension_of(mime: str) -> str | None:
    return _ALIASES.get(mime) or _TYPES.guess_extension(mime, strict=False)


class Summary(NamedTuple):
    """One line on a file, and the encoding in which it was read if that was a guess."""

    line: str
    guessed_encoding: str | None = None


def summarize(file: BinaryIO, mime: str, size: int) -> Summary:
    """Never raises: a file that cannot be understood is described by its type and size."""
    type_and_size = f"{mime}, {size:,} bytes"
    try:
        file.seek(0)
        if mime in RASTER:
            with warnings.catch_warnings(action="ignore"):
                image = Image.open(file, formats=("PNG", "JPEG", "GIF", "WEBP"))
            return Summary(f"{image.format} image, {image.width}x{image.height}")
        if mime == "application/pdf":
            return Summary(f"PDF document, {size:,} bytes")
        if mime == "application/vnd.apache.parquet":
            return Summary(one_line(summarize_parquet(file, size), _SUMMARY_CHARS))
        if mime.startswith(("audio/", "video/")):
            return Summary(media.summarize(file, mime, size))
        if mime in _CODE_NAMES:
            return Summary(f"{_CODE_NAMES[mime]} for a browser, {size:,} bytes")
        is_large = size > _MAX_READ_BYTES
        text = open_text(io.BytesIO(file.read(_START_BYTES if is_large else size)))
        if text is None:
            return Summary(type_and_size)
        if is_large and mime in ("text/html", "image/svg+xml"):
            line = f"{pages.kind_of_large(text.read(), mime)}, {size:,} bytes"
        elif is_large:
            first = one_line(text.read().partition("\n")[0], _EXCERPT_CHARS)
            line = f"{type_and_size}, starts: {first}" if first else type_and_size
        else:
            line = _summarize_text(text.read(), mime)
        return Summary(one_line(line, _SUMMARY_CHARS), text.encoding if text.guessed else None)
    except Exception:  # a file can be malformed in more ways than its parsers name
        return Summary(type_and_size)


def _summarize_text(text: str, mime: str) -> str:
    if mime == "image/svg+xml":
        return summarize_svg(text)
    if mime.endswith("json"):
        return _summarize_json(json.loads(text))
    if mime == "text/html":
        return pages.summarize(text)
    if mime in ("text/csv", "text/tab-separated-values"):
        return _summarize_table(text)
    excerpt = one_line(fold(text[:_TEXT_SAMPLE_CHARS]), _TEXT_EXCERPT_CHARS)
    return f"text, {len(text.splitlines()):,} lines: {excerpt}"


def _summarize_table(text: str) -> str:
    _, header, body = read_delimited(text[:SAMPLE_CHARS], io.StringIO(text))
    if not header:
        raise ValueError("the table is empty")
    shape = f"{sum(1 for _ in body):,} rows x {len(header)} columns"
    return f"table, {shape}: {one_line(', '.join(header))}"


def chart_kind(value: object) -> Literal["plotly", "vega"] | None:
    """Which library draws this JSON, if any."""
    if not isinstance(value, dict):
        return None
    if "/schema/vega" in str(value.get("$schema")):
        return "vega"
    return "plotly" if isinstance(value.get("data"), list) and "layout" in value else None


def _summarize_json(value: Any) -> str:
    if isinstance(value, list):
        return f"JSON array of {len(value):,} items"
    if chart_kind(value) == "vega":
        return vega_lite.summarize(value)
    if chart_kind(value) == "plotly":
        return plotly.summarize(value)
    return f"JSON object with {len(value):,} keys: {one_line(', '.join(value), _EXCERPT_CHARS)}"
