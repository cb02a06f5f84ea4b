"""HTML as readable text. Python's own parser takes minutes over a page of unclosed tags."""

import re
from html import unescape

from .embedded import without_data_urls
from .superscripts import Superscripts

_BLOCK_TAGS = {"p", "div", "br", "li", "pre", "title", "caption", *(f"h{n}" for n in range(1, 7))}
# What is inside these is code, or a message for a browser that cannot show them.
_HIDDEN = "script|style|noscript|template|svg|canvas|iframe|object|audio|video"
# An element that loads a file, and what we call it.
_EMBEDS = {"img": "image", "iframe": "frame", "audio": "audio", "video": "video"}

# This takes linear time.
_MARKUP = re.compile(
    rf"<!--.*?(?:-->|\Z)|<(?P<hidden>{_HIDDEN})(?![\w-]).*?(?:</(?P=hidden)\s*>|\Z)"
    r'|<(?P<tag>[/!?]?[a-z][a-z0-9]*+)(?:"[^"<]*+"|[^<>])*+>'
    r"|(?P<text>.[^<]*+)",
    re.DOTALL | re.IGNORECASE,
)
_LONG_NUMBER = re.compile(r"&#\d{100,};?")  # too long for `int`
_SOURCE = re.compile(r"""\ssrc=["'](?!data:)([^"']{1,200})""")
_ALT = re.compile(r"""\salt=["']([^"']{1,200})""")
_SPAN = re.compile(r"""\s(col|row)span=["']?(\d{1,9})""")
_MAX_TAG_CHARS = 2000
_MAX_PAGE_CHARS = 500_000
_LAST_ROWS_CHARS = 50_000
_NOT_READ = "[… part of the page is not read …]"
# Spans are followed only so far, so that a short page cannot make a huge text.
_MAX_EMPTY_CELLS = 20_000
_MAX_SPANNED_COLUMNS = 100
# Placeholders that survive when white space is collapsed.
_CELL_START = "\x01"
_KEPT_SPACE = "\x02"


class _Grid:
    """Follows a table's cells, so that each value stays under its heading when cells span."""

    def __init__(self) -> None:
        self._empty_cells = 0
        self._row = 0
        self._column = 0
        self._written = 0
        self._taken_until_row: dict[int, int] = {}

    def start_table(self) -> None:
        self._taken_until_row = {}

    def start_row(self) -> None:
        self._row += 1
        self._column = self._written = 0

    def start_cell(self, tag: str) -> int:
        """How many cells to start: this one, and an empty one for each that a span covers."""
        if self._empty_cells > _MAX_EMPTY_CELLS:
            return 1
        while self._taken_until_row.get(self._column, 0) > self._row:
            self._column += 1
        count = self._column + 1 - self._written
        self._written += count
        self._empty_cells += count - 1
        spans = {kind: max(1, int(size)) for kind, size in _SPAN.findall(tag)}
        end = max(self._column + 1, min(self._column + spans.get("col", 1), _MAX_SPANNED_COLUMNS))
        if "row" in spans and end <= _MAX_SPANNED_COLUMNS:
            columns = range(self._column, end)
            self._taken_until_row.update(dict.fromkeys(columns, self._row + spans["row"]))
        self._column = end
        return count


def page_text(html: str, max_chars: int = _MAX_PAGE_CHARS) -> str:
    """Only a large page's start and last table rows are read, so that the work is bounded."""
    if len(html) > max_chars:
        # Images, or a table's style sheet, can be longer than all that is read.
        html = without_data_urls(html)
        if html.lstrip().startswith("<style"):
            html = html.partition("</style>")[2]
    if len(html) <= max_chars + _LAST_ROWS_CHARS:
        return html_to_text(html)
    # Half a row or half a tag would be read as data.
    near_limit = (max_chars - _LAST_ROWS_CHARS, max_chars)
    cuts = (html.rfind(boundary, *near_limit) for boundary in ("<tr", "<", " "))
    start = html_to_text(html[: next((cut for cut in cuts if cut > 0), max_chars)])
    return start and f"{start}\n{_NOT_READ}\n{html_to_text(_last_rows(html))}".rstrip()


def _last_rows(html: str) -> str:
    """Empty if they may be part of a script, or need earlier rows to stand under their headings."""
    start = html.find("<tr", len(html) - _LAST_ROWS_CHARS)
    is_in_script = html.rfind("<script", 0, start) > html.rfind("</script", 0, start)
    has_row_spans = html.find("rowspan", max(0, html.rfind("<tbody", 0, start))) >= 0
    return "" if start < 0 or is_in_script or has_row_spans else html[start:]


def html_to_text(html: str) -> str:
    """A line for each block or table row, with ` | ` between cells. Scripts and styles go."""
    lines = []
    for line in "".join(_pieces(html)).split("\n"):
        row = line.strip().removeprefix(_CELL_START).replace(_CELL_START, " | ")
        if collapsed := " ".join(row.split()):
            lines.append(collapsed.replace(_KEPT_SPACE, " "))
    return "\n".join(lines)


def _pieces(html: str) -> list[str]:
    pieces: list[str] = []
    in_pre = in_cell = False
    grid = _Grid()
    superscripts = Superscripts(pieces)
    for piece in _MARKUP.finditer(html):
        tag = (piece["tag"] or piece["hidden"] or "").lower()
        if piece["text"]:
            text = unescape(_LONG_NUMBER.sub("", piece["text"]))
            kept = (
                text.expandtabs().replace(" ", _KEPT_SPACE) if in_pre else text.replace("\n", " ")
            )
            pieces.append(kept)
        elif tag in _EMBEDS:
            pieces.append(_describe_embed(_EMBEDS[tag], piece[0][:_MAX_TAG_CHARS]))
        elif tag in ("td", "th"):
            in_cell = True
            pieces.append(_CELL_START * grid.start_cell(piece[0][:_MAX_TAG_CHARS]))
        elif tag in ("tr", "/tr", "table", "/table"):
            in_cell = False
            if tag == "tr":
                grid.start_row()
            elif tag == "table":
                grid.start_table()
            pieces.append("\n")
        elif tag in ("pre", "/pre"):
            in_pre = tag == "pre"
            pieces.append("\n")
        elif tag.lstrip("/") in _BLOCK_TAGS:
            pieces.append(" " if in_cell else "\n")
        else:
            superscripts.on_tag(tag, piece)
    return pieces


def _describe_embed(kind: str, element: str) -> str:
    """The file that it loads. One that is in the page itself becomes an attachment."""
    found = _SOURCE.search(element) or _ALT.search(element)
    return f" [{kind}: {unescape(_LONG_NUMBER.sub('', found[1]))}] " if found else ""
