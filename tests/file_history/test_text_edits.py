"""Replacing text changes the bytes of that text, and no others."""

import codecs
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_exec_agent.errors import InvalidArgument
from jupyter_exec_agent.file_history.diffs import diff_of
from jupyter_exec_agent.file_history.text_edits import replace_text

TEXT = "# Les données du café, déjà triées\ndef total(prices):\n    return sum(prices) - 1\n"


def edit(content, old, new, path="a.txt", replace_all=False):
    return replace_text(content, path, old, new, replace_all=replace_all).content


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
        (b"", "cp1252"),
    ],
)
def test_the_encoding_and_line_ends_are_kept(mark, encoding, line_end):
    def saved(text):
        return mark + text.replace("\n", line_end).encode(encoding)

    old, new = "(prices):\n    return", "(prices):\n    # détaxé\n    return"
    assert edit(saved(TEXT), old, new) == saved(TEXT.replace(old, new))


def test_a_coding_line_is_obeyed():
    source = "# coding: koi8-r\nname = 'да'\n"
    edited = edit(source.encode("koi8-r"), "да", "нет", "a.py")
    assert edited.decode("koi8-r") == source.replace("да", "нет")


def test_mixed_line_ends_and_stray_bytes_stay_as_they_are():
    start = codecs.BOM_UTF8 + b"\xff a\r\nb\n"
    assert edit(start + b"c\r\nd", "c\n", "x\ny\n") == start + b"x\r\ny\r\nd"


@pytest.mark.parametrize(
    ("content", "old", "new", "expected"),
    [
        (TEXT.encode(), "return sum(price) - 1", "x", "3:     return sum(prices) - 1"),
        (TEXT.encode(), "def total(prices):\n  return", "x", "Only its spaces"),
        (TEXT.encode(), "sum(prices) + 1", "sum(prices) - 1", "there already"),
        (TEXT.encode(), "prices", "x", "2: def total(prices):\n3:     return"),
        (b"aaa", "aa", "x", "2 times"),
        (b"", "a", "b", "not in a.txt"),
        (TEXT.encode("cp1252"), "café", "咖啡", "cp1252, which has no '咖'"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1\x08\x02", "PNG", "x", "not text"),
        (b"a", "a", "a", "the same"),
    ],
)
def test_a_refusal_names_the_cause_and_the_lines(content, old, new, expected):
    with pytest.raises(InvalidArgument, match=re.escape(expected)):
        edit(content, old, new)


words = st.text("ab \n", max_size=12)


@given(words, words.filter(bool), words, st.sampled_from(["\n", "\r\n"]))
def test_replace_all_is_pythons_replace(text, old, new, line_end):
    text = f"first line\n{text}{old}"
    if old != new:
        edited = edit(text.replace("\n", line_end).encode(), old, new, replace_all=True)
        assert edited.decode() == text.replace(old, new).replace("\n", line_end)


def apply(diff, before):
    lines, result, at = before.splitlines(keepends=True), [], 0
    for line in (
        diff.replace("\n\\ No newline at end of file\n", "\0")
        .replace("\0", "\0\n")
        .splitlines(True)
    ):
        line = line.replace("\0\n", "")
        if header := re.match(r"@@ -(\d+),(\d+)", line):
            start = int(header[1]) - (header[2] != "0")
            result += lines[at:start]
            at = start
            continue
        if line[0] in " -":
            assert lines[at] == line[1:]
            at += 1
        if line[0] in " +":
            result.append(line[1:])
    return "".join(result + lines[at:])


texts = st.lists(st.sampled_from("abcdef"), max_size=30).map("\n".join)


@given(texts, texts, st.sampled_from(["", "\n"]))
def test_a_diff_turns_the_old_text_into_the_new(before, after, ending):
    diff = diff_of(before, after + ending, 10_000)
    assert not diff.is_truncated
    assert apply(diff.text, before) == after + ending


def test_edits_far_apart_in_a_long_file_are_two_small_hunks():
    before = "".join(f"line {n}\n\n" for n in range(20_000))
    diff = diff_of(before, before.replace("line 3\n", "").replace("line 19990", "last"), 1000)
    assert diff[1:] == (False, 1, 2, True)


def test_a_diff_that_would_take_too_long_says_that_it_is_not_exact():
    before, after = ("".join(f"{n * step % 101}\n" for n in range(90_000)) for step in (1, 2))
    diff = diff_of(before, after, 1000)
    assert (diff.is_truncated, diff.is_exact, len(diff.text) <= 1000) == (True, False, True)
