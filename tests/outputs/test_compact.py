"""Compact text loses repeats and padding, and never a fact without saying so."""

import base64
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_exec_agent.outputs.compact import bounded, compact_lines

WARNING = "/lib/fit.py:12: ConvergenceWarning: gap {}\nScale the data.\n  fit(x)\n"


def compact(text, is_stderr=False):
    return "".join(line.text for line in compact_lines(text, {}, is_stderr=is_stderr))


@given(st.lists(st.tuples(st.lists(st.sampled_from("abc"), max_size=3), st.integers(1, 6))))
def test_the_counts_give_back_the_text(blocks):
    text = "".join("".join(f"{letter * 30}\n" for letter in block) * n for block, n in blocks)
    lines = []
    for line in compact(text).splitlines(keepends=True):
        if count := re.match(r"\[the (\d*) ?lines? above came (\d+) times", line):
            lines += lines[-int(count[1] or 1) :] * (int(count[2]) - 1)
        else:
            lines.append(line)
    assert "".join(lines) == text


def test_a_python_warning_comes_once_though_its_numbers_vary_and_other_lines_part_it():
    text = "".join(f"fold {n}\n{WARNING.format(n / 2)}" for n in range(4))
    count = "[this warning came 4 times, with other numbers or times; the log has each]\n"
    folds = "fold 1\nfold 2\nfold 3\n"
    assert compact(text, is_stderr=True) == f"fold 0\n{WARNING.format(0.0)}{count}{folds}"


def test_warnings_that_differ_only_in_their_time_come_once():
    text = "".join(f"2026-01-01 10:00:0{n},123 WARNING the disk is slow\n" for n in range(5))
    assert compact(text).splitlines()[1:] == [
        "[the line above came 5 times in a row, with other numbers or times; the log has each]"
    ]


@pytest.mark.parametrize("is_stderr", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "".join(f"epoch {n} has a loss of 0.{n}\n" for n in range(50)),
        "".join(f"WARNING: row {n} has no price\n" for n in range(50)),
        "".join(f"2026-01-01 10:00:{n:02},sensor,1\n" for n in range(50)),
        "".join(f"{name}.csv\nWARNING: it is empty\n" for name in "abc"),
        "a.py:1: UserWarning: low\na.py:2: UserWarning: low\n",
        "".join(f"a.py:1: UserWarning: q{n}_sales is empty\n" for n in range(9)),
        "a.py:1: UserWarning: 0.2% is missing\na.py:1: UserWarning: 99.9% is missing\n",
        "".join(f"node-{name} 10:00:01 WARNING the disk is slow\n" for name in "abcdefghijkl"),
        "Name_1-" * 100,
        "0\n0\n0\n0\n",
        "ACGT" * 500,
        "1234567890" * 200,
    ],
)
def test_lines_that_each_say_something_all_stay(text, is_stderr):
    assert compact(text, is_stderr=is_stderr) == text


def test_base64_is_counted_and_not_shown():
    text = f'<img src="data:image/png;base64,{"A" * 100}">\n{"aB3+" * 200}\n'
    assert compact(text) == (
        '<img src="data:image/png;base64,[… 100 characters of base64 …]">\n'
        "[… 800 characters of base64 …]\n"
    )


def test_base64_in_lines_or_for_urls_is_counted_too():
    data = random.Random(0).randbytes(570)
    assert compact(base64.encodebytes(data).decode()) == "[… 10 lines of base64 …]\n"
    assert compact(base64.urlsafe_b64encode(data).decode()) == "[… 760 characters of base64 …]"


def test_a_cut_names_its_line_in_the_log_and_not_in_the_compact_text():
    text = "the same long line again\n" * 1000 + "".join(f"line {n}\n" for n in range(1001, 3000))
    cut = bounded(compact_lines(text, {}, is_stderr=False), 1024, first_line=1)
    last_shown, first_omitted = re.search(r"line (\d+)\n\[… .* from line (\d+)", cut).groups()
    assert (int(first_omitted), len(cut.encode()) <= 1024) == (int(last_shown) + 1, True)
