"""A matplotlib figure's summary is true of each kind of plot, and disturbs nothing."""

import io
import warnings

import matplotlib
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from matplotlib import pyplot as plt

from jupyter_exec_agent.inkernel.charts import summarize

# The libraries warn of each other's deprecations. The summary's own warnings are checked below.
pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = np.meshgrid([0.0, 1, 2], [10.0, 11])
NAMES = {
    "plt": plt,
    "np": np,
    "pd": pd,
    "sns": sns,
    "X": X,
    "Y": Y,
    "Z": X * Y,
    "table": pd.DataFrame({"a": [1, 2, 3, 4, 6, 9], "b": [2, 1, 5, 7, 6, 8], "k": list("pqpqpq")}),
    "groups": pd.DataFrame(
        {"g": list("aabbcc"), "h": list("xyxyxy"), "v": [1, 3, 10, 30, 100, 300]}
    ),
    "hours": pd.Series(pd.to_timedelta([1, 2], unit="h")).dt.as_unit("us"),
    "in_3d": lambda: plt.subplot(projection="3d"),
    "series": lambda freq, **more: pd.Series(
        [1, 2, 3], pd.date_range("2024-01-04", periods=3, freq=freq, **more)
    ),
}
LINE = "y: [1 to 3]; series: line of 3"
GRID = "x: [0 to 2]; y: [10 to 11]"
# The code, and its whole summary.
SUMMARIES = {
    "in_3d().scatter([1, 2], [3, 4], [50, 60], label='s').axes.set_zlabel('h')": (
        "x: [1 to 2]; y: [3 to 4]; z: h [50 to 60]; series: s (scatter of 2)"
    ),
    "in_3d().plot([1, 2], [3, 4], [5, 6])": (
        "x: [1 to 2]; y: [3 to 4]; z: [5 to 6]; series: line of 2"
    ),
    "in_3d().plot_surface(X, Y, Z, cmap='viridis')": f"{GRID}; z: [0 to 22]; series: surface",
    "in_3d().plot_wireframe(X, Y, Z)": f"{GRID}; z: [0 to 22]; series: segments of 5",
    "in_3d().bar3d([0, 2], [0, 2], 0, 1, 1, [5, 7])": (
        "x: [0 to 3]; y: [0 to 3]; z: [0 to 7]; series: bars of 2"
    ),
    "in_3d().contour(X, Y, Z, levels=[5, 9])": "series: contours with levels 5 to 9",
    "series('B').plot()": f"x: [2024-01-04 to 2024-01-08]; {LINE}",
    "series('15min').plot()": f"x: [2024-01-04 00:00 to 2024-01-04 00:30]; {LINE}",
    "series('QE').plot()": f"x: [2024Q1 to 2024Q3]; {LINE}",
    "plt.plot(series('h', tz='Asia/Tokyo'))": f"x: [2024-01-04 00:00 to 2024-01-04 02:00]; {LINE}",
    "pd.Series([1, 2, 3], pd.timedelta_range('1h', periods=3, freq='h')).plot()": (
        f"x: [01:00:00 to 03:00:00]; {LINE}"
    ),
    "plt.polar([0, np.pi], [1, 2])": (
        "polar; angle: [0 to 180 degrees]; r: [1 to 2]; series: line of 2"
    ),
    "plt.contourf(X, Y, Z, levels=[0, 9, 30])": (
        f"{GRID}; series: filled contours with levels 0 to 30"
    ),
    "plt.quiver(X, Y, Z, Z)": f"{GRID}; series: arrows of 6",
    "plt.hist2d([0, 2, 2], [10, 11, 11], bins=(3, 2)); plt.colorbar(label='n')": (
        f"{GRID}; series: image 2x3, 0 to 2; colour: n"
    ),
    "plt.hexbin([1, 2, 2], [10, 11, 11], gridsize=4, mincnt=1)": (
        "x: [1 to 2]; y: [10 to 11]; series: hexbin of 2 cells coloured by 1 to 2"
    ),
    "plt.stackplot([1, 2], [1, 2], [3, 4], labels='ab')": (
        "x: [1 to 2]; y: [0 to 6]; series: a (filled area), b (filled area)"
    ),
    "plt.boxplot([[1, 2, 3, 4, 50], [4, 5, 6]], tick_labels='ab', showmeans=True)": (
        "x: [a, b]; y: [1 to 50]; series: box plot of 2 with medians [a: 3, b: 5]"
    ),
    "for n in range(5): plt.plot([0, 1], [n, n])": (
        "x: [0 to 1]; y: [0 to 4]; series: line of 2 (5 times)"
    ),
    "plt.violinplot([1, 2, 9], showextrema=False)": (
        "x: [0.75 to 1.25]; y: [1 to 9]; series: filled area"
    ),
    "plt.barh(['a', 'b'], [3, 7])": "x: [0 to 7]; y: [a, b]; series: bars of 2",
    "plt.step([1, 2], [3, 4])": "x: [1 to 2]; y: [3 to 4]; series: step line of 2",
    "plt.plot([3, 4], label='l'); plt.twinx().semilogy([10, 1000], label='r')": (
        "x: [0 to 1]; y: [3 to 4]; y2: [10 to 1000, log]; series: l (line of 2), r (line of 2)"
    ),
    "plt.plot([7, 9])[0].set_ydata([1000001, 1000002])": (
        "x: [0 to 1]; y: [1000001 to 1000002]; series: line of 2"
    ),
    "plt.plot([1, 2, 3]); plt.gca().yaxis.set_major_formatter(lambda y, _: f'${y}')": (
        f"x: [0 to 2]; {LINE}"
    ),
    "plt.boxplot(pd.Series([1, np.nan, 3]))": (
        "series: box plot of 1 with medians [1: not drawn (NaN or no values)]"
    ),
    "plt.plot(hours, [1, 2])": (
        "x: [1:00:00 to 2:00:00, ticks in us]; y: [1 to 2]; series: line of 2"
    ),
    "plt.bar(['a', 'b'], hours)": (
        "x: [a, b]; y: [0:00:00 to 2:00:00, ticks in us]; series: bars of 2"
    ),
    "plt.pie([1, 3]); plt.legend(['a', 'b'])": "pie of a 25%, b 75%",
    "plt.legend(plt.pie([1, 3])[0][::-1], ['b', 'a'])": "pie of a 25%, b 75%",
    "plt.subplots()": "no data",
    "plt.axhline(3)": "series: reference line",
    "plt.figure()": "empty figure",
    "plt.plot([np.nan, np.nan])": "series: line of 2 with all NaN or inf",
    "plt.scatter([1, 2, 3], [4, 5, np.nan])": (
        "x: [1 to 2]; y: [4 to 5]; series: scatter of 3 with 1 NaN or inf"
    ),
    "plt.imshow([[np.nan]]); plt.axis('off')": "series: image 1x1, all NaN",
    "plt.gca().add_patch(plt.Circle((0, 0), 1))": "series: shape",
    "plt.text(0, 0, 'Hi')": 'text: "Hi"',
    "sns.heatmap(table[['a', 'b']].head(2))": "x: [a, b]; y: [0, 1]; series: image 2x2, 1 to 2",
    "sns.boxplot(table, x='a', y='k')": (
        "x: a [1 to 9]; y: k [p, q]; series: box plot of 2 with medians [p: 3, q: 4]"
    ),
}
# The code, and a part of its summary.
FACTS = {
    "sns.boxplot(groups, x='g', y='v', hue='g', order=list('cba'), legend=False)": (
        "medians [c: 200, b: 20, a: 2]"
    ),
    "sns.boxplot(groups, x='g', y='v', order=list('azc'))": "medians [a: 2, c: 200]",
    "sns.boxplot(groups, x='g', y='v', hue='h')": (
        "medians [a/x: 1, a/y: 3, b/x: 10, b/y: 30, c/x: 100, c/y: 300]"
    ),
    "sns.boxplot(groups[1:], y='g', x='v', hue='h', fill=False)": "[a/y: 3, b/y: 30, b/x: 10,",
    "sns.catplot(groups, x='g', y='v', hue='h', kind='box')": "[a/x: 1, a/y: 3, b/x: 10,",
    "sns.boxplot(groups, x='g', y='v', hue='h', legend=False)": "medians [a: 1, a: 3, b: 10,",
    "sns.scatterplot(x=[1, 2, 3], y=[1, 2, 3], hue=['Lyon', 'Lyon ', 'Paris, 2e'])": (
        'legend: Lyon, "Lyon ", "Paris, 2e"'
    ),
    "sns.regplot(table, x='a', y='b', ci=None)": "series: line of 100, scatter of 6",
    "sns.kdeplot(table, x='a', fill=True)": "y: Density [0 to 0.1",
    "sns.pairplot(table)": "x: b [1 to 8]; y: a [1 to 9]; series: scatter of 6",
    "sns.catplot(table, x='k', y='b', col='k')": '"k = q"; x: k [p, q]',
}


@pytest.fixture(autouse=True)
def agg():
    matplotlib.use("Agg")
    yield
    plt.close("all")


def pixels():
    image = io.BytesIO()
    plt.gcf().savefig(image, format="raw", dpi=20)
    return image.getvalue()


def summary_of(code):
    exec(code, dict(NAMES))
    before = pixels()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        summary = summarize(plt.gcf())
    assert (caught, pixels() == before) == ([], True)
    return summary


@pytest.mark.parametrize("code", SUMMARIES)
def test_a_summary_says_what_is_drawn(code):
    assert summary_of(code) == SUMMARIES[code]


@pytest.mark.parametrize("code", FACTS)
def test_a_seaborn_summary_has_the_data(code):
    summary = summary_of(code)
    assert FACTS[code] in summary
    assert "no data" not in summary


def test_a_long_summary_is_cut_between_facts():
    summary = summary_of(
        "for axes in plt.subplots(4)[1]: axes.plot([12345, 54321]); axes.set_title('t' * 100)"
    )
    assert len(summary) < 510
    assert summary.endswith(('" …', "] …", "line of 2 …"))
