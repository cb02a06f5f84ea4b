"""Reads a MIME bundle: its text for the agent, its file, and its data for the notebook."""

import base64
import json
import re
from functools import cached_property
from typing import Any

from ..inkernel.protocol import KEY
from .bounds import strict_json
from .html import html_to_text
from .summaries import extension_of
from .terminal import fold

# Text up to this size is passed on as text. Larger text becomes a file too.
INLINE_BYTES = 8 * 1024
_MAX_SUMMARY_CHARS = 200
_MAX_HTML_CHARS = 500_000

# File extensions by the start of the MIME type, in order of preference: a figure that comes in
# several formats makes one file.
_FIGURE_EXTENSIONS = {
    "application/vnd.plotly": ".plotly.json",
    "application/vnd.vegalite": ".vl.json",
    "application/vnd.vega.": ".vg.json",
    "image/png": ".png",
    "image/jpeg": ".jpg",
    "image/gif": ".gif",
    "image/webp": ".webp",
    "image/svg+xml": ".svg",
    "application/pdf": ".pdf",
}
_DOCUMENT_EXTENSIONS = {
    "text/html": ".html",
    "application/json": ".json",
    "application/geo+json": ".geojson",
    "text/markdown": ".md",
    "text/latex": ".tex",
}
_MIME = re.compile(r"[\w.+-]{1,60}/[\w.+-]{1,100}", re.ASCII)
_BINARY = re.compile(r"(image/(?!svg)|audio/|video/).*|application/(pdf|octet-stream)")
# Plain text that says nothing: a default `repr`, or no text at all.
_UNINFORMATIVE = re.compile(r"<[\w.<>]{1,200} (object|at 0x\w{1,16}|object at 0x\w{1,16})>|")
_DATA_URL = re.compile(r"(data:[\w.+/-]{1,100});base64,[A-Za-z0-9+/=]{40,}")


def is_json(mime: str) -> bool:
    """Whether nbformat holds this type as JSON, and not as text."""
    return re.fullmatch(r"application/(.*\+)?json", mime) is not None


class Bundle:
    """The content of a `display_data` or `execute_result` message, made valid."""

    def __init__(self, content: dict[str, Any], inline_bytes: int = INLINE_BYTES) -> None:
        metadata = _dict_or_empty(strict_json(content.get("metadata")))
        notes = _dict_or_empty(metadata.pop(KEY, None))
        self.metadata = metadata if len(json.dumps(metadata)) <= INLINE_BYTES else {}
        self.left_out: dict[str, Any] = _dict_or_empty(notes.get("left_out"))
        """The size of each format that was too large to leave the kernel."""
        self.data: dict[str, Any] = {}
        self.sizes: dict[str, int] = {}
        """The size that each format would have as a file."""
        for mime, value in _dict_or_empty(strict_json(content.get("data"))).items():
            if value is None or not _MIME.fullmatch(mime):
                continue
            if not is_json(mime) and not isinstance(value, str):
                value = "".join(map(str, value)) if isinstance(value, list) else _as_text(value)
            self.data[mime] = value
            size = len(_as_text(value).encode())
            self.sizes[mime] = size * 3 // 4 if _BINARY.fullmatch(mime) else size
        self.size = sum(self.sizes.values())
        self._plain: str = self.data.get("text/plain", "")
        figure = self._figure()
        self.is_figure = figure is not None
        self.file_mime, self.extension = figure or self._large_document(inline_bytes)
        """The format to save as a file, if any, and that file's extension."""
        self.summary = str(notes.get("summary", self._plain_figure_summary()))

    def _plain_figure_summary(self) -> str:
        """R's text says "Plot with title …". Python's and Altair's only name a class."""
        if self.is_figure and not self._plain.startswith(("<", "alt.")):
            return self._plain[:_MAX_SUMMARY_CHARS]
        return ""

    def _figure(self) -> tuple[str, str] | None:
        """The MIME type and extension of the best format that is a picture, a chart or binary."""
        for prefix, extension in _FIGURE_EXTENSIONS.items():
            for mime in self.data:
                if mime.startswith(prefix):
                    return mime, extension
        for mime in filter(_BINARY.fullmatch, self.data):
            return mime, extension_of(mime) or ".bin"
        if "vegaEmbed" in self.data.get("text/html", ""):  # an Altair chart
            return "text/html", ".html"
        return None

    def _large_document(self, inline_bytes: int) -> tuple[str | None, str]:
        """The MIME type and extension of the best format that is too large to pass on as text."""
        for mime in (*_DOCUMENT_EXTENSIONS, *self.data):
            # A table's HTML is several times its text, and says the same.
            repeats_text = mime == "text/html" and not _UNINFORMATIVE.fullmatch(self._plain)
            limit = 2 * INLINE_BYTES if repeats_text else inline_bytes
            if self.sizes.get(mime, 0) > limit:
                fallback = ".json" if is_json(mime) else ".txt"
                return mime, _DOCUMENT_EXTENSIONS.get(mime) or extension_of(mime) or fallback
        return None, ""

    def file_bytes(self) -> bytes:
        """The content of the file. Raises ValueError if the kernel's base64 is broken."""
        mime = self.file_mime or ""
        value = self.data[mime]
        return base64.b64decode(value) if _BINARY.fullmatch(mime) else _as_text(value).encode()

    @cached_property
    def text(self) -> str:
        """The most readable form. It is empty for a figure, which its attachment describes."""
        if self.is_figure:
            return ""
        return _DATA_URL.sub(r"\1…", fold(self._readable()))

    def _readable(self) -> str:
        data = self.data
        if not _UNINFORMATIVE.fullmatch(self._plain):
            return self._plain
        for mime in ("text/markdown", "text/latex"):
            if mime in data:
                return str(data[mime])
        if text := html_to_text(data.get("text/html", "")[:_MAX_HTML_CHARS]):
            return text
        for mime in filter(is_json, data):
            return _as_text(data[mime])
        if data.get("text/plain") == "":
            return ""
        formats = [f"[{mime}]" for mime in (*data, *self.left_out) if mime != "text/plain"]
        return " ".join(formats) or self._plain


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _dict_or_empty(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
