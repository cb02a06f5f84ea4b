"""However text is split into writes, it ends up as a terminal would show it, in a log too."""

import re
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_exec_agent.outputs import terminal
from jupyter_exec_agent.outputs.terminal import Terminal, fold
from jupyter_exec_agent.record.logs import LogWriter

from .strategies import PLAIN_PARTS, splits, terminal_texts, texts


@settings(max_examples=400)
@given(splits(terminal_texts), st.sampled_from([(24, 8192), (3, 7)]))
def test_the_final_text_does_not_depend_on_the_writes(split, screen):
    whole, writes = split
    with mock.patch.multiple(terminal, HEIGHT=screen[0], WIDTH=screen[1]):
        fed = Terminal()
        assert "".join(map(fed.feed, writes)) + fed.screen == fold(whole)


@given(terminal_texts)
def test_the_final_text_has_no_control_codes(text):
    folded = fold(text)
    assert not re.search("[\x00-\x08\x0b-\x1f\ud800-\udfff]", folded)
    assert fold(folded) == folded


@given(texts([*PLAIN_PARTS, "\r", "\b"]))
def test_returns_and_backspaces_overwrite_as_on_a_typewriter(text):
    rows, column = [[]], 0
    for character in text:
        if character == "\n":
            rows.append([])
        if character in "\n\r\b":
            column = max(0, column - 1) if character == "\b" else 0
        else:
            rows[-1][column : column + 1] = character
            column += 1
    assert fold(text) == "\n".join(map("".join, rows))


def logged(writes, max_bytes):
    with tempfile.TemporaryDirectory() as folder:
        log = LogWriter(Path(folder, "log"), max_bytes, None)
        for text in writes:
            log.write(text)
            log.flush()
        log.finalize_text()
        log.flush()
        return Path(folder, "log").read_bytes(), log.totals


@given(splits(terminal_texts), st.integers(300, 900))
def test_a_log_does_not_depend_on_the_writes_and_accounts_for_every_byte(split, max_bytes):
    whole, writes = split
    data, totals = logged(writes, max_bytes)
    assert (data, totals) == logged([whole], max_bytes)
    folded = fold(whole)
    assert len(data) <= max_bytes + 3  # a character is never cut
    assert len(data) + totals.dropped_bytes == len(folded.encode())
    assert totals.lines + totals.dropped_lines == folded.count("\n")
    head, *tail = re.split(r"\n\[… .* …\]\n", data.decode())
    assert folded.startswith(head)
    assert folded.endswith(tail[0]) if tail else head == folded
