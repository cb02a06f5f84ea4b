"""HTML as readable text, and Markdown as safe HTML."""

import re
from collections.abc import Callable
from html.parser import HTMLParser

import nh3
from markdown_it import MarkdownIt

_BLOCKS = {"p", "div", "br", "tr", "li", "pre", "table", "title", *(f"h{n}" for n in range(1, 7))}
# A Markdown table aligns its columns with a style.
_ATTRIBUTES = nh3.ALLOWED_ATTRIBUTES | {
    cell: nh3.ALLOWED_ATTRIBUTES[cell] | {"style"} for cell in ("td", "th")
}
_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


# Marks for what must survive the tidying of spaces.
_CELL, _KEPT_SPACE = "\x01", "\x02"


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._verbatim = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._verbatim |= tag == "pre"
        self.parts.append("\n" if tag in _BLOCKS else _CELL if tag in ("td", "th") else "")

    def handle_endtag(self, tag: str) -> None:
        self._verbatim &= tag != "pre"
        self.parts.append("\n" if tag in _BLOCKS else "")

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in ("script", "style"):
            kept = data.expandtabs().replace(" ", _KEPT_SPACE) if self._verbatim else None
            self.parts.append(kept or re.sub(r"\s+", " ", data))


def html_to_text(html: str) -> str:
    parser = _Text()
    parser.feed(html)
    parser.close()
    text = "".join(parser.parts)
    lines = (line.strip().removeprefix(_CELL).replace(_CELL, " | ") for line in text.split("\n"))
    tidy = (" ".join(line.split()).replace(_KEPT_SPACE, " ") for line in lines)
    return "\n".join(filter(None, tidy))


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
        _MARKDOWN.render(markdown),
        attributes=_ATTRIBUTES,
        attribute_filter=rewrite,
        filter_style_properties={"text-align"},
    )
