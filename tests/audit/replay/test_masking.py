"""What a replay masks before it compares."""

import gzip
from datetime import UTC, datetime, timedelta

import pytest

from jupyter_exec_agent.audit.replay import file_content
from jupyter_exec_agent.audit.replay.incidental import mask, mask_markup_ids

RECORDED, REPLAYED = datetime(2026, 3, 2, 9, 5, 7, tzinfo=UTC), datetime(2026, 8, 21, tzinfo=UTC)
PERIODS = [(start, start + timedelta(seconds=2)) for start in (RECORDED, REPLAYED)]
CLOCK_FORMATS = [
    "%Y-%m-%dT%H:%M:%S",
    "%Y/%m/%d %H:%M",
    "%a %b %e %H:%M:%S %Y",
    "%a %b %e %H:%M:%S UTC %Y",
    "%a, %d %b %Y %H:%M:%S +0000",
    "Date:   %a, %d %b %Y   AIC: 3\nTime:      %H:%M:%S   BIC: 4",
    "<th>Date:</th> <td>%a, %d %b %Y</td>\n</tr>\n<tr>\n<th>Time:</th> <td>%H:%M:%S</td>",
    "[%H:%M:%S] started",
]


def masked(text):
    return mask(text.split("\n"), PERIODS)


@pytest.mark.parametrize("form", CLOCK_FORMATS)
def test_a_time_is_masked_only_if_it_is_the_time_of_the_run(form):
    assert masked(RECORDED.strftime(form)) == masked(REPLAYED.strftime(form))
    data = [datetime(2020, 1, 2, 3, 4, second, tzinfo=UTC) + timedelta(second) for second in (1, 2)]
    assert masked(data[0].strftime(form)) != masked(data[1].strftime(form))


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("{'a', 'b'}", "{'b', 'a'}", True),
        ("{'k': {'a}', \"it's\"}}", "{'k': {\"it's\", 'a}'}}", True),
        ("frozenset({('a', 1), ('b', 2)})", "frozenset({('b', 2), ('a', 1)})", True),
        ("{'a', 'b'}", "{'a', 'c'}", False),
        ("['a', 'b']", "['b', 'a']", False),
        ("{'a': 1, 'b': 2}", "{'b': 2, 'a': 1}", False),
        ("{('a', 'b')}", "{('b', 'a')}", False),
        ("{1, 2}", "{2, 1}", False),
        (
            "Date: Mon, 02 Mar 2026  AIC: 3\nTime: 09:05:07",
            "Date: Mon, 02 Mar 2026  AIC: 4\nTime: 09:05:07",
            False,
        ),
    ],
)
def test_only_what_changes_by_itself_is_masked(one, other, is_same):
    assert (masked(one) == masked(other)) == is_same


@pytest.mark.parametrize(
    "line",
    [
        "<exec_agent _exec_agent.{}>:{}: UserWarning: Glyph 20013 missing from font(s)",
        '  File "<exec_agent _exec_agent.{}>", line {}, in savefig',
    ],
)
def test_a_place_in_our_own_code_is_masked_because_it_differs_by_release(line):
    assert masked(line.format("charts", 57)) == masked(line.format("figures", 43))


def test_the_font_warnings_that_earlier_releases_recorded_are_left_out():
    warnings = [
        "stderr: findfont: Font family 'Arial' not found.",
        "stderr: /lib/tools.py:170: UserWarning: Glyph 9989 (a tick) missing from font(s) Sans.",
        "stderr:   fig.canvas.print_figure(bytes_io, **kw)",
    ]
    others = ["findfont: printed", "stderr: another warning", ""]
    assert (mask(warnings, PERIODS), mask(warnings + others, PERIODS)) == ([], others)


def test_bokehs_ids_keep_what_refers_to_what():
    def plot(*numbers):
        return mask_markup_ids("Bokeh " + " ".join(f'"p{number}"' for number in numbers))

    assert plot(1001, 1002, 1001) == plot(1050, 1051, 1050) != plot(1050, 1051, 1051)


def test_an_archive_that_unpacks_to_too_much_is_compared_as_it_is(monkeypatch):
    monkeypatch.setattr(file_content, "MAX_BYTES", 10)
    small, large = (gzip.compress(text) for text in (b"short", b"longer than the limit"))
    assert file_content.file_lines(small) == ["short"]
    assert file_content.file_lines(large)[0].startswith(f"[{len(large)} bytes")
