"""HTML as readable text, and Markdown as safe HTML."""

import functools
import re
from collections.abc import Callable
from html import unescape

import nh3
from markdown_it import MarkdownIt

_BLOCK_TAGS = {
    "p",
    "div",
    "br",
    "tr",
    "li",
    "pre",
    "table",
    "title",
    *(f"h{n}" for n in range(1, 7)),
}
# A Markdown table aligns its columns with a style.
_ATTRIBUTES = nh3.ALLOWED_ATTRIBUTES | {
    cell: nh3.ALLOWED_ATTRIBUTES[cell] | {"style"} for cell in ("td", "th")
}
_MAX_UNCLOSED_TAGS = 5000
_ABSOLUTE_URL = re.compile(r"[a-zA-Z][\w+.-]*:|[/\\]{2}")

# Python's own parser takes minutes over a page of unclosed tags. This takes linear time.
_MARKUP = re.compile(
    r"<!--.*?(?:-->|\Z)|<(?P<hidden>script|style)\b.*?(?:</(?P=hidden)\s*>|\Z)"
    r'|<(?P<tag>[/!?]?[a-z][a-z0-9]*+)(?:"[^"<]*+"|[^<>])*+>'
    r"|(?P<text>.[^<]*+)",
    re.DOTALL | re.IGNORECASE,
)
_LONG_NUMBER = re.compile(r"&#\d{100,};?")  # too long for `int`
# Placeholders that survive when white space is collapsed.
_CELL_START = "\x01"
_KEPT_SPACE = "\x02"


def html_to_text(html: str) -> str:
    """A line for each block or table row, with ` | ` between cells. Scripts and styles go."""
    parts = []
    in_pre = False
    for piece in _MARKUP.finditer(html):
        tag = (piece["tag"] or "").lower()
        if piece["text"]:
            text = unescape(_LONG_NUMBER.sub("", piece["text"]))
            if in_pre:
                parts.append(text.expandtabs().replace(" ", _KEPT_SPACE))
            else:
                parts.append(text.replace("\n", " "))
        elif tag.lstrip("/") in _BLOCK_TAGS:
            parts.append("\n")
            if tag in ("pre", "/pre"):
                in_pre = tag == "pre"
        elif tag in ("td", "th"):
            parts.append(_CELL_START)

    lines = []
    for line in "".join(parts).split("\n"):
        row = line.strip().removeprefix(_CELL_START).replace(_CELL_START, " | ")
        if collapsed := " ".join(row.split()):
            lines.append(collapsed.replace(_KEPT_SPACE, " "))
    return "\n".join(lines)


@functools.lru_cache(maxsize=8)  # a large table takes seconds, and Lab asks for it again
def _render(markdown: str) -> str:
    # Sanitizing takes quadratic time in the depth of nesting, so very deep HTML is shown as text.
    unclosed = markdown.count("<") - 2 * markdown.count("</")
    parser = MarkdownIt("commonmark", {"html": unclosed < _MAX_UNCLOSED_TAGS})
    parser.enable(["table", "strikethrough"])
    return str(parser.render(markdown))


def markdown_to_html(markdown: str, locate: Callable[[str, bool], str | None]) -> str:
    """`locate` takes a relative URL and whether it is an image's, and gives the URL to use."""

    def rewrite(tag: str, attribute: str, value: str) -> str | None:
        if attribute not in ("href", "src") or value.startswith("#"):
            return value
        if _ABSOLUTE_URL.match(value.strip()):
            # An image from elsewhere would carry data out through the reader's browser.
            return None if attribute == "src" else value
        return locate(value, tag == "img")

    return nh3.clean(
        _render(markdown),
        attributes=_ATTRIBUTES,
        attribute_filter=rewrite,
        filter_style_properties={"text-align"},
    )
