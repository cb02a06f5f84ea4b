"""However text is split into messages or blocks, it is folded, bounded and paged the same."""

import io
import itertools
import json
import re
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_exec_agent.outputs import lines, terminal
from jupyter_exec_agent.outputs.bounds import shorten, strict_json
from jupyter_exec_agent.outputs.encodings import open_text
from jupyter_exec_agent.outputs.terminal import Terminal, fold
from jupyter_exec_agent.record.logs import LogWriter

from ..support.replies import pages

CONTROLS = ["\r", "\b", "\0", "\udc80", "\x1b", "\x1b[", "\x1b]0;title", "\x07", "\x1b\\", "\x1b(B"]
CONTROLS += [f"\x1b[{code}" for code in "31m 0m K 1K 2K A 3A B 2C D 5G E F J 2J ?25l".split()]  # noqa: SIM905
PLAIN = ["a", "bc", "é", "😀", " ", "\n", "\n\n", "long line " * 9]


def texts(parts, max_size=60):
    return st.lists(st.sampled_from(parts), max_size=max_size).map("".join)


raw = texts([*PLAIN, *CONTROLS, "row\n" * 30])
plain = texts(PLAIN)


@st.composite
def splits(draw, wholes):
    whole = draw(wholes)
    cuts = sorted(draw(st.lists(st.integers(0, len(whole)), max_size=25)))
    return whole, [whole[a:b] for a, b in itertools.pairwise([0, *cuts, len(whole)])]


def lines_of(text):
    return re.findall(r".*\n|.+", text)


@settings(max_examples=400)
@given(splits(raw), st.sampled_from([(24, 8192), (3, 7)]))
def test_folding_does_not_depend_on_the_writes(split, screen):
    whole, writes = split
    with mock.patch.multiple(terminal, HEIGHT=screen[0], WIDTH=screen[1]):
        fed = Terminal()
        assert "".join(map(fed.feed, writes)) + fed.screen == fold(whole)


@given(raw)
def test_folded_text_is_clean_and_final(text):
    folded = fold(text)
    assert not re.search("[\x00-\x08\x0b-\x1f\ud800-\udfff]", folded)
    assert fold(folded) == folded


@given(texts([*PLAIN, "\r", "\b"]))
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
        log.settle()
        log.flush()
        return Path(folder, "log").read_bytes(), log.totals


@given(splits(raw), st.integers(300, 900))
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


@given(plain, st.integers(60, 400))
def test_bounded_text_is_a_head_and_a_tail_and_counts_the_rest(text, limit):
    short = shorten(text, limit)
    assert len(short.encode()) <= limit
    if len(text.encode()) <= limit:
        assert short == text
        return
    head, omitted, tail = re.split(r"\[… ([\d,]+) bytes omitted …\]\n", short)
    assert text.endswith(tail)
    kept = text.encode()[: -len(tail.encode()) - int(omitted.replace(",", ""))].decode()
    assert head in (kept, kept + "\n")


@given(splits(plain.map(str.encode)), st.integers(1, 12), st.integers(0, 12), st.integers(4, 120))
def test_pages_add_up_to_the_lines_that_were_asked_for(split, start, more, limit):
    whole, blocks = split
    expected, end = lines_of(whole.decode()), start + more if more else None

    def fetch(start_line=start, offset=0):
        page = lines.page(blocks, start_line, end, offset, limit)
        assert page == lines.page([whole], start_line, end, offset, limit)
        assert len(page.text.encode()) <= limit
        assert page.total_lines == len(expected)
        assert page.end_line - start_line + 1 == len(lines_of(page.text))
        return page.model_dump()

    assert pages(fetch) == "".join(expected[start - 1 : end])


@given(splits(st.just(b"one\ntwo\nthree\n")), st.integers(3, 99))
def test_an_offset_never_skips_beyond_its_line(split, offset):
    assert lines.page(split[1], 2, None, offset, 100).text == "\nthree\n"


@settings(max_examples=300)
@given(
    splits(texts(PLAIN[:-1]).map(str.encode)),
    st.sampled_from(["a", "^$", "^bc", "é$", r"a\s+b", "[^a]{3}", "x*", "😀|é"]),
    st.integers(0, 3),
)
def test_a_search_finds_what_a_search_of_each_line_finds(split, pattern, context):
    whole, blocks = split
    each = [line.removesuffix("\n") for line in lines_of(whole.decode())]
    assert list(lines.matches(blocks, lines.Pattern(pattern), context)) == [
        (at + 1, line, each[max(0, at - context) : at], each[at + 1 : at + 1 + context])
        for at, line in enumerate(each)
        if re.search(pattern, line)
    ]


@given(
    plain,
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_a_file_reads_the_same_however_it_was_saved(text, encoding, newline):
    saved = io.BytesIO(text.replace("\n", newline).encode(encoding))
    assert open_text(saved).read() == text


@given(
    st.recursive(
        st.none() | st.floats() | raw,
        lambda values: st.lists(values) | st.dictionaries(raw, values),
        max_leaves=8,
    )
)
def test_any_value_becomes_strict_json(value):
    strict = strict_json(value)
    assert json.loads(json.dumps(strict, allow_nan=False, ensure_ascii=False).encode()) == strict
