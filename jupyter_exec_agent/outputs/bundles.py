"""Reads a MIME bundle: its text for the agent, its file, and its data for the notebook."""

import base64
import json
import re
from functools import cached_property, partial
from typing import Any

from ..inkernel.formats import EXPRESSION, RESULT_VARIABLE
from ..inkernel.protocol import KEY
from .bounds import strict_json
from .embedded import without_data_urls
from .html_text import page_text
from .markdown_text import may_have_scripts, without_scripts
from .readings import File, Reading
from .recognizers import Display, recognize
from .summaries import extension_of
from .terminal import fold

# Text up to this size is passed on as text. Larger text becomes a file too.
INLINE_BYTES = 8 * 1024
EXCERPT_BYTES = 2048
"""How much of a display's text is shown when all of it is in a file."""
KERNEL_TEXT = "exec_agent_kernel_text"
"""A key in an output's metadata: the kernel's plain text, where the agent's has taken its place."""
ONLY_IN_FILE = "exec_agent_only_in_file"
"""A key in an output's metadata: its file is too large to embed, and was made by a recognizer."""
_MAX_SUMMARY_CHARS = 200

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
        self._display = Display(self.data, inline_bytes)
        recognized = recognize(self._display)
        figure = None if recognized else self._figure()
        self.is_recognized = recognized is not None
        """If not, its file is one of its formats as it came, and its text stands for that file."""
        self.reading = recognized or figure or self._document()
        self.file = self.reading.file
        self.summary = str(notes.get("summary", self._plain_summary() if figure else ""))
        self.shows_result_variable = self.metadata.get(RESULT_VARIABLE) is True

    @classmethod
    def of_file(cls, file: File) -> "Bundle":
        """An output that shows nothing, and only holds another of a display's files."""
        bundle = cls({})
        bundle.file = file
        bundle.reading = Reading(file)
        return bundle

    @property
    def has_text(self) -> bool:
        """False for a figure, which its attachment describes, and for what shows nothing."""
        return bool(self.data) and self.reading.text is not None

    @cached_property
    def text(self) -> str:
        """The most readable form."""
        return without_data_urls(fold(self.reading.text())) if self.reading.text else ""

    @property
    def plain_text(self) -> str:
        """The kernel's own text, which a replay compares. That of Markdown is its source."""
        return without_data_urls(fold(self._markdown() or self._display.plain))

    def notebook_data(self, max_bytes: int) -> dict[str, Any]:
        """The formats that are small enough to embed."""
        return {
            mime: value
            for mime, value in self.data.items()
            if self.sizes[mime] <= max_bytes and mime != EXPRESSION
        }

    def _plain_summary(self) -> str:
        """R's text says "Plot with title …". Python's and Altair's only name a class."""
        plain = self._display.plain
        is_prose = not plain.startswith(("<", "alt.")) and "\n" not in plain.strip()
        return plain[:_MAX_SUMMARY_CHARS] if is_prose else ""

    def _figure(self) -> Reading | None:
        """The best format that is a picture, a chart or binary."""
        for prefix, extension in _FIGURE_EXTENSIONS.items():
            for mime in self.data:
                if mime.startswith(prefix):
                    return Reading(self._file_of(mime, extension))
        for mime in filter(_BINARY.fullmatch, self.data):
            return Reading(self._file_of(mime, extension_of(mime) or ".bin"))
        return None

    def _markdown(self) -> str:
        """Empty unless Markdown is what the agent reads."""
        is_read = not self.is_recognized and not self._display.has_informative_text
        return str(self.data.get("text/markdown", "")) if is_read else ""

    def _document(self) -> Reading:
        if may_have_scripts(markdown := self._markdown()):
            text = partial(without_scripts, markdown)
            return Reading(self._large_format(), text, replaces_plain_text=True)
        # A bound method would make a reference cycle, which keeps large outputs in memory.
        return Reading(self._large_format(), partial(_readable, self._display, self.left_out))

    def _large_format(self) -> File | None:
        """The best format that is too large to pass on as text."""
        for mime in (*_DOCUMENT_EXTENSIONS, *self.data):
            # A table's HTML is several times its text, and says the same.
            repeats_text = mime == "text/html" and self._display.has_informative_text
            limit = 2 * INLINE_BYTES if repeats_text else self._display.inline_bytes
            if self.sizes.get(mime, 0) > limit:
                fallback = ".json" if is_json(mime) else ".txt"
                extension = _DOCUMENT_EXTENSIONS.get(mime) or extension_of(mime) or fallback
                return self._file_of(mime, extension)
        return None

    def _file_of(self, mime: str, extension: str) -> File:
        value = self.data[mime]

        def content() -> bytes:
            return base64.b64decode(value) if _BINARY.fullmatch(mime) else _as_text(value).encode()

        return File(mime, extension, self.sizes[mime], content)


def _readable(display: Display, left_out: dict[str, Any]) -> str:
    data = display.data
    if display.has_informative_text:
        return display.plain
    for mime in ("text/markdown", "text/latex"):
        if mime in data:
            return str(data[mime])
    if text := page_text(display.html):
        return text
    for mime in filter(is_json, data):
        return _as_text(data[mime])
    if data.get("text/plain") == "":
        return ""
    formats = [f"[{mime}]" for mime in (*data, *left_out) if mime != "text/plain"]
    return " ".join(formats) or display.plain


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _dict_or_empty(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
