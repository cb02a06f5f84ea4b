"""A summary gives what the browser draws from a chart's data, or says what else it gives."""

import io
import json

import altair as alt
import pandas as pd
import pytest
from bokeh.embed import json_item
from bokeh.plotting import figure
from plotly import express as px
from plotly import graph_objects as go

from jupyter_exec_agent.outputs.summaries import summarize

pytestmark = pytest.mark.filterwarnings("ignore")  # the libraries warn of each other's deprecations

NAMES = {
    "alt": alt,
    "go": go,
    "px": px,
    "figure": figure,
    "d": pd.DataFrame({"k": list("abc"), "v": [10, 30, 20], "w": [1, 2, 3]}),
    "twice": pd.DataFrame({"k": list("baca"), "v": [20, 10, 25, 30], "g": list("pppq")}),
    "signed": pd.DataFrame({"k": list("aaab"), "v": [10, -4, 5, 3]}),
    "gap": pd.DataFrame({"k": list("abc"), "v": [1, None, 100]}),
}
# The code, and a part of its summary.
PLOTLY = {
    "px.bar(d, 'k', 'v')": "x: k [a, b, c]; y: v [10 to 30]; series: bar of 3",
    "px.bar(twice, 'k', 'v')": "x: k [b, a, c]; y: v [0 to 40, stacked]",
    "px.bar(twice, 'v', 'k')": "x: v [0 to 40, stacked]; y: k [b, a, c (from the bottom)]",
    "px.bar(twice, 'k', 'v', barmode='group')": "y: v [0 to 40, stacked]",
    "px.bar(twice, 'k', 'v', color='g', barmode='group')": "y: v [10 to 30]",
    "px.bar(twice, 'k', 'v', barmode='overlay')": "y: v [10 to 30]",
    "px.bar(twice, 'k', 'v', facet_col='g')": "y: v [10 to 25]; y2: [30 to 30]",
    "px.bar(signed, 'k', 'v')": "y: v [-4 to 15, stacked]",
    "px.bar(signed, 'k', 'v').update_layout(barmode='stack')": "y: v [0 to 11, stacked]",
    "px.bar(d, 'k', ['v', 'w'])": "y: value [0 to 32, stacked]",
    "px.bar(d, 'k', ['v', 'w']).update_layout(barnorm='percent')": "y: value [normalized]",
    "px.bar(d, 'k', ['v', 'w']).update_traces(visible='legendonly', selector=0)": (
        "y: value [1 to 3]; series: v (hidden bar of 3)"
    ),
    "go.Figure(go.Bar(y=[1, 2], base=[10, 20]))": "y: [10 to 22]",
    "px.timeline(None, ['2024-01-01'], ['2024-02-01'], ['a'])": "chart; y: y [a",
    "px.bar_polar(twice, 'v', 'k')": "r: [0 to 40, stacked]",
    "px.area(d, 'k', ['v', 'w'])": "y: value [0 to 32, stacked]; series: v (area of 3)",
    "px.area(twice, 'k', 'v')": "y: v [10 to 30]",
    "px.area(d, 'k', ['v', 'w'], groupnorm='percent')": "y: value [normalized]",
    "px.pie(twice, 'k', 'v')": "labels: [a, c, b]; values: [20 to 40]; series: pie of 3",
    "px.pie(twice, 'k')": "values: [1 to 2]; series: pie of 3",
    "go.Figure(go.Waterfall(y=[10, 30, -5, 0], measure=['relative'] * 3 + ['total']))": (
        "y: [0 to 40, running totals]"
    ),
    "px.bar(d, 'k', 'v', category_orders={'k': ['c', 'a']})": "x: k [c, a, b]",
    "px.bar(twice, 'k', 'v').update_xaxes(categoryorder='total descending')": "x: k [a, c, b]",
    "px.bar(d, 'k', 'v').update_xaxes(categoryorder='category descending')": "x: k [c, b, a]",
    "px.histogram(twice, 'g').update_xaxes(categoryorder='total ascending')": "x: g [q, p]",
    "px.bar(d, 'k', 'v').update_xaxes(categoryorder='geometric mean ascending')": (
        "x: k [a, b, c (not in the drawn order)]"
    ),
    "px.line(gap, 'k', 'v', log_y=True)": "y: v [1 to 100, 1 missing, log]; series: line of 3",
    "px.scatter(signed, 'k', 'v', log_y=True)": "y: v [3 to 10, log, without 1 at or below 0]",
    "px.bar(x=['Lyon', 'Lyon ', 'Paris, 2e'], y=[1, 2, 3])": '[Lyon, "Lyon ", "Paris, 2e"]',
    "px.bar(d, 'k', 'v', title='m<sup>2</sup><br><sup>by kind</sup>')": '"m^2 by kind"',
}
BARS = "alt.Chart(twice).mark_bar().encode"
ALTAIR = {
    "alt.Chart(d).mark_bar().encode(x='k', y='v')": "x: k [a, b, c]; y: v [10 to 30]",
    f"{BARS}(x='k', y='v')": "x: k [a, b, c]; y: v [0 to 40, stacked]",
    f"{BARS}(y='k', x='v', color='g')": "x: v [0 to 40, stacked]",
    f"{BARS}(x='k', y='v', xOffset='g')": "y: v [10 to 30]",
    f"{BARS}(x='k', y='v').facet('g')": "y: v [10 to 30]",
    f"{BARS}(x='k', y=alt.Y('v', stack=None))": "y: v [10 to 30]",
    f"{BARS}(x='k', y=alt.Y('v', stack='normalize'))": "y: v [normalized]",
    f"{BARS}(x=alt.X('v', bin=True), y='v')": "y: v [10 to 30, before stacking]",
    f"{BARS}(x=alt.X('k', sort='-y'), y='v')": "x: k [a, c, b]",
    f"{BARS}(x=alt.X('k', sort='-y'), y='mean(v)')": "x: k [c, b, a]",
    f"{BARS}(x=alt.X('k', sort=None), y='v')": "x: k [b, a, c]",
    f"{BARS}(x=alt.X('k', sort=['c', 'a']), y='v')": "x: k [c, a, b]",
    f"{BARS}(x=alt.X('k', sort='y'), y='stdev(v)')": "x: k [b, a, c (not in the drawn order)]",
    f"{BARS}(x=alt.X('k', sort='-y'), y='v') + {BARS}(x='k', y='v')": "not in the drawn order",
    "alt.Chart(twice).mark_point().encode(x=alt.X('k', sort='-y'), y='v')": (
        "x: k [c, b, a]; y: v [10 to 30]"
    ),
    f"(bars := {BARS}(x=alt.X('k', sort='-y'), y='v')) + bars.mark_text()": (
        "text of 4 rows; x: k [b, a, c (not in the drawn order)]"
    ),
    "alt.Chart(d).mark_bar().encode(x='k', y='w', y2='v')": "y: w [1 to 30]",
    "alt.Chart(twice).mark_arc().encode(theta='v', color='k')": "v [10 to 30, in the rows]",
    "alt.Chart(gap).mark_line().encode(x='k', y=alt.Y('v').scale(type='log'))": (
        "y: v [1 to 100, 1 missing, log]"
    ),
}
BOKEH = {
    "(p := figure(x_range=list('cba'))).vbar_stack(['v', 'w'], x='k', source=d) and p": (
        "x: [c, b, a]; y: [0 to 32, stacked]"
    ),
    "(p := figure()).harea_stack(['v', 'w'], y='w', source=d) and p": "x: [0 to 32, stacked]",
    "(p := figure(y_axis_type='log')).line([1, 2, 3], gap.v) and p": "[1 to 100, 1 missing, log]",
}


def summary_of(text, mime):
    return summarize(io.BytesIO(text.encode()), mime, len(text)).line


@pytest.mark.parametrize(("code", "facts"), (PLOTLY | ALTAIR).items())
def test_a_plotly_or_altair_summary_says_what_is_drawn(code, facts):
    assert facts in summary_of(eval(code, dict(NAMES)).to_json(), "application/json")


@pytest.mark.parametrize(("code", "facts"), BOKEH.items())
def test_a_bokeh_summary_says_what_is_drawn(code, facts):
    document = json_item(eval(code, dict(NAMES)))["doc"]
    assert facts in summary_of(json.dumps({"id": document}, separators=(",", ":")), "text/html")
