"""A file's type, and one line that says what is in it."""

import csv
import io
import itertools
import json
import mimetypes
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from PIL import Image

from . import charts
from .bounds import one_line
from .encodings import open_text
from .html import html_to_text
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
):
    _TYPES.add_type(_type, _extension)
_READ_BYTES = 8 * 2**20
_START_BYTES = 2**16


def mime_of(path: str) -> str:
    mime, compression = _TYPES.guess_type("file." + path.rpartition("/")[2])
    return mime if mime and not compression else "application/octet-stream"


def extension_of(mime: str) -> str | None:
    return _TYPES.guess_extension(mime, strict=False)


class Summary(NamedTuple):
    """One line on a file, and the encoding in which it was read if that was a guess."""

    line: str
    guessed_encoding: str | None = None


def summarize(file: BinaryIO, mime: str, size: int) -> Summary:
    plain = f"{mime}, {size:,} bytes"
    try:
        file.seek(0)
        if mime in RASTER:
            with warnings.catch_warnings(action="ignore"):
                image = Image.open(file, formats=("PNG", "JPEG", "GIF", "WEBP"))
            return Summary(f"{image.format} image, {image.width}x{image.height}")
        if mime == "application/pdf":
            return Summary(f"PDF document, {size:,} bytes")
        is_large = size > _READ_BYTES  # then only its first line is shown
        text = open_text(io.BytesIO(file.read(_START_BYTES if is_large else size)))
        if text is None:
            return Summary(plain)
        if is_large:
            first = one_line(text.read().partition("\n")[0], 120)
            line = f"{plain}, starts: {first}" if first else plain
        else:
            line = _summarize_text(text.read(), mime)
        return Summary(one_line(line, 600), text.encoding if text.guessed else None)
    except Exception:  # a file can be malformed in more ways than its parsers name
        return Summary(plain)


def _summarize_text(text: str, mime: str) -> str:
    if mime == "image/svg+xml":
        tag = text[text.index("<svg") :].partition(">")[0]
        sides = re.findall(r"""\s(?:width|height)=["']([^"']{1,12})""", tag)
        return "SVG image" + (f", {sides[0]}x{sides[1]}" if len(sides) == 2 else "")
    if mime.endswith("json"):
        return _json(json.loads(text))
    if mime == "text/html":
        return _html(text)
    if mime in ("text/csv", "text/tab-separated-values"):
        return _table(text)
    return f"text, {len(text.splitlines()):,} lines: {one_line(fold(text[:1000]), 80)}"


def _table(text: str) -> str:
    def rows(source: str, delimiter: str) -> Iterator[list[str]]:
        for row in csv.reader(io.StringIO(source), delimiter=delimiter):
            while row and not row[-1].strip():
                row.pop()
            if row:
                yield row

    def usual_width(delimiter: str) -> int:
        widths = Counter(map(len, itertools.islice(rows(text[:65536], delimiter), 50)))
        return max(widths, key=lambda width: (widths[width], width), default=0)

    delimiter = max("\t;|,", key=usual_width)
    width = usual_width(delimiter)
    # Exports put a title or comments above the header.
    body = itertools.dropwhile(lambda row: len(row) < width, rows(text, delimiter))
    header = next(body)
    shape = f"{sum(1 for _ in body):,} rows x {len(header)} columns"
    return f"table, {shape}: {one_line(', '.join(name.strip() for name in header))}"


def _json(value: Any) -> str:
    if isinstance(value, list):
        return f"JSON array of {len(value):,} items"
    if "vega-lite" in str(value.get("$schema")):
        return charts.vega_lite(value)
    if isinstance(value.get("data"), list) and "layout" in value:
        return charts.plotly(value)
    return f"JSON object with {len(value):,} keys: {one_line(', '.join(value), 120)}"


def _html(html: str) -> str:
    if spec := charts.vega_lite_in(html):
        return charts.vega_lite(spec)
    if figure := charts.plotly_in(html):
        return charts.plotly(figure)
    if "<table" in html and "<td" in html:
        body = html.partition("<tbody")[2] or html
        columns = body[body.index("<td") :].partition("</tr")[0].count("<td")
        return f"HTML table, {body.count('<tr'):,} rows x {columns} columns"
    return f"HTML page: {one_line(html_to_text(html[:200_000]), 120)}"
