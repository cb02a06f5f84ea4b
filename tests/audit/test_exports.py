"""The views and formats."""

import hashlib
import io
import subprocess
import sys
import zipfile
from html.parser import HTMLParser

import nbformat
import pytest

from ..support.commands import audit_lines, environment, export, report, saved

# Each relies on something that a stock kernel does not do by itself.
WINDING = [
    ("rows = open('../data.csv').read().split()\nimport json\nrows.oops()", {}),
    ("unused = 1\n1 / 0", {}),
    ("print(json.dumps(rows))", {}),
    ("mkdir -p deep; cd deep; export WHO='a b'; greet() { echo hi $WHO; }", {"language": "shell"}),
    ("set -eu; greet; basename $PWD; echo 1 > $EXEC_OUTPUT_DIR/a", {"language": "shell"}),
    ("import os\nprint(os.path.basename(os.getcwd()))", {"cwd": "deep"}),
    ("print(os.path.basename(os.getcwd()))\nexit()\nprint('never')", {}),
    ('import asyncio\nawait asyncio.sleep(0)\n%env A=1\nprint("""awaited""")', {}),
    ("os.chdir('deep')", {}),
    ("os._exit(1)", {}),
    ("import os\nprint('rows' in globals(), os.path.isdir('deep'))", {}),
]
PRINTED = '["n", "1", "2"]\nhi a b\ndeep\ndeep\nagent-workspace\nenv: A=1\nawaited\nFalse True\n'
HOSTILE = """\
from IPython.display import display
attack = '<script>alert(1)</script><img src=x onerror=alert(1)><a href="javascript:alert(1)">a</a>'
far = '<img src="http://example.org/a"><link rel=stylesheet href="//example.org/b">'
far += '<iframe src="http://example.org"></iframe><style>@import "//example.org/c";</style>'
far += '<p style="background:url(//example.org/d)" class="about">kept</p></div></section></main>'
for data in (
    {"text/html": attack + far},
    {"text/markdown": attack + "[b](javascript:alert(1)) ![c](http://example.org/e)"},
    {"image/svg+xml": '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>'},
    {"image/png": '"><script>alert(1)</script>'},
    {"application/javascript": "alert(1)"},
    {"text/latex": attack},
    {"application/json": {"a": attack}},
):
    display(data, raw=True, metadata={"image/png": {"width": '1" onerror="alert(1)'}})
import os
open(os.environ["EXEC_TASK_SUMMARY"], "w").write(attack + far)
open(os.environ["EXEC_OUTPUT_DIR"] + "/<img src=x onerror=alert(1)>.txt", "w").write(attack)
print(attack)
raise ValueError(attack)"""


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(content.decode())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def winding(server):
    session = server.session()
    for code, arguments in WINDING:
        session.run(code, **arguments)
    session.close()
    return session


def test_the_clean_view_has_a_set_up_cell_and_the_runs_that_succeeded(story):
    notebook = nbformat.reads(export(story, view="clean").decode(), 4)
    nbformat.validate(notebook)
    setup, *cells = (cell for cell in notebook.cells if cell.cell_type == "code")
    assert setup.source.startswith("# Set-up")
    runs = [cell.metadata.exec_agent for cell in cells if cell.source != "%start_afresh"]
    assert [run.status for run in runs] == ["completed"] * 7


