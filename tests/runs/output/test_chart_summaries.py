"""The attachment of a Plotly or Altair chart says what the chart shows."""

import pytest

FRAME = (
    "import pandas as pd\n"
    "frame = pd.DataFrame({'mass': [3, 4, 6], 'bill': [39.5, 41.0, 50.5], 'kind': list('aab'),"
    " 'day': pd.date_range('2024-01-01', periods=3, freq='MS')})\n"
)
PLOTLY = FRAME + "import os, plotly.express as px\n"
ALTAIR = FRAME + "import os, altair as alt\n"
SCATTER = "px.scatter(frame, x='mass', y='bill', color='kind', title='Bills')"
POINTS = "alt.Chart(frame, title='Bills').mark_point().encode(x='mass', y='bill', color='kind')"
AXES = ['"Bills"', "x: mass [3 to 6]", "y: bill [39.5 to 50.5]"]
CHARTS = {
    "plotly": (PLOTLY + SCATTER, ["Plotly", *AXES, "a (scatter of 2), b (scatter of 1)"]),
    "plotly dates": (
        PLOTLY + "px.line(frame, x='day', y='mass').show()",
        ["x: day [2024-01-01 to 2024-03-01]"],
    ),
    "plotly pie": (PLOTLY + "px.pie(frame, 'kind', 'mass')", ["labels: [a, b]", "[3 to 6]"]),
    "plotly file": (
        PLOTLY + SCATTER + ".write_html(os.environ['EXEC_OUTPUT_DIR'] + '/a.html')",
        AXES,
    ),
    "altair": (ALTAIR + POINTS, [*AXES, "point of 3 rows", "series: kind [a, b]"]),
    "altair layers": (
        ALTAIR + "base = alt.Chart(frame)\n"
        "(base.mark_line() + base.mark_point()).encode(x='day', y='mean(bill)')",
        ["line of 3 rows", "x: day [2024-01-01 to 2024-03-01]", "y: mean(bill)"],
    ),
    "altair file": (ALTAIR + POINTS + ".save(os.environ['EXEC_OUTPUT_DIR'] + '/a.html')", AXES),
}


@pytest.mark.parametrize("chart", CHARTS)
def test_a_charts_summary_says_what_it_shows(python, chart):
    code, facts = CHARTS[chart]
    run = python.run(code)
    assert (run["error"], run["stdout"]) == (None, "")
    (attachment,) = run["attachments"]
    summary = attachment["summary"]
    assert [fact for fact in facts if fact not in summary] == [], summary
