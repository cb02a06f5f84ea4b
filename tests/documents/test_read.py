"""`notebook_read`, on a real server."""

import json
import uuid

import nbformat
import pytest
from nbformat import v3, v4

from ..api.mcp_client import call, text_of
from ..support.refusals import refused
from .notebooks import (
    PIXEL,
    STYLES,
    Notebook,
    code,
    notebook_text,
    over_mcp,
    printed,
    raised,
    sample,
)

pytestmark = pytest.mark.integration
CAP = 16 * 1024


def read_over_mcp(notebook, *calls):
    return over_mcp(
        notebook.server, *(call("notebook_read", path=notebook.name, **c) for c in calls)
    )


def long_notebook(count):
    source = "région_{0} = ventes.groupby('région').agg(total=('montant', 'sum'))\n" * 20
    cells = [code(source.format(n), printed("売上\n" * 500)) for n in range(1, count + 1)]
    for number in (7, 150, 299, 300):
        cells[number - 1].outputs = [raised("KeyError", f"'montant_{number}'")]
    stored = json.loads(notebook_text(*cells))
    for cell in stored["cells"]:
        cell["id"] = str(uuid.uuid4())
    return json.dumps(stored)


def test_an_outline_of_300_cells_fits_the_cap_and_marks_the_failing_ones(make):
    notebook = make(long_notebook(300))
    outline, chosen = map(text_of, read_over_mcp(notebook, {}, {"cells": "1-300"}))
    assert max(len(outline.encode()), len(chosen.encode())) <= CAP
    lines = [line.split() for line in outline.splitlines() if line[:1].isdigit()]
    assert [int(line[0]) for line in lines] == list(range(1, 301))
    assert [line[0] for line in lines if line[2] == "FAILED"] == ["7", "150", "299", "300"]
    assert "KeyError: 'montant_7'" in outline
    assert "did not fit" in chosen


def test_a_longer_notebook_comes_in_pages(make):
    notebook = make(long_notebook(700))
    first = notebook.read()
    rest = notebook.read(start=first["next_start"])
    assert [cell["number"] for cell in first["cells"] + rest["cells"]] == list(range(1, 701))
    assert (first["failing"], rest["next_start"]) == ([7, 150, 299, 300], None)


def test_chosen_cells_have_their_source_and_bounded_outputs(make):
    plot = v4.new_output("display_data", {"image/png": PIXEL, "text/plain": "<Figure>"})
    html = v4.new_output("display_data", {"text/html": "<script>x()</script><b>Total</b> 5"})
    log = printed("".join(f"step {n} {n * 'x'}\n" for n in range(900)))
    notebook = make(notebook_text(code("fit()", log, plot, html, raised("E", "no")), "x" * 50_000))
    (cell,) = notebook.read([1])["cells"]
    text, picture, page, error = cell["outputs"]
    assert (cell["source"], cell["failed"], error["text"]) == ("fit()", True, "E: no")
    assert "bytes omitted" in text["text"]
    assert page["text"].startswith("Total 5\n[HTML page with scripts")
    assert "1×1" in picture["file"]["summary"].replace("x", "×")  # noqa: RUF001
    assert (notebook.server.workspace / picture["file"]["path"]).read_bytes().startswith(b"\x89PNG")
    (reply,) = read_over_mcp(notebook, {"cells": ["c1"]})
    assert [block["type"] for block in reply["content"]] == ["text", "image"]

    (long,) = notebook.read([2])["cells"]
    assert long["source_truncated"]
    refusal = notebook.send("edit", action="replace", cell=2, source=long["source"])
    assert "max_output_bytes" in refused(refusal, 400, "invalid_argument")
    assert len(notebook.read([2], max_output_bytes=60_000)["cells"][0]["source"]) == 50_000


def test_every_way_of_saving_reads_the_same(make):
    def essence(text):
        cells = make(text).read(["1-5"])["cells"]
        return [{**cell, "cell_id": None} for cell in cells]

    expected = essence(sample())
    assert expected[0]["outputs"][0]["file"]["mime"] == "image/png"
    assert {style: essence(text) for style, text in STYLES.items()} == dict.fromkeys(
        STYLES, expected
    )


