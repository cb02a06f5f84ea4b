"""The text of HTML and Markdown says what a reader of the page would see."""

import numpy as np
import pandas as pd
import pytest
from great_tables import GT, loc

from jupyter_exec_agent.outputs.bundles import Bundle
from jupyter_exec_agent.outputs.html_text import html_to_text, page_text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>3</sup> m", "10^3 m"),
        ("2<sup>n+1</sup>", "2^(n+1)"),
        ("e<sup>x<sup>2</sup></sup>", "e^(x^2)"),
        ("H<sub>2</sub>O and CO<sub>2</sub>", "H_(2)O and CO_2"),
        ("1<sup>st</sup>, 0.03<sup>**</sup>, 5<sup>[2]</sup>", "1st, 0.03**, 5[2]"),
        ('12<sup><a href="#note">3</a></sup>', "12[3]"),
        ("10<sup>3", "10^3"),
    ],
)
def test_raised_and_lowered_text_does_not_join_its_neighbour(html, text):
    assert html_to_text(html) == text


def test_an_exponent_and_a_footnote_mark_stay_apart():
    table = GT(pd.DataFrame({"x": [12345.0, 0.00012]})).fmt_scientific("x")
    html = table.tab_footnote("rough", loc.body("x", [0])).as_raw_html()
    rows = ["x", "1.23 \u00d7 10^4[1]", "1.20 \u00d7 10^\u22124", "[1] rough"]
    assert page_text(html).splitlines() == rows


def test_a_large_styled_table_has_all_its_rows():
    html = pd.DataFrame(np.zeros((300, 32))).style.format(precision=1).to_html()
    rows = Bundle({"data": {"text/html": html}}).text.splitlines()
    assert rows[1:] == [str(number) + " | 0.0" * 32 for number in range(300)]


def test_a_table_that_is_too_large_to_read_has_a_marked_gap_and_its_true_end():
    rows = page_text(pd.DataFrame(np.zeros((1000, 9))).to_html(), 60_000).splitlines()[1:]
    (gap,) = (row for row in rows if not row.endswith(" | 0.0" * 9))
    assert "not read" in gap
    assert (rows[0].split()[0], rows[-1].split()[0]) == ("0", "999")


@pytest.mark.parametrize(
    "rest", ["<p>word</p>" * 20_000, "<script>" + "'<tr><td>code';" * 20_000], ids=["text", "code"]
)
def test_a_page_that_is_not_read_to_its_end_says_so(rest):
    text = page_text(f"<p>Start</p>{rest}", 60_000)
    assert text.endswith("not read …]")
    assert "code" not in text


def markdown(source):
    plain = "<IPython.core.display.Markdown object>"
    return Bundle({"data": {"text/markdown": source, "text/plain": plain}})


def test_markdown_loses_its_scripts_and_a_replay_still_compares_its_source():
    source = "<STYLE>b {}</STYLE>**a** <script>x=`1`</script>"
    bundle = markdown(source)
    assert bundle.text == "**a**"
    assert (bundle.reading.replaces_plain_text, bundle.plain_text) == (True, source)


@pytest.mark.parametrize(
    "source",
    [
        "`<script>x</script>`",
        "```html\n<script>x</script>\n```",
        "Write:\n\n    <script>x</script>",
        "A <script> tag needs an end.",
    ],
)
def test_markdown_keeps_a_script_that_it_only_quotes(source):
    assert markdown(source).text == source
