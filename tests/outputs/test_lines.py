"""However text is split into blocks, its pages and its matching lines are the same."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_exec_agent.outputs import lines

from ..support.replies import pages
from .strategies import PLAIN_PARTS, plain_texts, splits, texts


def lines_of(text):
    return re.findall(r".*\n|.+", text)


@given(
    splits(plain_texts.map(str.encode)), st.integers(1, 12), st.integers(0, 12), st.integers(4, 120)
)
def test_pages_add_up_to_the_lines_that_were_asked_for(split, start, more, limit):
    whole, blocks = split
    expected = lines_of(whole.decode())
    end = start + more if more else None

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
    splits(texts(PLAIN_PARTS[:-1]).map(str.encode)),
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
    splits(plain_texts.map(str.encode)), st.integers(1, 12), st.integers(0, 12), st.integers(4, 120)
)
def test_the_last_page_has_the_end_of_the_lines_that_were_asked_for(split, start, more, limit):
    whole, blocks = split
    all_lines = lines_of(whole.decode())
    end = start + more if more else None
    wanted = "".join(all_lines[start - 1 : end])

    page = lines.last_page(lambda: blocks, start, end, limit)
    assert wanted.endswith(page.text)
    assert bool(page.text) == bool(wanted)
    assert len(page.text.encode()) <= limit
    assert page.truncated == (len(wanted.encode()) > limit)
    assert "".join(all_lines[page.start_line - 1 : end]).encode()[page.start_offset :] == (
        page.text.encode()
    )


@pytest.mark.parametrize("source", [r"city\Z", r"\Acity", r"city(?!\s)", r"(?<!\s)city$"])
def test_a_pattern_that_looks_at_a_lines_ends_sees_no_newline_there(source):
    found = lines.matches([b"a\ncity\nb\n"], lines.Pattern(source))
    assert [match.number for match in found] == [2]
