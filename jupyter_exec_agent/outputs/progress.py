"""Reads how far a run has come from the progress bars that it draws."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_CURSOR_UP = "\x1b[A"
# tqdm draws `loading:  45%|████▌     | 45/100 [00:04<00:05]`, after a carriage return.
_BAR = re.compile(
    r"\r(?P<label>[^\r\n|]{0,200}?) {0,2}(?P<percent>\d{1,3})%\|[^\r\n|]{0,500}\| *+"
    r"[^\s/]{1,20}/(?P<total>\S{1,20})[^\r\n\x1b]*+"
)
# In a notebook, tqdm is a widget whose text is `loading: 45% [45/100] 45/100 [00:04<00:05]`.
_WIDGET = re.compile(r"(\d{1,3})% \[[\d.e+]+/[\d.e+]+\]")
# A percentage alone may be anything, such as an accuracy, so the line must say what it is.
_STATEMENT = re.compile(
    r"\bprogress\W{1,3}(\d{1,3}(?:\.\d+)?) ?%"
    r"|(?<![\w.+-])(\d{1,3}(?:\.\d+)?) ?% (?:done|completed?)(?! *\w)",
    re.IGNORECASE,
)
_MAX_STATEMENT_CHARS = 1000
_MAX_INNER_BARS = 1000


class _Bar(NamedTuple):
    name: tuple[str, str]
    """Its label and its total, by which it is told from other bars."""
    percent: int


class ProgressReader:
    """Follows the outermost unfinished bar, whatever else is printed meanwhile.

    tqdm draws an inner bar on a lower row, and then moves the cursor up again. When that bar ends,
    it is drawn once more on the outer bar's row.
    """

    def __init__(self) -> None:
        self.percent: float | None = None
        """From 0 to below 100. None if the output does not say."""
        self._outer: _Bar | None = None
        self._inner_names: set[tuple[str, str]] = set()
        self._undecided: _Bar | None = None  # drawn last, so a cursor movement may still follow

    def feed(self, text: str) -> None:
        """Take a write to stdout or stderr."""
        if undecided := self._undecided:
            self._undecided = None
            self._on_bar(undecided, is_on_lower_row=text.startswith(_CURSOR_UP))
        for found in _BAR.finditer(text) if "%|" in text else ():
            bar = _Bar((found["label"], found["total"]), int(found["percent"]))
            if found.end() < len(text):
                self._on_bar(bar, is_on_lower_row=text.startswith(_CURSOR_UP, found.end()))
                continue
            self._undecided = bar
            is_new_name = self._outer is not None and bar.name != self._outer.name
            if not is_new_name and bar.name not in self._inner_names:
                self._set_percent(bar.percent)  # most likely the outer bar, so do not wait
        if self._outer is None and "%" in text:
            for before, after in _STATEMENT.findall(text[-_MAX_STATEMENT_CHARS:]):
                self._set_percent(float(before or after))

    def read_widgets(self, texts: Iterable[str]) -> None:
        """Take the texts of the displayed widgets, in order. An outer bar is displayed first."""
        percents = [int(found[1]) for text in texts if (found := _WIDGET.search(text))]
        if percents:
            self._set_percent(next((percent for percent in percents if percent < 100), 100))

    def _on_bar(self, bar: _Bar, is_on_lower_row: bool) -> None:
        if is_on_lower_row:
            if len(self._inner_names) < _MAX_INNER_BARS:
                self._inner_names.add(bar.name)
            if self._outer:
                self._set_percent(self._outer.percent)
            return
        is_outer = self._outer is not None and bar.name == self._outer.name
        if self._outer and bar.name in self._inner_names and (not is_outer or bar.percent == 100):
            return
        if self._outer and not is_outer and self._inner_names and bar.percent == 100:
            return  # an inner bar that changed its label as it ended
        self._outer = bar if bar.percent < 100 else None
        self._set_percent(bar.percent)

    def _set_percent(self, percent: float) -> None:
        # A run that goes on after its bar has ended is doing something else.
        self.percent = percent if percent < 100 else None
