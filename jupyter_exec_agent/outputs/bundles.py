"""One rich output, as three things: text for the agent, a file, and a notebook output."""

import base64
import json
import re
from functools import cached_property
from typing import Any

from ..inkernel import KEY
from .bounds import strict_json
from .html import html_to_text
from .summaries import extension_of
from .terminal import fold

# Text up to this size is passed on as text. Larger text becomes a file too.
INLINE_BYTES = 8 * 1024
# In order of preference: a figure that comes in several formats makes one file.
_FIGURES = {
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
_DOCUMENTS = {
    "text/html": ".html",
    "application/json": ".json",
    "application/geo+json": ".geojson",
    "text/markdown": ".md",
    "text/latex": ".tex",
}
_MIME = re.compile(r"[\w.+-]{1,60}/[\w.+-]{1,100}", re.ASCII)
_BINARY = re.compile(r"(image/(?!svg)|audio/|video/).*|application/(pdf|octet-stream)")
_OPAQUE = re.compile(r"<[\w.<>]{1,200} (object|at 0x\w{1,16}|object at 0x\w{1,16})>|")
_DATA_URL = re.compile(r"(data:[\w.+/-]{1,100});base64,[A-Za-z0-9+/=]{40,}")


def is_json(mime: str) -> bool:
    """Whether nbformat holds this type as JSON, and not as text."""
    return re.fullmatch(r"application/(.*\+)?json", mime) is not None


class Bundle:
    """The content of a `display_data` or `execute_result` message, made valid."""

    def __init__(self, content: dict[str, Any], inline_bytes: int = INLINE_BYTES) -> None:
        metadata = _mapping(strict_json(content.get("metadata")))
        ours = _mapping(metadata.pop(KEY, None))
        self.metadata = metadata if len(json.dumps(metadata)) <= INLINE_BYTES else {}
        self.left_out: dict[str, Any] = _mapping(ours.get("left_out"))
        """The size of each format that was too large to leave the kernel."""
        self.data: dict[str, Any] = {}
        self.sizes: dict[str, int] = {}
        for mime, value in _mapping(strict_json(content.get("data"))).items():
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
        self.file_mime, self.extension = figure or self._document(inline_bytes)
        # R says "Plot with title …". Python names only the class, so our code in its kernel helps.
        says_more = self.is_figure and not self._plain.startswith(("<", "alt."))
        self.summary = str(ours.get("summary", self._plain[:200] if says_more else ""))

    def _figure(self) -> tuple[str, str] | None:
        for prefix, extension in _FIGURES.items():
            for mime in self.data:
                if mime.startswith(prefix):
                    return mime, extension
        for mime in filter(_BINARY.fullmatch, self.data):
            return mime, extension_of(mime) or ".bin"
        return ("text/html", ".html") if "vegaEmbed" in self.data.get("text/html", "") else None

    def _document(self, inline_bytes: int) -> tuple[str | None, str]:
        for mime in (*_DOCUMENTS, *self.data):
            # A table's HTML is several times its text, and says the same.
            is_twin = mime == "text/html" and not _OPAQUE.fullmatch(self._plain)
            if self.sizes.get(mime, 0) > (2 * INLINE_BYTES if is_twin else inline_bytes):
                fallback = ".json" if is_json(mime) else ".txt"
                return mime, _DOCUMENTS.get(mime) or extension_of(mime) or fallback
        return None, ""

    def file_bytes(self) -> bytes:
        """Raises ValueError if the kernel's base64 is broken."""
        mime = self.file_mime or ""
        value = self.data[mime]
        return base64.b64decode(value) if _BINARY.fullmatch(mime) else _as_text(value).encode()

    @cached_property
    def text(self) -> str:
        """The most readable form. It is empty for a figure, which its attachment describes."""
        return "" if self.is_figure else _DATA_URL.sub(r"\1…", fold(self._readable()))

    def _readable(self) -> str:
        data = self.data
        if not _OPAQUE.fullmatch(self._plain):
            return self._plain
        for mime in ("text/markdown", "text/latex"):
            if mime in data:
                return str(data[mime])
        if text := html_to_text(data.get("text/html", "")[:500_000]):
            return text
        for mime in filter(is_json, data):
            return _as_text(data[mime])
        if data.get("text/plain") == "":
            return ""
        formats = [f"[{mime}]" for mime in (*data, *self.left_out) if mime != "text/plain"]
        return " ".join(formats) or self._plain


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
