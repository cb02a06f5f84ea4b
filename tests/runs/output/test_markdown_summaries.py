"""The variables that tell code where to write, and the Markdown summaries that it writes."""

import base64
import re

import pytest

from ...support.replies import cell_of, notice, output_folder
from ...support.server import wait_for

VARIABLE_NAMES = [
    ("EXEC_OUTPUT_DIR", "EXEC_TASK_SUMMARY", "EXEC_SESSION_SUMMARY"),
    ("SCRIPTHUT_OUTPUT_DIR", "SCRIPTHUT_TASK_SUMMARY", "SCRIPTHUT_RUN_SUMMARY"),
]
WRITERS = {
    "python": "import os\n"
    "for path, text in ((os.environ['{0}'] + '/a.txt', 'a'), (os.environ['{1}'], '# Task'),"
    " (os.environ['{2}'], '*Session*')):\n"
    "    with open(path, 'a') as file: file.write(text)\n"
    "raise SystemExit({3})",
    "shell": 'echo a > "${0}/a.txt"; echo \'# Task\' >> "${1}"; echo \'*Session*\' >> "${2}"\n'
    "exit {3}",
}


def summary_html(session, run):
    return session.server.get(f"/runs/{run['run_id']}/outputs")["summary_html"]


def sections(session):
    return session.server.get(f"{session.path}/summary")["sections"]


def run_with_summary(session, markdown, before=""):
    return session.run(
        f"import os\n{before}\n"
        f"with open(os.environ['EXEC_TASK_SUMMARY'], 'w') as file: file.write({markdown!r})"
    )


@pytest.mark.parametrize("exit_code", [0, 3])
@pytest.mark.parametrize("names", VARIABLE_NAMES, ids=["exec", "scripthut"])
@pytest.mark.parametrize("language", WRITERS)
def test_the_three_variables_work_in_runs_that_pass_or_fail(python, language, names, exit_code):
    code = WRITERS[language].format(*names, exit_code)
    run = python.run(code, language=language, description="Write")
    assert run["exit_code"] == exit_code
    assert [file["path"].rpartition("/")[2] for file in run["attachments"]] == ["a.txt"]
    assert summary_html(python, run) == "<h1>Task</h1>\n"
    html = "<p><em>Session</em></p>\n"
    assert sections(python)[-1] == {"run_id": run["run_id"], "description": "Write", "html": html}
    shown = [output.data["text/html"] for output in cell_of(python, run).outputs[:2]]
    assert shown == ["<h1>Task</h1>\n", html]


def test_a_run_that_is_cancelled_or_kills_its_kernel_keeps_its_summary(session):
    for ending, status in (
        ("!kill -9 $PPID", "failed"),
        ("import time; time.sleep(99)", "cancelled"),
    ):
        job = session.job(f"!echo So far > $EXEC_TASK_SUMMARY; echo written\n{ending}")
        path = f"/runs/{job['run_id']}"
        wait_for(lambda path=path: session.server.get(path)["stdout"])
        if status == "cancelled":
            session.server.post(f"{path}/cancel")
        assert session.server.get(path, wait_secs=60)["status"] == status
        assert summary_html(session, job) == "<p>So far</p>\n"


def test_code_sees_its_ids_and_a_folder_of_its_own(python):
    code = "echo $EXEC_SESSION_ID $AGENT_ID $EXEC_RUN_ID; cd $EXEC_OUTPUT_DIR && pwd; cd - >&2"
    python.run("export EXEC_OUTPUT_DIR=elsewhere; unset EXEC_RUN_ID", language="shell")
    run = python.run(code, language="shell")
    folder = output_folder(python, run)
    assert run["stdout"] == f"{python.id} {python.id} {run['run_id']}\n{folder}\n"
    assert not folder.exists()


