"""The HTML export shows the session, and runs and loads nothing."""

from html.parser import HTMLParser

from ...reports.pages import CHART
from ...support.commands import export, json_report, save_export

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


def test_the_page_shows_the_session_and_holds_its_pictures(story):
    page = Page(export(story, format="html"))
    for words in ("Multiply *two* numbers", "größe 🐧", "KeyError", "Restart.", "table.csv"):
        assert words in page.text
    (picture,) = (attributes for tag, attributes in page.elements if tag == "img")
    assert picture["src"].startswith("data:image/png;base64,iVBOR")


def test_the_page_has_charts_and_maths_folds_long_output_and_verifies(server, session, tmp_path):
    session.run(f"""\
import os
from IPython.display import display
display({{"application/vnd.vegalite.v5+json": {CHART!r}}}, raw=True)
open(os.environ["EXEC_TASK_SUMMARY"], "w").write("$y=x^2$ for $5 and $10")
print(*range(200_000), sep="\\n")""")
    path = save_export(session, tmp_path, format="html")
    page = Page(path.read_bytes())
    (picture,) = (attributes for tag, attributes in page.elements if tag == "img")
    assert picture["src"].startswith("data:image/svg+xml;")
    assert [tag for tag, _ in page.elements].count("math") == 1
    assert ("details", {"class": "fold"}) in page.elements
    assert json_report(server.home, "verify", path)["verified"]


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
