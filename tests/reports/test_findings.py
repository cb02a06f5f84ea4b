"""By default, a report has the session's summaries and figures."""

import pytest

from jupyter_exec_agent.errors import InvalidArgument

from .pages import image_bytes

RED, BLUE, GREEN = map(image_bytes, ("red", "blue", "green"))


def test_it_has_the_successful_runs_findings_in_order(project):
    project.add_run("Load")
    project.add_run("Compare", task="# Method\n\nBy region.", session="North leads.")
    project.add_run("Try", {"a.png": GREEN}, status="failed", session="Wrong.")
    project.add_run("Plot", {"monthly_sales.png": RED, "display-1.png": BLUE, "a.csv": b"a\n1"})
    project.add_run("Conclude", session="## Advice\n\nSell.")
    page = project.page()
    assert page.texts("h1", "h2") == ["sales", "Compare", "Plot", "Advice"]
    assert page.texts("h3") == ["Method"]
    assert page.texts("p")[1:] == ["North leads.", "By region.", "Sell."]
    assert page.images == [RED, BLUE]
    assert page.texts("figcaption") == ["Monthly sales", "Plot"]


def test_each_picture_comes_once_and_where_a_summary_shows_it(project):
    project.add_run("First", {"a.png": RED, "a.svg": b"<svg/>"})
    project.add_run("Again", {"b.png": RED})
    project.add_run(
        "Saved and shown",
        {"display-1.png": GREEN, "c.png": BLUE},
        same_as={"c.png": "display-1.png"},
        task="![Its caption](c.png)",
        session="![Its caption](c.png)\n\nAnd more.",
    )
    page = project.page()
    assert page.images == [RED, BLUE]
    assert page.texts("h2") == ["First", "Saved and shown"]
    assert page.texts("figcaption")[-1] == "Its caption"


@pytest.mark.integration
def test_a_chart_that_was_displayed_and_saved_is_described_once(server):
    session = server.session()
    session.run("""\
import os, plotly.graph_objects as go
chart = go.Figure(go.Bar(x=["a"], y=[3]), {"title": "Sales"})
chart.write_html(os.environ["EXEC_OUTPUT_DIR"] + "/sales.html", include_plotlyjs="cdn")
chart""")
    (line,) = server.post(f"{session.path}/report")["not_shown"]
    assert "sales.html" in line


def test_a_summary_shows_its_own_figure_after_a_later_run_saved_over_it(project):
    project.add_run(files={"saved-figures/plot.png": RED}, task="![Before](plot.png)")
    project.write("plot.png", BLUE)
    assert project.page().images == [RED]


def test_a_summarys_bad_link_is_named_and_does_not_block_the_report(project):
    project.add_run(task="Kept. ![a](gone.png) ![b](https://example.org/b.png)")
    report = project.report()
    assert "Kept." in project.read(report).text
    assert "gone.png" in project.read(report).text
    gone, remote = report.not_shown
    assert "gone.png" in gone
    assert "example.org" in remote


def test_a_full_report_counts_the_figures_that_it_leaves_out(project):
    project.add_run(files={f"{n}.png": image_bytes((n, 0, 0)) for n in range(203)})
    page = project.page()
    assert len(page.images) == 200
    assert "3 more figures" in page.text


def test_a_session_with_nothing_to_report_is_told_what_to_do(project):
    project.add_run("Load", {"a.csv": b"a\n1"})
    with pytest.raises(InvalidArgument) as refusal:
        project.report()
    assert "EXEC_SESSION_SUMMARY" in refusal.value.hint
