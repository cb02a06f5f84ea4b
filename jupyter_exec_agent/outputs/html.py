"""HTML as readable text, and Markdown as safe HTML."""

import functools
import re
from collections.abc import Callable
from html import unescape

import nh3
from markdown_it import MarkdownIt

_BLOCKS = {"p", "div", "br", "tr", "li", "pre", "table", "title", *(f"h{n}" for n in range(1, 7))}
# A Markdown table aligns its columns with a style.
_ATTRIBUTES = nh3.ALLOWED_ATTRIBUTES | {
    cell: nh3.ALLOWED_ATTRIBUTES[cell] | {"style"} for cell in ("td", "th")
}


# Python's own parser takes minutes over a page of unclosed tags. This takes linear time.
_MARKUP = re.compile(
    r"<!--.*?(?:-->|\Z)|<(?P<hidden>script|style)\b.*?(?:</(?P=hidden)\s*>|\Z)"
    r'|<(?P<tag>[/!?]?[a-z][a-z0-9]*+)(?:"[^"<]*+"|[^<>])*+>'
    r"|(?P<text>.[^<]*+)",
    re.DOTALL | re.IGNORECASE,
)
_LONG_NUMBER = re.compile(r"&#\d{100,};?")  # too long for `int`
# Marks for what must survive the tidying of spaces.
_CELL, _KEPT_SPACE = "\x01", "\x02"


def html_to_text(html: str) -> str:
    parts, verbatim = [], False
    for piece in _MARKUP.finditer(html):
        if text := piece["text"]:
            text = unescape(_LONG_NUMBER.sub("", text))
            kept = text.expandtabs().replace(" ", _KEPT_SPACE) if verbatim else None
            parts.append(kept or text.replace("\n", " "))
        elif tag := (piece["tag"] or "").lower():
            verbatim = tag == "pre" or (verbatim and tag != "/pre")
            parts.append("\n" if tag.lstrip("/") in _BLOCKS else _CELL * (tag in ("td", "th")))
    lines = "".join(parts).split("\n")
    rows = (line.strip().removeprefix(_CELL).replace(_CELL, " | ") for line in lines)
    tidy = (" ".join(row.split()).replace(_KEPT_SPACE, " ") for row in rows)
    return "\n".join(filter(None, tidy))


@functools.lru_cache(maxsize=8)  # a large table takes seconds, and Lab asks for it again
def _render(markdown: str) -> str:
    # Sanitizing takes quadratic time in the depth of the tags, so a heap of them is left as text.
    unclosed = markdown.count("<") - 2 * markdown.count("</")
    parser = MarkdownIt("commonmark", {"html": unclosed < 5000}).enable(["table", "strikethrough"])
    return str(parser.render(markdown))


def markdown_to_html(markdown: str, locate: Callable[[str, bool], str | None]) -> str:
    """`locate` takes a relative URL and whether it is an image's, and gives the URL to use."""

    def rewrite(tag: str, attribute: str, value: str) -> str | None:
        if attribute not in ("href", "src") or value.startswith("#"):
            return value
        if re.match(r"[a-zA-Z][\w+.-]*:|[/\\]{2}", value.strip()):
            # An image from elsewhere would carry data out through the reader's browser.
            return None if attribute == "src" else value
        return locate(value, tag == "img")

    return nh3.clean(
        _render(markdown),
        attributes=_ATTRIBUTES,
        attribute_filter=rewrite,
        filter_style_properties={"text-align"},
    )
