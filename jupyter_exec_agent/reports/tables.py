"""Tables as HTML that fits a page: the rows of a data file, or a table that a library styled."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from ..models import TablePage
from ..outputs.phrases import counted

MAX_ROWS = 100
_MAX_COLUMNS = 30
# About what fits across a printed page. A wider table continues below, in further parts.
_LINE_CHARS = 100
_CELL_PADDING_CHARS = 3
_WRAPPED_TEXT_CHARS = 12
_MAX_WORD_CHARS = 20

_NUMBER = re.compile(r"[-+\u2212(]?[$€£¥]?[-+\u2212]?[.,]?\d[\d.,\s]*(?:[eE][-+]?\d+)?\s?[%€)]?")
_MISSING = {"", "-", "\u2013", "\u2014", "na", "n/a", "nan", "none", "null", "inf", "-inf"}
_FLOAT = re.compile(r"-?\d{1,15}(?:\.\d+)?(?:e[-+]?\d{1,2})?")
# More decimals than anyone measures. They come from arithmetic, as in a mean.
_UNROUNDED = re.compile(r"-?\d+\.\d{10,}(?:e[-+]?\d+)?")

_STYLE_SHEET = re.compile(r"<style[^<>]*>([^<]*)")
_STYLED_CELL = re.compile(r'<(t[dh]) id="(T_[\w-]+)"')
_ROW_START = re.compile(r"<tr[\s>]")


def _is_numeric(cells: Iterable[str]) -> bool:
    """Whether a column has numbers, and nothing else but missing values."""
    values = [cell.strip() for cell in cells if cell.strip().lower() not in _MISSING]
    return bool(values) and all(len(value) < 50 and _NUMBER.fullmatch(value) for value in values)


def data_table(page: TablePage) -> str:
    """The page's rows, and a line on what is left out or rounded."""
    names = page.columns[:_MAX_COLUMNS]
    original = [[row[index] or "" for row in page.rows] for index in range(len(names))]
    columns = [_rounded(cells) for cells in original]
    tables = [
        _table([names[index] for index in part], [columns[index] for index in part])
        for part in column_parts(list(map(_as_words, names)), columns)
    ]
    notes = [" ".join(page.title_lines)]
    if page.next_row:
        total = f"of {page.total_rows:,} rows" if page.total_rows else "rows of a longer file"
        notes.append(f"The first {len(page.rows):,} {total}.")
    if page.total_columns > len(names):
        notes.append(f"The first {len(names)} of {page.total_columns:,} columns.")
    if not page.rows:
        notes.append("It has no rows.")
    if columns != original:
        notes.append("Long decimals are rounded.")
    return "".join(tables) + _note(" ".join(notes).strip())


def styled_table(page: str) -> str:
    """The one table in an HTML page, with its cells' colours. It must still be sanitized."""
    table = page[page.index("<table") :].partition("</table>")[0]
    head, body_tag, body = table.partition("<tbody")
    if not body_tag:
        head, body = "", table
    body, _, foot = body.partition("</tbody>")
    row_starts = [found.start() for found in _ROW_START.finditer(body)]
    note = ""
    if len(row_starts) > MAX_ROWS:
        body = body[: row_starts[MAX_ROWS]]
        note = f"The first {MAX_ROWS} of {counted(len(row_starts), 'row')}."
    table = f"{head}{body_tag}{body}</tbody>{foot}</table>"
    return with_inline_styles(table, page) + _note(note)


def with_inline_styles(markup: str, page: str) -> str:
    """Move the rules that a pandas Styler wrote in `page` to the cells in `markup`.

    No style sheet survives sanitizing, since it could restyle the whole page.
    """
    styles: dict[str, str] = {}
    for sheet in _STYLE_SHEET.findall(page):
        for rule in sheet.split("}"):
            selectors, _, declarations = rule.partition("{")
            for selector in selectors.split(","):
                styles[selector.strip()] = declarations[:500]

    def styled(cell: re.Match[str]) -> str:
        return f'<{cell[1]} style="{html.escape(styles.get(f"#{cell[2]}", ""))}"'

    return _STYLED_CELL.sub(styled, markup)


def _rounded(cells: list[str]) -> list[str]:
    """A column that has unrounded numbers gets one number of decimals, so that its points align."""
    if not any(map(_UNROUNDED.fullmatch, cells)):
        return cells
    numbers = {cell: float(cell) for cell in cells if _FLOAT.fullmatch(cell)}
    smallest = min((abs(number) for number in numbers.values() if number), default=1)
    # Four significant digits, even for the smallest.
    decimals = max(2, 3 - int(f"{smallest:e}".partition("e")[2]))
    form = f".{decimals}f" if decimals <= 6 else ".5g"
    return [format(numbers[cell], form) if cell in numbers else cell for cell in cells]


def column_parts(names: Sequence[str], columns: Sequence[list[str]]) -> Iterator[list[int]]:
    """The indexes of the columns in each part of a table, so that each part fits a page.

    Every part starts with the first column, which names the rows.
    """
    widths = list(map(_width, names, columns))
    part: list[int] = []
    for index, width in enumerate(widths):
        if len(part) > 1 and sum(widths[other] for other in part) + width > _LINE_CHARS:
            yield part
            part = [0]
        part.append(index)
    yield part


def cell_classes(name: str, cells: Sequence[str]) -> str:
    """The CSS classes of a column's cells, for numbers and for words that must be broken."""
    classes = ["number"] if _is_numeric(cells) else []
    if _longest_word([name, *cells]) > _MAX_WORD_CHARS:
        classes.append("long")
    return " ".join(classes)


def _width(name: str, cells: list[str]) -> int:
    """The least that a column needs, in characters. Text can wrap, and numbers cannot."""
    longest = max(map(len, cells), default=0)
    if not _is_numeric(cells):
        longest = min(longest, _WRAPPED_TEXT_CHARS)
    return max(longest, min(_longest_word([name, *cells]), _MAX_WORD_CHARS)) + _CELL_PADDING_CHARS


def _longest_word(texts: Iterable[str]) -> int:
    return max((len(word) for text in texts for word in text.split()), default=0)


def _table(names: Sequence[str], columns: Sequence[list[str]]) -> str:
    classes = list(map(cell_classes, map(_as_words, names), columns))

    def row(tag: str, cells: Sequence[str]) -> str:
        pairs = zip(classes, map(html.escape, cells), strict=True)
        return "".join(f'<{tag} class="{kind}">{text}</{tag}>' for kind, text in pairs)

    head = row("th", names).replace("_", "_<wbr>")
    body = "".join(f"<tr>{row('td', cells)}</tr>\n" for cells in zip(*columns, strict=True))
    return f'<table class="fitted"><thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table>\n'


def _as_words(name: str) -> str:
    """A file's column names wrap after their underscores."""
    return name.replace("_", "_ ")


def _note(text: str) -> str:
    return f'<p class="note">{html.escape(text)}</p>' if text else ""