def test_the_clean_view_runs_from_the_top_in_a_stock_kernel(winding, tmp_path):
    path = saved(winding, tmp_path, view="clean")
    assert "unused" not in path.read_text()
    command = [sys.executable, "-m", "nbconvert", "--execute", "--to=notebook", "--inplace", path]
    done = subprocess.run(command, env=environment(tmp_path), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    outputs = [out for cell in nbformat.read(path, 4).cells for out in cell.get("outputs", [])]
    assert "".join(out.text for out in outputs if out.get("name") == "stdout") == PRINTED


def test_the_clean_view_replays(server, winding, tmp_path):
    found = report(server.home, "replay", saved(winding, tmp_path, view="clean"))
    assert (found["same"], found["total"]) == (8, 8), found["cells"]


@pytest.mark.parametrize("view", ["audit", "clean"])
def test_the_script_runs_with_plain_python(winding, tmp_path, view):
    path = saved(winding, tmp_path, view=view, format="py")
    assert ("# ZeroDivisionError: division by zero" in path.read_text()) == (view == "audit")
    env = environment(tmp_path, IPYTHONDIR=str(tmp_path))
    done = subprocess.run([sys.executable, path], env=env, capture_output=True, check=False)
    assert (done.returncode, done.stdout.decode(), done.stderr) == (0, PRINTED, b"")


def test_the_page_shows_the_session_and_holds_its_pictures(story):
    page = Page(export(story, format="html"))
    for words in ("Multiply *two* numbers", "größe 🐧", "KeyError", "Restart.", "table.csv"):
        assert words in page.text
    (picture,) = (attributes for tag, attributes in page.elements if tag == "img")
    assert picture["src"].startswith("data:image/png;base64,iVBOR")


def test_the_page_runs_nothing_and_loads_nothing_whatever_the_code_put_out(server):
    attack = "</title><script>alert(1)</script> [a](javascript:alert(1))"
    session = server.session(name=attack.replace("/", ""))
    assert session.run(HOSTILE, description=attack)["error"]["type"] == "ValueError"
    session.close()
    page = Page(export(session, format="html"))
    tags = [tag for tag, _ in page.elements]
    assert not {"script", "iframe", "link", "svg", "object", "embed", "form"} & set(tags)
    assert (tags.count("style"), tags.count("main")) == (1, 1)
    for _, attributes in page.elements:
        assert not [name for name in attributes if name.startswith("on") or name == "style"]
        assert attributes.get("src", "data:image/").startswith("data:image/")
        assert "javascript" not in attributes.get("href", "")
    assert attack in page.text
    assert "kept" in page.text
    assert any("default-src 'none'" in found.get("content", "") for _, found in page.elements)


def test_html_without_its_extra_says_what_to_install(start_server, tmp_path):
    (tmp_path / "nbconvert.py").write_text("raise ImportError")
    session = start_server(env={"PYTHONPATH": str(tmp_path)}).session()
    reply = session.server.http.get(f"{session.path}/notebook", params={"format": "html"})
    assert (reply.status_code, reply.json()["code"]) == (503, "extra_missing")
    assert "jupyter-exec-agent[html]" in reply.json()["hint"]


def test_the_zip_has_the_notebook_the_lines_the_whole_logs_and_the_attachments(server, session):
    code = "seq 20000; cd $EXEC_OUTPUT_DIR; mkdir é; echo kept > é/a.txt; echo gone > b.txt"
    run = session.run(code, language="shell")
    (server.workspace / run["attachments"][0]["path"]).unlink()
    session.close()
    with zipfile.ZipFile(io.BytesIO(export(session, format="zip"))) as zipped:
        members = {name: zipped.read(name) for name in zipped.namelist()}
    notebook = members[session.created["notebook_path"].rpartition("/")[2]]
    assert nbformat.reads(notebook.decode(), 4).cells == session.notebook().cells
    assert members["audit.jsonl"].splitlines()[:-1] == audit_lines(session).splitlines()[:-1]
    assert members[f"logs/{run['run_id']}.stdout.txt"].split() == [
        b"%d" % n for n in range(1, 20001)
    ]
    assert members[f"attachments/{run['run_id']}/é/a.txt"] == b"kept\n"
    assert b"b.txt" in members["MISSING.txt"]
    *sums, _ = members.pop("SHA256SUMS").decode().splitlines()
    assert sums == [f"{hashlib.sha256(c).hexdigest()}  {name}" for name, c in members.items()]


def test_a_session_without_runs_exports_and_a_wrong_format_is_refused(server, session):
    for view in ("audit", "clean"):
        for form in ("ipynb", "html", "py", "zip"):
            assert session.id[-10:].encode() in export(session, view=view, format=form)
    reply = server.http.get(f"{session.path}/notebook", params={"format": "pdf"})
    assert (reply.status_code, reply.json()["message"][:7]) == (400, "format:")


@pytest.mark.needs("R", "r-cran-irkernel")
def test_an_r_session_gives_an_r_script_and_replays(server, tmp_path):
    session = server.session(language="r")
    for code in ("x <- read.csv('../data.csv')", "stop('no')", "cat(sum(x$n))"):
        session.run(code)
    session.close()
    reply = server.http.get(f"{session.path}/notebook", params={"format": "py"})
    assert reply.headers["content-disposition"].endswith(".R")
    (tmp_path / "a.R").write_bytes(reply.content)
    assert subprocess.check_output(["Rscript", tmp_path / "a.R"]) == b"3"
    found = report(server.home, "replay", saved(session, tmp_path))
    assert found["same"] == 3, found
