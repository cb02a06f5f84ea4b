"""Applies carriage returns and escape codes to text, to get what a terminal would finally show."""

import re

from .bounds import valid_text

# Rows that have scrolled off the screen can no longer change, which bounds the memory needed.
HEIGHT = 24
WIDTH = 8192
# The cursor can move past the end of its row, but only to this column.
_MAX_BLANK_COLUMN = 200

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,32}m")
_CONTROL = re.compile(
    r"\x1b\[(?P<numbers>[0-?]{0,32})[ -/]{0,4}(?P<command>[@-~])"  # a control sequence
    r"|\x1b\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)"  # a window title or a link
    r"|\x1b(?:[()][0-9A-Z]|[=>78c])"  # a character set, a keypad mode, a saved cursor or a reset
    r"|(?P<unfinished>\x1b(?:\[[0-?]{0,32}[ -/]{0,4}|\][^\x07\x1b\n]{0,2048}\x1b?|[()])?\Z)"
    r"|[\x00-\x08\x0b-\x1f\x7f]"  # a control character
)


class Terminal:
    """A small terminal emulator. The result does not depend on how text is split into writes."""

    def __init__(self) -> None:
        self._rows = [""]
        self._ends = [""]  # a newline, or nothing after a wrapped row and the last one
        self._row = 0
        self._column = 0
        self._unfinished = ""  # the start of an escape code whose end has not come yet
        self._scrolled: list[str] = []

    @property
    def screen(self) -> str:
        """The text that later writes can still change."""
        return "".join(row + end for row, end in zip(self._rows, self._ends, strict=True))

    def feed(self, text: str) -> str:
        """Take a write, and return the text that has become final."""
        text = self._unfinished + valid_text(text)
        # A fast path for text whose escapes are all colours. The last one may be unfinished.
        head, escape, rest = text.rpartition("\x1b")
        uncoloured_head = _COLOUR.sub("", head)
        if "\x1b" not in uncoloured_head:
            text = uncoloured_head + escape + rest
        self._unfinished = ""
        start = 0
        for control in _CONTROL.finditer(text):
            self._print(text[start : control.start()])
            start = control.end()
            if control["command"]:
                self._command(control["command"], control["numbers"])
            elif control["unfinished"]:
                self._unfinished = control["unfinished"]
            elif control[0] == "\r":
                self._column = 0
            elif control[0] == "\b":
                self._column = max(0, self._column - 1)
        self._print(text[start:])
        final = "".join(self._scrolled)
        self._scrolled = []
        return final

    def take_screen(self) -> str:
        """Return the screen's text and empty the screen, so that no later write can change it."""
        text = self.screen
        self._rows = [""]
        self._ends = [""]
        self._row = 0
        self._column = 0
        return text

    def _print(self, text: str) -> None:
        lines = text.rsplit("\n", HEIGHT)
        if len(lines) > HEIGHT:
            at_end = self._row == len(self._rows) - 1 and self._column == len(self._rows[-1])
            if at_end:  # all but the last lines scroll straight off
                self._scrolled.append(self.take_screen() + lines.pop(0) + "\n")
            else:
                lines = text.split("\n")
        for number, line in enumerate(lines):
            if number:
                self._next_row("\n")
            self._put(line)

    def _put(self, text: str) -> None:
        """Writes text without newlines at the cursor, over what is there."""
        done = 0
        while done < len(text):
            if self._column >= WIDTH:
                self._next_row("")
            part = text[done : done + WIDTH - self._column]
            row = self._rows[self._row]
            end = self._column + len(part)
            self._rows[self._row] = row[: self._column].ljust(self._column) + part + row[end:]
            self._column = end
            done += len(part)

    def _next_row(self, end: str) -> None:
        if self._row == len(self._rows) - 1:
            self._ends[-1] = end
            self._rows.append("")
            self._ends.append("")
        self._row += 1
        self._column = 0
        if len(self._rows) > HEIGHT:
            self._scrolled.append(self._rows.pop(0) + self._ends.pop(0))
            self._row -= 1

    def _command(self, command: str, numbers: str) -> None:
        """Moves the cursor or erases. Other control sequences, such as colours, do nothing."""
        number = int(numbers) if numbers.isdigit() else 0
        steps = max(1, number)
        if command in "AF":  # up
            self._row = max(0, self._row - steps)
        elif command in "BE":  # down
            self._row = min(len(self._rows) - 1, self._row + steps)
        elif command == "C":  # right
            self._move_to_column(self._column + steps)
        elif command == "D":  # left
            self._move_to_column(self._column - steps)
        elif command == "G":
            self._move_to_column(steps - 1)
        elif command == "K":
            self._erase_in_row(number)
        elif command == "J" and number == 0:  # erasing the whole screen is ignored, to keep text
            self._erase_to_end_of_screen()
        if command in "EF":  # these also go to the start of the row
            self._column = 0

    def _move_to_column(self, column: int) -> None:
        last = max(len(self._rows[self._row]), _MAX_BLANK_COLUMN)
        self._column = min(max(0, column), last)

    def _erase_in_row(self, mode: int) -> None:
        row = self._rows[self._row]
        if mode == 0:  # from the cursor to the end
            row = row[: self._column]
        elif mode == 1:  # from the start to the cursor
            row = " " * min(len(row), self._column + 1) + row[self._column + 1 :]
        else:
            row = ""
        self._rows[self._row] = row

    def _erase_to_end_of_screen(self) -> None:
        self._rows[self._row :] = [self._rows[self._row][: self._column]]
        self._ends[self._row :] = [""]


def fold(text: str) -> str:
    """What a terminal would finally show of a whole text."""
    terminal = Terminal()
    return terminal.feed(text) + terminal.screen
