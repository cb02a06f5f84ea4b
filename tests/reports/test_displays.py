"""Outputs in the HTML export: typeset, described or folded."""

import pytest
from IPython.display import Audio

from jupyter_exec_agent.reports.charts import ChartDrawer
from jupyter_exec_agent.reports.displays import outputs_html

from .pages import Page


def display(data):
    return {"output_type": "display_data", "data": data, "metadata": {"unknown": 1}}


def shown(*outputs):
    return Page(outputs_html(outputs, ChartDrawer()))


@pytest.mark.parametrize(
    "data",
    [
        {"text/markdown": "So $y=x^2$."},
        {"text/html": "<p>So $y=x^2$, and not <code>$z^2$</code>.</p>"},
        {"text/latex": r"$\displaystyle x^{2} $", "text/plain": "x**2", "image/png": "AAAA"},
        {"text/latex": r"\begin{align}y&=x^2\end{align}"},
        {"text/latex": "So <$x^2$>."},
    ],
)
def test_maths_is_typeset(data):
    assert shown(display(data)).texts("msup") == ["x2"]


def test_a_scripted_chart_is_a_true_line_and_its_loader_is_nothing():
    figure = {"data": [{"type": "bar", "x": ["a"], "y": [3]}], "layout": {"title": "Sales"}}
    page = shown(
        display({"application/vnd.bokehjs_load.v0+json": "", "application/javascript": "load()"}),
        display({"application/vnd.plotly.v1+json": figure}),
    )
    (line,) = page.texts("div")
    assert 'Plotly chart "Sales"' in line


def test_a_sound_is_a_line_that_does_not_blame_the_browser():
    player = Audio([0, 1] * 100, rate=8000)._repr_html_()
    (line,) = shown(display({"text/html": player, "text/plain": "<Audio>"})).texts("div")
    assert line.strip() == "Open the notebook to play this sound or video."


@pytest.mark.parametrize("text", ["".join(f"{n}\n" for n in range(500)), "x" * 9000])
def test_long_text_is_folded_and_nothing_is_lost(text):
    page = shown({"output_type": "stream", "name": "stdout", "text": text})
    head, middle, tail = (part.removeprefix("\n") for part in page.texts("pre"))
    assert head + middle + tail == text
    assert middle in page.texts("details")[0]
    assert len(middle) > len(head + tail)


@pytest.mark.parametrize(("count", "folds"), [(30, 0), (31, 1)])
def test_many_outputs_are_folded(count, folds):
    page = shown(*[display({"text/plain": "a"})] * count)
    assert (len(page.find("pre")), len(page.find("details"))) == (count, folds)
