"""Turns the workspace's files into the figures and tables of one report."""

import base64
import hashlib
import html
import io
import os
import re
from collections.abc import Callable
from typing import BinaryIO, NamedTuple
from urllib.parse import unquote

from ..errors import ExecAgentError, InvalidArgument, TooLarge
from ..outputs.bounds import one_line
from ..outputs.encodings import open_text
from ..outputs.html import is_too_deep
from ..outputs.summaries import RASTER, mime_of, summarize
from ..outputs.table_preview import read_table
from ..workers import check_cancelled
from ..workspace.folder import Folder
from . import images, tables
from .charts import ChartDrawer, NotDrawn, is_chart

Locate = Callable[[str], str]
"""Takes a path as the Markdown has it, and gives the file's path in the workspace."""

_MAX_FILES = 200
MAX_FILE_BYTES = 20 * 2**20
_MAX_TOTAL_BYTES = 50 * 2**20
_SVG = "image/svg+xml"
_TABLE_TYPES = ("text/csv", "text/tab-separated-values", "application/vnd.apache.parquet")
_REMOTE_URL = re.compile(r"[a-zA-Z][\w+.-]*://|[/\\]{2}")
_DATA_URL = re.compile(r"data:(image/[\w+]+);base64,(.*)", re.DOTALL)
_KINDS_HINT = (
    "A report embeds PNG, JPEG, GIF, WebP and SVG images, CSV, TSV and Parquet tables, "
    "and a table or a chart that is saved as HTML."
)


class _Content(NamedTuple):
    """What stands for a file. It has either a picture or other HTML."""

    picture_url: str = ""
    markup: str = ""
    is_table: bool = False


class Embedder:
    """Reads what a report shows, within the limits of one page.

    A strict one raises an error for a file that it cannot show. The other kind is for what a
    session recorded, which nobody can correct: it shows a line instead, and each picture once.
    """

    def __init__(self, workspace: Folder, *, is_strict: bool) -> None:
        self.not_shown: list[str] = []
        """Each file that has only a line of text in the page, and why."""
        self.shown_hashes: set[str] = set()
        """The SHA-256 of each image and chart so far."""
        self._workspace = workspace
        self._is_strict = is_strict
        self._charts = ChartDrawer()
        self._picture_urls: set[str] = set()
        self._files_left = _MAX_FILES
        self._bytes_left = _MAX_TOTAL_BYTES

    @property
    def is_full(self) -> bool:
        return self._files_left <= 0 or self._bytes_left <= 0

    def figure(self, url: str, locate: Locate, caption_html: str, alt: str) -> str:
        """The HTML for `![caption](url)`. It must still be sanitized."""
        content = self._content(url, locate)
        if content is None:
            return ""
        caption = f"<figcaption>{caption_html}</figcaption>" if caption_html else ""
        if content.is_table:
            return f'<figure class="table">{caption}{content.markup}</figure>'
        body = content.markup or f'<img alt="{html.escape(alt)}" src="{content.picture_url}">'
        return f"<figure>{body}{caption}</figure>"

    def picture_url(self, url: str, locate: Locate) -> str | None:
        """The data URL for the `src` of an `img`, which may be one that `figure` made."""
        if url in self._picture_urls:
            return url
        content = self._content(url, locate)
        if content and content.is_table and self._is_strict:
            raise InvalidArgument(f"{url!r} is not a picture.", "Embed it with ![caption](path).")
        return (content and content.picture_url) or None

    def _content(self, url: str, locate: Locate) -> _Content | None:
        """None for a picture that is not to be repeated."""
        check_cancelled()
        try:
            content = self._read(url, locate)
            if content:
                self._count(url, content)
        except ExecAgentError as error:
            if self._is_strict:
                raise
            self.not_shown.append(error.message)
            return _described(f"Not shown: {error.message}")
        return content

    def _count(self, url: str, content: _Content) -> None:
        self._bytes_left -= len(content.picture_url) + len(content.markup)
        if self._bytes_left < 0:
            raise TooLarge(
                f"With {one_line(url)!r}, the report is over {_MAX_TOTAL_BYTES // 2**20} MiB.",
                "Embed fewer or smaller files.",
            )
        if content.picture_url:
            self._picture_urls.add(content.picture_url)

    def _read(self, url: str, locate: Locate) -> _Content | None:
        self._files_left -= 1
        if self._files_left < 0:
            raise TooLarge(f"A report embeds at most {_MAX_FILES} files.", "Embed fewer.")
        if _REMOTE_URL.match(url):
            raise InvalidArgument(
                f"{one_line(url)!r} is not in the workspace, and a report loads nothing.",
                "Save the file in the workspace and give its path, or make it a link.",
            )
        if data := _DATA_URL.fullmatch(url):
            return _picture(one_line(url, 40), data[1], lambda: base64.b64decode(data[2]))
        path = locate(unquote(url))
        mime = mime_of(path)
        with self._workspace.open(path) as file:
            if mime in _TABLE_TYPES:
                table = read_table(file, path, 1, tables.MAX_ROWS)
                return _Content(markup=tables.data_table(table), is_table=True)
            if mime not in (*RASTER, _SVG, "text/html", "application/json"):
                raise InvalidArgument(f"{path!r} is not an image, a table or a chart.", _KINDS_HINT)
            source = _read_whole(file, path)
        digest = hashlib.sha256(source).hexdigest()
        if digest in self.shown_hashes and not self._is_strict:
            return None
        self.shown_hashes.add(digest)
        if mime.startswith("image/"):
            return _picture(path, mime, lambda: source)
        return self._page(path, mime, source)

    def _page(self, path: str, mime: str, source: bytes) -> _Content:
        """An HTML or JSON file."""
        summary = summarize(io.BytesIO(source), mime, len(source)).line
        if summary.startswith("HTML table") and (text := open_text(io.BytesIO(source))):
            table = tables.styled_table(text.read())
            if is_too_deep(table):
                raise InvalidArgument(f"{path!r} is nested too deeply.", "Save it as CSV.")
            return _Content(markup=table, is_table=True)
        if not is_chart(summary) and b"<script" not in source:
            raise InvalidArgument(f"{path!r} is not one table or chart: {summary}.", _KINDS_HINT)
        try:
            return _Content(self._charts.draw(source))
        except NotDrawn as reason:
            self.not_shown.append(
                f"{path!r} is only described, because {reason}. A PNG of it would show."
            )
            return _described(f"Not drawn here, because {reason}: {summary}")


def _read_whole(file: BinaryIO, path: str) -> bytes:
    size = os.fstat(file.fileno()).st_size
    if size > MAX_FILE_BYTES:
        raise TooLarge(
            f"{path!r} is over {MAX_FILE_BYTES // 2**20} MiB, the most that a report embeds.",
            "Save it at a lower resolution, or as a JPEG.",
        )
    return file.read(size)


def _picture(name: str, mime: str, read: Callable[[], bytes]) -> _Content:
    try:
        return _Content(images.svg_url(read()) if mime == _SVG else images.raster_url(read()))
    except ValueError as error:
        raise InvalidArgument(f"{name!r} cannot be shown: {error}.", "Save it again.") from None


def _described(text: str) -> _Content:
    return _Content(markup=f'<p class="described">{html.escape(text)}</p>')
