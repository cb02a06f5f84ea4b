"""Output from an R kernel, which runs none of our code."""

import pytest

from jupyter_exec_agent.models import RunError

from ...support.replies import cell_of, notice, whole_log
from ...support.server import notices

pytestmark = pytest.mark.needs("R", "r-cran-irkernel")


@pytest.fixture(scope="module")
def r(server):
    opened = server.session(language="R")
    yield opened
    opened.close()


def test_variables_persist_and_values_are_text(r):
    assert r.created["language"] == "r"
    r.run("x <- c(1, 2, 6)")
    run = r.run("cat('mean\\n'); message('note'); mean(x)")
    assert (run["status"], run["exit_code"]) == ("completed", 0)
    assert (run["stdout"], run["stderr"].strip()) == ("mean\n[1] 3\n", "note")
    assert "setosa" in r.run("head(iris)")["stdout"]
    assert r.notebook().metadata.kernelspec.name == "ir"


def test_an_error_fails_the_run_and_not_the_session(r):
    run = r.run("kept <- 5; stop('no such column')")
    assert (run["status"], run["exit_code"], run["state_lost"]) == ("failed", 1, False)
    assert "no such column" in run["error"]["message"]
    assert RunError(**run["error"]).as_text().count(": no such column") == 1
    assert r.run("kept")["stdout"] == "[1] 5\n"


def test_a_plot_is_an_attachment_and_is_in_the_notebook(r):
    run = r.run("plot(1:3, main = 'Rise')")
    (plot,) = run["attachments"]
    assert plot["mime"] == "image/png"
    assert "Rise" in plot["summary"]
    assert "image/png" in cell_of(r, run).outputs[0].data


def test_long_output_is_bounded_and_pages(r):
    run = r.run("cat(paste(1:5000, collapse = '\\n'))")
    assert len(run["stdout"].encode()) <= 8192
    assert whole_log(r, run).split() == [str(n) for n in range(1, 5001)]


def test_a_timeout_keeps_the_variables(r):
    r.run("before <- 7")
    run = r.run("Sys.sleep(99)", timeout_secs=1)
    assert (run["status"], run["state_lost"]) == ("timeout", False)
    assert r.run("before")["stdout"] == "[1] 7\n"


def test_what_needs_python_is_refused_clearly(r):
    http = r.server.http
    for reply in (
        http.get(f"{r.path}/variables"),
        http.post(f"{r.path}/runs", json={"code": "ls", "language": "shell"}),
        http.post(f"{r.path}/runs", json={"code": "x <- 1", "result_variable": "x"}),
    ):
        assert (reply.status_code, reply.json()["code"]) == (400, "invalid_argument")


def test_what_a_child_process_writes_is_the_runs_output(r):
    run = r.run("system('echo hi'); system2('sh', c('-c', shQuote('echo oh >&2')))")
    assert (run["stdout"], run["stderr"]) == ("hi\n", "oh\n")
    assert r.run("cat(1)")["stdout"] == "1"


@pytest.mark.parametrize("code", ["```{r}\ncat(2)\n```", "Run:\n```{r a, echo=FALSE}\ncat(2)\n```"])
def test_code_in_an_r_markdown_fence_runs(r, code):
    assert r.run(code)["stdout"] == "2"


def test_escaped_newlines_and_a_missing_package_are_named(r):
    assert notices(r.run(r"# add\nx <- 2\nprint(x)")) == ["escaped_newlines"]
    assert notices(r.run(r"x <- 2\nprint(x)")) == ["escaped_newlines"]
    assert "install.packages" in notice(r.run("library(nosuchpackage)"), "hint")
    assert "../r-data.csv" in notice(read_project_file(r), "hint")


def read_project_file(r):
    (r.server.root / "r-data.csv").write_text("a\n1\n")
    return r.run("read.csv('r-data.csv')")