def test_a_run_that_writes_nothing_gets_no_panel(session):
    written = [session.run(f"!echo {n} > $EXEC_SESSION_SUMMARY")["run_id"] for n in (1, 2)]
    run = session.run("!echo > $EXEC_TASK_SUMMARY; touch $EXEC_SESSION_SUMMARY")
    assert (summary_html(session, run), cell_of(session, run).outputs) == (None, [])
    assert run["attachments"] == []
    assert [section["run_id"] for section in sections(session)] == written


def test_a_summary_has_tables_and_points_at_the_file_route(python):
    run = run_with_summary(
        python,
        "| a | b |\n|---|--:|\n| 1 | 2 |\n\n![plot](<my plot.png>) [data](data/raw.csv) "
        "[site](https://example.org/)",
        before='!echo image > "$EXEC_OUTPUT_DIR/my plot.png"; mkdir -p data; echo 1 > data/raw.csv',
    )
    html, server = summary_html(python, run), python.server
    assert '<td style="text-align:right">2</td>' in html
    image, data, site = re.findall(r'(?:src|href)="([^"]+)"', html)
    assert server.http.get(server.url + image[1:]).text == "image\n"
    assert (data, site) == ("/exec-agent/v1/files/data/raw.csv", "https://example.org/")
    assert 'src="data:image/png;base64,' in cell_of(python, run).outputs[0].data["text/html"]


def test_a_summary_cannot_run_script_or_call_out(python):
    run = run_with_summary(
        python,
        "kept <script>alert(1)</script> <img src=x onerror=alert(1)> <svg onload=alert(1)></svg>\n"
        '<a href="javascript:alert(1)">a</a> <a href=" JaVa&#9;Script:alert(1)">b</a>\n'
        '<a href="data:text/html,alert(1)">c</a> <iframe src="page.html"></iframe>\n'
        '<p style="background:url(https://example.org/a)">d</p>\n\n'
        "![e](https://example.org/e.png) ![f](//example.org/f.png) ![g](../../../../secret.png)",
    )
    for html in (summary_html(python, run), cell_of(python, run).outputs[0].data["text/html"]):
        assert "kept" in html
        assert not re.search("alert|example.org|<iframe|<svg|secret", html)


def test_thousands_of_unclosed_tags_are_shown_as_text(python):
    assert "<div" not in summary_html(python, run_with_summary(python, "<div>" * 6000))


def test_a_summary_stays_as_it_was_when_its_file_changes(python):
    run = run_with_summary(python, "first")
    (output_folder(python, run) / "task-summary.md").write_text("second")
    assert summary_html(python, run) == "<p>first</p>\n"


def test_a_summary_shows_the_newest_earlier_file_and_keeps_it(session):
    def save(content):
        session.run(f'!echo {content} > "$EXEC_OUTPUT_DIR/my plot.png"')

    save("oldest")
    save("meant")
    session.run("!echo other > $EXEC_OUTPUT_DIR/other.png")
    markdown = "![plot](<./my plot.png>)"
    run = run_with_summary(session, markdown, f"!echo '{markdown}' > $EXEC_SESSION_SUMMARY")
    save("later")
    assert run["notices"] == []
    for html in (summary_html(session, run), sections(session)[0]["html"]):
        (image,) = re.findall(r'src="/([^"]+)"', html)
        assert session.server.http.get(session.server.url + image).text == "meant\n"
    embedded = base64.b64encode(b"meant\n").decode()
    assert embedded in cell_of(session, run).outputs[0].data["text/html"]


def test_a_link_that_leads_nowhere_is_named(python, session):
    session.run("!echo 1 > $EXEC_OUTPUT_DIR/theirs.csv")
    run = run_with_summary(
        python,
        "![a](gone.png) [b](theirs.csv) [c](../outside.csv) [d](mine.csv) [e](#top) [f](https://a.b)",
        before="!echo 1 > $EXEC_OUTPUT_DIR/mine.csv",
    )
    assert "no file: gone.png, theirs.csv. " in notice(run, "summary_link")
    assert "cannot leave the workspace: ../outside.csv. " in notice(run, "summary_link")
