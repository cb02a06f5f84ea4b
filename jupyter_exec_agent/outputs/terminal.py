"""What a terminal would finally show, however the text is split into writes."""

import re

from .bounds import valid_text

# Rows above the screen can no longer change, which bounds the memory that folding needs.
HEIGHT, WIDTH = 24, 8192

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,32}m")
_CONTROL = re.compile(
    r"\x1b\[(?P<numbers>[0-?]{0,32})[ -/]{0,4}(?P<command>[@-~])"
    r"|\x1b\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)"
    r"|\x1b(?:[()][0-9A-Z]|[=>78c])"
    r"|(?P<unfinished>\x1b(?:\[[0-?]{0,32}[ -/]{0,4}|\][^\x07\x1b\n]{0,2048}\x1b?|[()])?\Z)"
    r"|[\x00-\x08\x0b-\x1f\x7f]"
)


class Terminal:
    def __init__(self) -> None:
        self._rows = [""]
        self._ends = [""]  # a newline, or nothing after a wrapped row and the last one
        self._row = self._column = 0
        self._unfinished = ""
        self._scrolled: list[str] = []

    @property
    def screen(self) -> str:
        """The text that later writes can still change."""
        return "".join(row + end for row, end in zip(self._rows, self._ends, strict=True))

    def feed(self, text: str) -> str:
        """Take a write, and return the text that has become final."""
        text = self._unfinished + valid_text(text)
        # The short way for text whose escapes are all colours. The last may be unfinished.
        head, escape, rest = text.rpartition("\x1b")
        if "\x1b" not in (head := _COLOUR.sub("", head)):
            text = head + escape + rest
        self._unfinished, start = "", 0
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
        final, self._scrolled = "".join(self._scrolled), []
        return final

    def settle(self) -> str:
        """Make the screen final, and return it."""
        text = self.screen
        self._rows, self._ends, self._row, self._column = [""], [""], 0, 0
        return text

    def _print(self, text: str) -> None:
        lines = text.rsplit("\n", HEIGHT)
        if len(lines) > HEIGHT:
            at_end = self._row == len(self._rows) - 1 and self._column == len(self._rows[-1])
            if at_end:  # all but the last lines scroll straight off
                self._scrolled.append(self.settle() + lines.pop(0) + "\n")
            else:
                lines = text.split("\n")
        for number, line in enumerate(lines):
            if number:
                self._next_row("\n")
            self._put(line)

    def _put(self, text: str) -> None:
        done = 0
        while done < len(text):
            if self._column >= WIDTH:
                self._next_row("")
            part = text[done : done + WIDTH - self._column]
            row, end = self._rows[self._row], self._column + len(part)
            self._rows[self._row] = row[: self._column].ljust(self._column) + part + row[end:]
            self._column, done = end, done + len(part)

    def _next_row(self, end: str) -> None:
        if self._row == len(self._rows) - 1:
            self._ends[-1] = end
            self._rows.append("")
            self._ends.append("")
        self._row, self._column = self._row + 1, 0
        if len(self._rows) > HEIGHT:
            self._scrolled.append(self._rows.pop(0) + self._ends.pop(0))
            self._row -= 1

    def _command(self, command: str, numbers: str) -> None:
        number = int(numbers) if numbers.isdigit() else 0
        steps, row = max(1, number), self._rows[self._row]
        if command in "AF":
            self._row = max(0, self._row - steps)
        elif command in "BE":
            self._row = min(len(self._rows) - 1, self._row + steps)
        elif command in "CDG":
            column = {"C": self._column + steps, "D": self._column - steps, "G": steps - 1}[command]
            self._column = min(max(0, column), max(len(row), 200))
        elif command == "K":
            blanked = " " * min(len(row), self._column + 1) + row[self._column + 1 :]
            self._rows[self._row] = {0: row[: self._column], 1: blanked}.get(number, "")
        elif command == "J" and number == 0:  # clearing the whole screen loses no text here
            self._rows[self._row :], self._ends[self._row :] = [row[: self._column]], [""]
        if command in "EF":
            self._column = 0


def fold(text: str) -> str:
    terminal = Terminal()
    return terminal.feed(text) + terminal.screen
