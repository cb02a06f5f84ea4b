"""Markdown as safe HTML."""

import functools
import re
from collections.abc import Callable

import nh3
from markdown_it import MarkdownIt

# A Markdown table aligns its columns with a style.
_ATTRIBUTES = nh3.ALLOWED_ATTRIBUTES | {
    cell: nh3.ALLOWED_ATTRIBUTES[cell] | {"style"} for cell in ("td", "th")
}
_MAX_UNCLOSED_TAGS = 5000
_ABSOLUTE_URL = re.compile(r"[a-zA-Z][\w+.-]*:|[/\\]{2}")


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
