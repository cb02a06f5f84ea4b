"""Markdown as safe HTML."""

import functools
import re
from collections.abc import Callable

import nh3
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml

from .formulas import formula_plugin

# A Markdown table aligns its columns with a style.
_ATTRIBUTES = nh3.ALLOWED_ATTRIBUTES | {
    cell: nh3.ALLOWED_ATTRIBUTES[cell] | {"style"} for cell in ("td", "th")
}
_MAX_UNCLOSED_TAGS = 5000
_ABSOLUTE_URL = re.compile(r"[a-zA-Z][\w+.-]*:|[/\\]{2}")


def is_too_deep(markup: str) -> bool:
    """Sanitizing takes quadratic time in the depth of nesting."""
    return markup.count("<") - 2 * markup.count("</") >= _MAX_UNCLOSED_TAGS


def markdown_parser(markdown: str, render_formula: Callable[[str], str]) -> MarkdownIt:
    """A parser for this text. `render_formula` takes a formula with its delimiters, and gives HTML.

    Very deep HTML is shown as text.
    """
    parser = MarkdownIt("commonmark", {"html": not is_too_deep(markdown)})
    parser.enable(["table", "strikethrough"]).use(formula_plugin)
    parser.add_render_rule(
        "formula", lambda _, tokens, index, *__: render_formula(tokens[index].content)
    )
    parser.add_render_rule(
        "formula_block",
        lambda _, tokens, index, *__: f"<p>{render_formula(tokens[index].content)}</p>\n",
    )
    return parser


@functools.lru_cache(maxsize=8)  # a large table takes seconds, and Lab asks for it again
def _render(markdown: str, for_typesetter: bool) -> str:
    parser = markdown_parser(markdown, escapeHtml)
    if for_typesetter:
        parser.add_render_rule(
            "text",
            lambda _, tokens, index, *__: escapeHtml(tokens[index].content).replace(
                "$", "<span>$</span>"
            ),
        )
    return str(parser.render(markdown))


def markdown_to_html(
    markdown: str, locate: Callable[[str, bool], str | None], *, for_typesetter: bool = False
) -> str:
    """`locate` takes a relative URL and whether it is an image's, and gives the URL to use.

    Formulas stay as they were written. A browser's typesetter can pair two dollar signs in one
    element, so `for_typesetter` gives each other dollar sign an element of its own.
    """

    def rewrite(tag: str, attribute: str, value: str) -> str | None:
        if attribute not in ("href", "src") or value.startswith("#"):
            return value
        if _ABSOLUTE_URL.match(value.strip()):
            # An image from elsewhere would carry data out through the reader's browser.
            return None if attribute == "src" else value
        return locate(value, tag == "img")

    return nh3.clean(
        _render(markdown, for_typesetter),
        attributes=_ATTRIBUTES,
        attribute_filter=rewrite,
        filter_style_properties={"text-align"},
    )
