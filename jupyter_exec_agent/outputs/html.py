"""HTML as readable text, and Markdown as safe HTML."""

import re
from collections.abc import Callable
from html.parser import HTMLParser

import nh3
from markdown_it import MarkdownIt

_BLOCKS = {"p", "div", "br", "tr", "li", "pre", "table", "title", *(f"h{n}" for n in range(1, 7))}
_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._verbatim = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._verbatim |= tag == "pre"
        self.parts.append("\n" if tag in _BLOCKS else "")

    def handle_endtag(self, tag: str) -> None:
        self._verbatim &= tag != "pre"
        self.parts.append("\n" if tag in _BLOCKS else " | " if tag in ("td", "th") else "")

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in ("script", "style"):
            self.parts.append(data if self._verbatim else re.sub(r"\s+", " ", data))


def html_to_text(html: str) -> str:
    parser = _Text()
    parser.feed(html)
    parser.close()
    lines = (
        " ".join(line.split()).removesuffix(" |") for line in "".join(parser.parts).split("\n")
    )
    return "\n".join(filter(None, lines))


def markdown_to_html(markdown: str, locate: Callable[[str, bool], str | None]) -> str:
    """`locate` takes a relative URL and whether it is an image's, and gives the URL to use."""

    def rewrite(tag: str, attribute: str, value: str) -> str | None:
        if attribute not in ("href", "src") or value.startswith("#"):
            return value
        if re.match(r"[a-zA-Z][\w+.-]*:|[/\\]{2}", value.strip()):
            # An image from elsewhere would carry data out through the reader's browser.
            return None if attribute == "src" else value
        return locate(value, tag == "img")

    return nh3.clean(_MARKDOWN.render(markdown), attribute_filter=rewrite)
