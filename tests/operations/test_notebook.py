"""The notebook that a session leaves."""

import nbformat
from markdown_it import MarkdownIt

from ..support.server import wait_for

PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


def test_each_run_is_a_caption_and_one_code_cell(session):
    steps = [
        ("Load", "print('loaded'); 6 * 7", "python"),
        ("Slip", "1 / 0", "python"),
        ("Look", "echo seen >&2", "shell"),
        ("Plot", f"display({{'image/gif': '{PIXEL}'}}, raw=True)", "python"),
    ]
    runs = [session.run(code, description=what, language=kind) for what, code, kind in steps]
    notebook = session.notebook()
    assert (notebook.nbformat, notebook.nbformat_minor) == (4, 5)
    heading, *cells = notebook.cells
    assert heading.source.startswith("# ")
    assert [cell.cell_type for cell in cells] == ["markdown", "code"] * 4
    for run, caption, cell in zip(runs, cells[::2], cells[1::2], strict=True):
        facts = (run["description"], "agent", run["status"], run["started_at"][11:19])
        assert all(fact in caption.source for fact in facts)
        assert cell.metadata.exec_agent.run_id == run["run_id"]
        assert "trusted" not in cell.metadata
        assert session.server.get(f"/runs/{run['run_id']}/outputs")["outputs"] == cell.outputs
    load, slip, look, plot = cells[1::2]
    assert [cell.execution_count for cell in cells[1::2]] == [1, 2, 3, 4]
    assert (load.outputs[0].text, load.outputs[1].data["text/plain"]) == ("loaded\n", "42")
    assert [output.ename for output in slip.outputs] == ["ZeroDivisionError"]
    assert (look.source, look.outputs[0].name) == ("%%bash\necho seen >&2", "stderr")
    assert plot.outputs[0].data["image/gif"] == PIXEL

    file = session.server.root / session.created["notebook_path"]
    wait_for(lambda: file.exists() and nbformat.read(file, 4).cells == notebook.cells)


def test_markup_in_a_name_or_description_stays_text_and_lab_does_not_trust_outputs(server):
    markup = "<img src=x onerror=alert(1)> [a](javascript:alert(1)) <script>alert(1)</script>"
    session = server.session(name=markup)
    session.run(f"from IPython.display import HTML; HTML({markup!r})", description=markup)
    session.close()
    for cell in session.notebook().cells[:2]:
        html = MarkdownIt().render(cell.source)
        assert "&lt;script&gt;" in html
        assert not any(tag in html for tag in ("<img", "<script", "<a"))
    opened = server.http.get(f"{server.url}api/contents/{session.created['notebook_path']}").json()
    assert opened["content"]["cells"][2]["metadata"]["trusted"] is False
