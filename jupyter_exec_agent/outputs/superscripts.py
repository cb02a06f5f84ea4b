"""Writes HTML's superscripts, subscripts and footnote marks so that they join no number."""

import re

_SIGNS = {"sup": "^", "sub": "_"}
_FOOTNOTE = "["
_ONE_TERM = re.compile(r"[-+\u2212]?(\d+(\.\d+)?|[^\W\d_]+)")
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th")
_WORD_FOLLOWS = re.compile(r"(?:</(?:span|[bi]|em|strong)>){0,5}\w")
_MAX_DEPTH = 10


class Superscripts:
    """Rewrites the end of a list of pieces of text as each such element closes."""

    def __init__(self, pieces: list[str]) -> None:
        self._pieces = pieces
        self._open: list[tuple[str, int]] = []
        """Each open element's tag, and the index of its sign among the pieces."""

    def on_tag(self, tag: str, match: re.Match[str]) -> None:
        if self._open and tag == f"/{self._open[-1][0]}":
            _, start = self._open.pop()
            sign, *inside = self._pieces[start:]
            word_follows = _WORD_FOLLOWS.match(match.string, match.end()) is not None
            self._pieces[start:] = [_written(sign, "".join(inside), word_follows)]
        elif tag == "a" and self._open and self._open[-1] == ("sup", len(self._pieces) - 1):
            self._pieces[-1] = _FOOTNOTE  # a raised link
        elif len(self._open) < _MAX_DEPTH and (opening := self._sign(tag, match)):
            self._open.append((tag, len(self._pieces)))
            self._pieces.append(opening)

    def _sign(self, tag: str, match: re.Match[str]) -> str | None:
        if (tag == "span" and "gt_footnote_marks" in match[0]) or (
            tag == "sup" and "footnote" in match[0]
        ):
            return _FOOTNOTE
        # After a line break it is small print, which is how Plotly charts get a subtitle.
        is_small_print = match.string.endswith(("<br>", "<br/>", "<br />"), 0, match.start())
        return None if is_small_print else _SIGNS.get(tag)


def _written(sign: str, content: str, word_follows: bool) -> str:
    text = content.strip()
    if not text or text.startswith("[") or text in _ORDINAL_ENDINGS:
        return content
    if sign == _FOOTNOTE:
        return f"[{text.removeprefix('^')}]"
    if not any(map(str.isalnum, text)):  # such as * or a trade mark
        return content
    is_clear = _ONE_TERM.fullmatch(text) and not word_follows
    return f"{sign}{text}" if is_clear else f"{sign}({text})"
