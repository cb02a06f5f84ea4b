"""Renders a report's Markdown, with its formulas typeset and its files embedded."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from ..outputs.html import markdown_parser
from ..outputs.mathml import typeset
from ..workers import check_cancelled
from .embedding import Embedder, Locate
from .sanitizer import sanitize
from .tables import cell_classes, column_parts

_LOOSE_IMAGE = re.compile(r"!\[([^\[\]\n]{0,1000})\]\(((?:[^()\n]|\([^()\n]{0,99}\)){1,4000})\)")
_TOP_HEADING_LEVEL = 2  # the page's title is the only h1
_LAST_HEADING_LEVEL = 6


class MarkdownText:
    """One parsed text: an agent's report, or a run's summary."""

    def __init__(self, markdown: str) -> None:
        self._parser = markdown_parser(markdown, typeset)
        self._parser.inline.ruler.after("image", "loose_image", _loose_image_rule)
        self._tokens = self._parser.parse(markdown.removeprefix("\ufeff"))

    @property
    def starts_with_heading(self) -> bool:
        return bool(self._tokens) and self._tokens[0].type == "heading_open"

    @property
    def title(self) -> str | None:
        """The text of the top-level heading with which it starts, if it does."""
        if self.starts_with_heading and self._tokens[0].tag == "h1":
            return _plain_text(self._tokens[1])
        return None

    def remove_title(self) -> None:
        del self._tokens[:3]  # the heading's start, text and end

    def render(self, embedder: Embedder, locate: Locate, *, under_heading: bool = False) -> str:
        """Safe HTML."""
        parser = self._parser

        def render_image(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
            image = tokens[index]
            caption = parser.renderer.render(
                [Token("inline", "", 0, children=image.children)], parser.options, {}
            )
            return embedder.figure(str(image.attrs["src"]), locate, caption, _plain_text(image))

        parser.add_render_rule("image", render_image)
        _shift_headings(self._tokens, _TOP_HEADING_LEVEL + (1 if under_heading else 0))
        tokens = list(_with_fitted_tables(self._tokens))
        markup = parser.renderer.render(tokens, parser.options, {})
        return _sanitize_with_images(markup, embedder, locate)


def _sanitize_with_images(markup: str, embedder: Embedder, locate: Locate) -> str:
    """An `img` that is written as HTML is embedded too."""
    errors: list[BaseException] = []

    def image_url(url: str) -> str | None:
        try:
            return None if errors else embedder.picture_url(url, locate)
        except BaseException as error:  # nh3 would ignore it, and keep the URL
            errors.append(error)
            return None

    safe = sanitize(markup, image_url)
    if errors:
        raise errors[0]
    return safe


def _loose_image_rule(state: StateInline, silent: bool) -> bool:
    """An image that CommonMark would leave as text, such as one with a space in its path."""
    found = _LOOSE_IMAGE.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not silent:
        image = state.push("image", "img", 0)
        image.attrs = {"src": found[2].strip()}
        image.children = []
        state.md.inline.parse(found[1], state.md, state.env, image.children)
    state.pos = found.end()
    return True


def _plain_text(token: Token) -> str:
    return "".join(
        " " if child.type == "softbreak" else child.content
        for child in token.children or []
        if child.type != "html_inline"
    )


def _shift_headings(tokens: Sequence[Token], top_level: int) -> None:
    headings = [token for token in tokens if token.type in ("heading_open", "heading_close")]
    shift = top_level - min((int(token.tag[1]) for token in headings), default=top_level)
    for token in headings:
        token.tag = f"h{min(int(token.tag[1]) + shift, _LAST_HEADING_LEVEL)}"


def _with_fitted_tables(tokens: Sequence[Token]) -> Iterator[Token]:
    remaining = iter(tokens)
    for token in remaining:
        if token.type == "table_open":
            inside = itertools.takewhile(lambda inner: inner.type != "table_close", remaining)
            yield from _fitted_table(list(inside))
        else:
            yield token


def _fitted_table(tokens: Sequence[Token]) -> Iterator[Token]:
    """A table's inner tokens as tables that fit a page, with their columns of numbers marked."""
    rows: list[list[Token]] = []
    column_at: dict[int, int] = {}
    for index, token in enumerate(tokens):
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":  # a cell's text, between its start and its end
            column_at |= dict.fromkeys((index - 1, index, index + 1), len(rows[-1]))
            rows[-1].append(token)
    names = list(map(_plain_text, rows[0]))
    columns = [[_plain_text(row[number]) for row in rows[1:]] for number in range(len(names))]
    classes = list(map(cell_classes, names, columns))
    for part in column_parts(names, columns):
        yield Token("table_open", "table", 1, attrs={"class": "fitted"})
        check_cancelled()
        for index, token in enumerate(tokens):
            if index not in column_at or column_at[index] in part:
                if token.type in ("th_open", "td_open"):
                    token.attrSet("class", classes[column_at[index]])
                yield token
        yield Token("table_close", "table", -1)