def test_format_3_is_read_with_lasting_ids_and_run_but_never_changed(make):
    sheet = v3.new_worksheet(cells=[v3.new_heading_cell("Old"), v3.new_code_cell("6 * 7")])
    text = nbformat.writes(v3.new_notebook(worksheets=[sheet]), version=3)
    notebook = make(text)
    cells = notebook.read(["1-2"])["cells"]
    assert [cell["source"] for cell in cells] == ["# Old", "6 * 7"]
    assert notebook.run([cells[1]["cell_id"]])["runs"][0]["result"] == 42
    refusal = notebook.send("edit", action="delete", cell=1)
    assert "format before 4" in refused(refusal, 400, "invalid_argument")
    assert notebook.file.read_text() == text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (sample()[:700], "cut off"),
        ("\ufeff" + sample(), "byte order mark"),
        (sample().encode("utf-16"), "UTF-16"),
        (notebook_text("é").encode("latin-1"), "not UTF-8"),
        (
            sample().replace(' "metadata"', '<<<<<<< HEAD\n "metadata"', 1).replace("  <<<", "<<<"),
            "merge conflict",
        ),
        ("version https://git-lfs.example/spec/v1\n", "LFS"),
        (notebook_text("half").replace("half", "\\ud83d"), "surrogate"),
        ("<!DOCTYPE html><html>", "web page"),
        (sample().replace('"c2",', '"c2"'), "line 21"),
        ('{"name": 1}', "no cells"),
        ('{"cells": [], "metadata": {}, "nbformat": 9}', "nbformat is 9"),
        (sample().replace('"source"', '"text"'), "cell 1 lacks the field 'source'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_damaged_notebook_gets_its_cause(make, content, cause):
    assert cause in refused(make(content).send("read"), 400, "notebook_unreadable")


def test_what_is_no_notebook_is_refused(make):
    assert "Jupytext" in refused(make("1", "a.py").send("read"), 400, "notebook_unreadable")
    refused(make(None).send("read"), 404, "not_found")
    notebook = make(sample())
    refused(notebook.send("read", path=notebook.session.folder), 400, "invalid_argument")
    for path in (f"/{notebook.name}", str(notebook.file), f"./{notebook.name}"):
        assert notebook.read(path=path)["path"] == notebook.name


IN_A_DATABASE = """
from jupyter_server.services.contents.manager import AsyncContentsManager
from nbformat import v4

class Manager(AsyncContentsManager):
    async def get(self, path, **options):
        return {"content": v4.new_notebook(cells=[v4.new_code_cell("6 * 7")])}
"""


def test_a_notebook_that_is_not_on_the_disk_is_read_and_run(start_server, tmp_path):
    (tmp_path / "database.py").write_text(IN_A_DATABASE)
    config = {"ServerApp": {"contents_manager_class": "database.Manager"}}
    server = start_server(config=config, env={"PYTHONPATH": str(tmp_path)})
    notebook = Notebook(server.session(), "reports/sales.ipynb")
    notebook.file.parent.rmdir()
    assert notebook.read([1])["cells"][0]["source"] == "6 * 7"
    assert notebook.run()["runs"][0]["result"] == 42
    refused(notebook.send("edit", action="delete", cell=1), 400, "invalid_argument")


def test_a_hidden_path_stays_hidden(server, session, make, tmp_path):
    hidden = Notebook(session, ".drafts/plan.ipynb", notebook_text("secret"))
    outside = tmp_path / "plan.ipynb"
    outside.write_text(notebook_text("secret"))
    links = [make(None, session=session) for _ in range(2)]
    for link, target in zip(links, (hidden.file, outside), strict=True):
        link.file.symlink_to(target)
    for tool in ("read", "run"):
        for path in (hidden.name, links[0].name, links[1].name, str(outside), "../plan.ipynb"):
            assert "secret" not in refused(hidden.send(tool, path=path), 403, "outside_sandbox")

    session.grant(read=[str(tmp_path)])
    assert links[1].read([1])["cells"][0]["source"] == "secret"
    refused(links[1].send("read", session_id=None), 403, "outside_sandbox")
