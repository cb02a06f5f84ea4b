"""The attachment of a matplotlib, Plotly or Altair chart says what the chart shows."""

import pytest

FRAME = (
    "import pandas as pd\n"
    "frame = pd.DataFrame({'mass': [3, 4, 6], 'bill': [39.5, 41.0, 50.5], 'kind': list('aab'),"
    " 'day': pd.date_range('2024-01-01', periods=3, freq='MS')})\n"
)
PLOT = "import matplotlib.pyplot as plt, pandas as pd\n"
PLOTLY = FRAME + "import os, plotly.express as px\n"
ALTAIR = FRAME + "import os, altair as alt\n"
SCATTER = "px.scatter(frame, x='mass', y='bill', color='kind', title='Bills')"
POINTS = "alt.Chart(frame, title='Bills').mark_point().encode(x='mass', y='bill', color='kind')"
AXES = ['"Bills"', "x: mass [3 to 6]", "y: bill [39.5 to 50.5]"]
CHARTS = {
    "matplotlib lines": (
        PLOT + "plt.plot([3, 6], [39.5, 50.5], label='fit'); plt.scatter([4], [41], label='seen')\n"
        "plt.title('Bills'); plt.xlabel('mass'); plt.ylabel('bill');",
        ["PNG image", *AXES, "fit (line of 2)", "seen (scatter of 1)"],
    ),
    "matplotlib bars": (
        PLOT + "plt.bar(['a', 'b'], [2, 5], label='n'); plt.show()",
        ["x: [a, b]", "y: [0 to 5]", "n (bars of 2)"],
    ),
    "matplotlib histogram": (PLOT + "plt.hist([1, 2, 2], 4, label='n');", ["n (bars of 4)"]),
    "matplotlib error bars": (
        PLOT + "plt.errorbar([1, 2], [0.1 + 0.2, 5], 0.3, capsize=2, label='mean')\n"
        "plt.axvline(1.5); plt.plot([1, 2], [1, 1]);",
        ["y: [0 to 5.3]; series: mean (errorbar of 2), line of 2"],
    ),
    "matplotlib pie": (PLOT + "plt.pie([1, 3], labels=['a', 'b']);", ["pie of a 25%, b 75%"]),
    "matplotlib dates": (
        PLOT + FRAME + "plt.plot(frame.day, frame.mass);",
        ["x: [2024-01-01 to 2024-03-01]"],
    ),
    "pandas periods": (PLOT + FRAME + "frame.plot(x='day', y='mass');", ["[2024-01 to 2024-03]"]),
    "pandas business days": (
        PLOT + "pd.Series([1, 2, 3], pd.bdate_range('2024-01-04', periods=3)).plot();",
        ["x: [2024-01-04 to 2024-01-08]"],
    ),
    "matplotlib 3D": (
        PLOT + "plt.subplot(projection='3d').scatter([1, 2], [3, 4], [50, 60]);",
        ["x: [1 to 2]; y: [3 to 4]; z: [50 to 60]; series: scatter of 2"],
    ),
    "matplotlib figure as the result": (
        PLOT + "figure, (left, right) = plt.subplots(1, 2); figure.suptitle('Both')\n"
        "left.imshow([[1, 9]]); right.semilogy([1, 100]); plt.close(); figure",
        ['"Both"', "2 plots", "image 1x2, 1 to 9", "[1 to 100, log]"],
    ),
    "matplotlib file": (
        PLOT + "import os; plt.plot([1, 2]); plt.title('Saved')\n"
        "plt.savefig(os.environ['EXEC_OUTPUT_DIR'] + '/plot'); plt.close()",
        ['"Saved"', "y: [1 to 2]"],
    ),
    "plotly": (PLOTLY + SCATTER, ["Plotly", *AXES, "a (scatter of 2), b (scatter of 1)"]),
    "plotly dates": (
        PLOTLY + "px.line(frame, x='day', y='mass').show()",
        ["x: day [2024-01-01 to 2024-03-01]"],
    ),
    "plotly pie": (PLOTLY + "px.pie(frame, 'kind', 'mass')", ["labels: [a, b]", "[6 to 7]"]),
    "plotly for a browser": (PLOTLY + SCATTER + ".show(renderer='browser')", AXES),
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


def test_an_empty_figure_says_nothing(python):
    run = python.run(PLOT + "plt.plot([1, 2]); plt.show(); plt.tight_layout()")
    assert (run["stdout"], len(run["attachments"])) == ("", 1)


def test_show_still_shows_after_a_switch_to_agg(session):
    session.run("import matplotlib\nmatplotlib.use('Agg')\nimport matplotlib.pyplot as plt")
    for title in ("First", "Second"):
        run = session.run(f"plt.figure()\nplt.plot([1, 2])\nplt.title({title!r})\nplt.show()")
        (attachment,) = run["attachments"]
        assert title in attachment["summary"]
