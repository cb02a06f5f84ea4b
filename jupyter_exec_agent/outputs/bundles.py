"""One rich output, as three things: text for the agent, a file, and a notebook output."""

import base64
import json
import re
from typing import Any

from ..inkernel import KEY
from .bounds import strict_json
from .html import html_to_text
from .summaries import RASTER
from .terminal import fold

# Text up to this size is passed on as text. Larger text becomes a file too.
INLINE_BYTES = 8 * 1024
_BINARY = (*RASTER, "application/pdf")
# In order of preference: a figure that comes in several formats makes one file.
_ALWAYS_FILES = {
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
_FILES_IF_LARGE = {
    "text/html": ".html",
    "application/json": ".json",
    "application/geo+json": ".geojson",
    "text/markdown": ".md",
    "text/latex": ".tex",
    "text/plain": ".txt",
}
_OPAQUE = re.compile(r"<[\w.<>]+ (object|at 0x\w+|object at 0x\w+)>|")


def is_json(mime: str) -> bool:
    return mime == "application/json" or mime.endswith("+json")


class Bundle:
    """The content of a `display_data` or `execute_result` message, made valid."""

    def __init__(self, content: dict[str, Any], inline_bytes: int = INLINE_BYTES) -> None:
        self.metadata: dict[str, Any] = _mapping(strict_json(content.get("metadata")))
        ours = _mapping(self.metadata.pop(KEY, None))
        self.summary = str(ours.get("summary", ""))
        self.left_out: dict[str, Any] = _mapping(ours.get("left_out"))
        self.data: dict[str, Any] = {}
        self.sizes: dict[str, int] = {}
        for mime, value in _mapping(strict_json(content.get("data"))).items():
            if not is_json(mime) and not isinstance(value, str):
                value = "".join(map(str, value)) if isinstance(value, list) else str(value)
            self.data[mime] = value
            size = len(value if isinstance(value, str) else json.dumps(value))
            self.sizes[mime] = size * 3 // 4 if mime in _BINARY else size
        self.size = sum(self.sizes.values())
        self.file_mime, self.extension = self._choose_file(inline_bytes)

    @property
    def is_figure(self) -> bool:
        return self.extension in _ALWAYS_FILES.values() or self._is_chart_page()

    def _is_chart_page(self) -> bool:
        return "vegaEmbed" in self.data.get("text/html", "")

    def _choose_file(self, inline_bytes: int) -> tuple[str | None, str]:
        for prefix, extension in _ALWAYS_FILES.items():
            for mime in self.data:
                if mime.startswith(prefix):
                    return mime, extension
        if self._is_chart_page():
            return "text/html", ".html"
        for mime, extension in _FILES_IF_LARGE.items():
            # A table's HTML is several times its text, and says the same.
            limit = 2 * INLINE_BYTES if mime == "text/html" else inline_bytes
            if self.sizes.get(mime, 0) > limit:
                return mime, extension
        return None, ""

    def file_bytes(self) -> bytes:
        """Raises ValueError if the kernel's base64 is broken."""
        value = self.data[self.file_mime or ""]
        if self.file_mime in _BINARY:
            return base64.b64decode(value)
        return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).encode()

    def text(self) -> str:
        """The most readable form. It is empty for a figure, which its attachment describes."""
        data = self.data
        plain: str = data.get("text/plain", "")
        if self.is_figure:
            return ""
        if len(plain) > 200 or not _OPAQUE.fullmatch(plain):
            return fold(plain)
        for mime in ("text/markdown", "text/latex"):
            if mime in data:
                return fold(data[mime])
        if "text/html" in data:
            return fold(html_to_text(data["text/html"][:500_000]))
        for mime, value in data.items():
            if is_json(mime):
                return json.dumps(value, ensure_ascii=False)
        return "" if self.left_out else " ".join(f"[{m}]" for m in data if m != "text/plain")

    def embedded(self, text: str, max_bytes: int, pointer: str) -> dict[str, Any]:
        """The data for a notebook. `pointer` stands in for what is too large."""
        data = {mime: value for mime, value in self.data.items() if self.sizes[mime] <= max_bytes}
        if self.sizes.get("text/plain", 0) > INLINE_BYTES or len(data) < len(self.data):
            data["text/plain"] = f"{text}\n{pointer}".strip()
        elif text:
            data["text/plain"] = text
        return data


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
