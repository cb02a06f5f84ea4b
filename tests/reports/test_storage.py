"""A report replaces only its own earlier version, unless its caller names a path."""

import os

import pytest

from jupyter_exec_agent.errors import InvalidArgument, OutsideSandbox
from jupyter_exec_agent.reports.storage import written_reports


def test_reports_of_one_title_do_not_replace_each_other_or_pile_up(project):
    project.add_run(session="A finding.")
    other = project.add_session("session-bb", None)
    project.write("reports/sales.html", "mine")

    def paths():
        return [
            project.report("By the agent.").path,
            project.report().path,
            project.report("By another.", session=other, title="Sales").path,
        ]

    expected = ["reports/sales-aa.html", "reports/sales-aa-2.html", "reports/sales-bb.html"]
    assert paths() == paths() == expected
    assert (project.root / "reports/sales.html").read_text() == "mine"
    assert "By the agent." in (project.root / expected[0]).read_text()


@pytest.mark.parametrize(
    ("title", "name"), [("../Größe: 5%", "größe-5"), ("?", "report"), ("企" * 200, "企" * 33)]
)
def test_any_title_makes_a_file_name(project, title, name):
    assert project.report("a", title=title).path == f"reports/{name}.html"


def test_a_named_path_can_replace_a_report(project):
    project.report("Old.", path="out/a.html")
    assert "New." in project.page("New.", path="out/a.html").text


@pytest.mark.parametrize(
    ("path", "error"),
    [("mine.html", InvalidArgument), ("a.csv", InvalidArgument), ("../a.html", OutsideSandbox)],
)
def test_a_named_path_cannot_replace_anything_else(project, path, error):
    project.write("mine.html", "mine")
    with pytest.raises(error, match=path):
        project.report("a", path=path)
    assert (project.root / "mine.html").read_text() == "mine"


def test_a_reports_folder_that_leads_outside_is_refused(project):
    (project.root / "reports").symlink_to(project.root.parent)
    with pytest.raises(OutsideSandbox):
        project.report("a")


def test_a_sessions_written_reports_are_found_newest_first(project):
    project.add_run(session="A finding.")
    project.report()
    project.report("a", session=project.add_session("session-bb", None))
    project.report("a", path="a.html")
    project.report("a", path="deep/z.html")
    os.utime(project.root / "a.html", (1, 1))
    found = written_reports(project.workspace, "session-aa")
    assert [path for path, _ in found] == ["deep/z.html", "a.html"]
