"""`notebook_edit`, its undo, and the marks that the person reviews."""

import json

import nbformat
import pytest

from ..api.mcp_client import call, text_of
from ..support.refusals import refused
from ..support.server import notices, wait_for
from .notebooks import STYLES, Notebook, code, notebook_text, over_mcp, printed, raised, sample

pytestmark = pytest.mark.integration


def four_edits(notebook):
    return [
        notebook.edit("replace", cell=2, source="price = 2"),
        notebook.edit("insert", after=0, source="# Notes", cell_type="markdown"),
        notebook.edit("delete", cell=4),
        notebook.edit("move", cell=2, after=5),
    ]


def test_mending_a_notebook_takes_five_calls_and_one_approval(server, make):
    broken = code("total = sum(price)", raised("NameError", "name 'price' is not defined"))
    notebook = make(notebook_text("prices = [5, 7]", broken, "total"))
    of_session = {"session_id": "mend", "path": notebook.name}
    _, outline, _ = over_mcp(
        server,
        call("execution_session_create", name="mend"),
        call("notebook_read", path=notebook.name),
        call(
            "execution_request_access",
            session_id="mend",
            reason="To mend it.",
            write=[notebook.name],
            wait_secs=0,
        ),
    )
    (request,) = server.get("/access-requests", session_id="mend")["access_requests"]
    server.decide(request)
    assert "```\ntotal = sum(price)\n```\nerror:\nNameError" in text_of(outline)
    cell_hash = text_of(outline).partition("hash ")[2][:6]
    edit, run = over_mcp(
        server,
        call(
            "notebook_edit",
            **of_session,
            action="replace",
            cell=2,
            hash=cell_hash,
            source="total = sum(prices)",
        ),
        call("notebook_run", **of_session),
    )
    server.call("DELETE", "/sessions/mend")
    assert "+total = sum(prices)" in text_of(edit)
    assert "result:\n12" in text_of(run)
    nbformat.validate(notebook.stored())
    assert [cell.execution_count for cell in notebook.stored().cells] == [1, 2, 3]
    assert notebook.read(session_id=None)["failing"] == []


def test_an_edit_changes_one_cell_and_drops_only_its_outputs(make):
    notebook = make(sample())
    expected = json.loads(sample())
    expected["cells"][1] |= {"source": ["price = 2"], "outputs": [], "execution_count": None}
    edit = notebook.edit(
        "replace", cell="c2", source="price = 2", hash=notebook.read()["cells"][1]["hash"]
    )
    assert notebook.stored() == expected
    assert edit["hash"] == notebook.read()["cells"][1]["hash"]
    (change,) = notebook.server.get(f"/runs/{edit['run_id']}/changes")["changes"]
    assert "\n-price = 1e-5\n" in change["diff"]
    assert "# +price = 2" in notebook.session.notebook().cells[-1].source

    assert notebook.edit("replace", cell=3, source="price * 3")["run_id"] is None
    to_code = notebook.send("edit", action="replace", cell=1, cell_type="code")
    assert "attached" in refused(to_code, 400, "invalid_argument")
    notebook.edit("replace", cell=5, cell_type="code")
    notebook.edit("replace", cell=3, cell_type="markdown", source="")
    nbformat.validate(notebook.stored())
    assert notebook.sources()[2] == ""


@pytest.mark.parametrize("style", STYLES)
def test_read_edited_and_reverted_is_byte_for_byte_the_same(make, style):
    notebook = make(STYLES[style])
    first, *_ = four_edits(notebook)
    assert notebook.sources()[:4] == ["# Notes", "price = 2", "price * 3", "raw\n"]
    assert notebook.undo(first)["file_counts"] == {"reverted": 1}
    assert (notebook.file.read_bytes(), notebook.marks()) == (STYLES[style].encode(), [])

    notebook.edit("replace", cell=2, source="price = 2")
    (mark,) = notebook.marks()
    notebook.server.post("/cell-marks/revert", path=notebook.name, mark_id=mark["mark_id"])
    assert notebook.file.read_bytes() == STYLES[style].encode()


def test_a_stale_hash_is_refused_with_the_cell_as_it_is(make):
    notebook = make(sample())
    stale = {
        "action": "replace",
        "cell": 2,
        "source": "x",
        "hash": notebook.read()["cells"][1]["hash"],
    }
    notebook.save_as_person(lambda cells: cells[1].update(source="price = 9"))
    saved = notebook.file.read_bytes()
    reply = notebook.send("edit", **stale)
    assert (reply.status_code, reply.json()["code"]) == (409, "cell_changed")
    assert reply.json()["details"]["cell"]["source"] == "price = 9"
    arguments = {"session_id": notebook.session.id, "path": notebook.name, **stale}
    assert "price = 9" in text_of(*over_mcp(notebook.server, call("notebook_edit", **arguments)))
    assert notebook.file.read_bytes() == saved


@pytest.mark.parametrize("minor", [4, 5])
def test_an_undo_keeps_what_the_person_has_saved_since(make, minor):
    notebook = make(sample(minor))
    sources = notebook.sources()
    first, *_ = four_edits(notebook)
    notebook.save_as_person(lambda cells: cells[3].update(source="mine"))
    undo = notebook.undo(first)
    assert (undo["file_counts"], notebook.sources()) == ({"reverted": 1}, [*sources[:4], "mine"])
    assert notebook.stored().cells[1].outputs

    notebook.save_as_person(lambda cells: cells[4].update(source="mine again"))
    notebook.undo(undo)
    assert notebook.sources()[:4] == ["# Notes", "price = 2", "price * 3", "mine again"]
    notebook.save_as_person(lambda cells: cells[1].update(source="price = 3"))
    (left,) = notebook.undo(first)["files"]
    assert (left["outcome"], left["partly_reverted"]) == ("conflict", True)
    assert notebook.sources()[1] == "price = 3"


def test_the_person_keeps_and_reverts_cell_by_cell(make, writer):
    notebook = make(sample())
    four_edits(notebook)
    notebook.edit("replace", cell="c2", source="price = 4")
    marks = {mark["action"]: mark for mark in notebook.marks()}
    assert marks.keys() == {"replace", "insert", "delete", "move"}
    assert (marks["replace"]["before"], marks["replace"]["after"]) == (
        "price = 1e-5\nprint('é')",
        "price = 4",
    )

    server, path = notebook.server, notebook.name
    server.post("/cell-marks/keep", path=path, mark_ids=[marks["insert"]["mark_id"]])
    server.post("/cell-marks/revert", path=path, mark_id=marks["delete"]["mark_id"])
    assert notebook.sources()[:4] == ["# Notes", "price = 4", "price * 3", "price * 3"]
    assert "human_activity" in notices(writer.run("1"))

    notebook.save_as_person(lambda cells: cells[1].update(source="price = 5"))
    assert [(m["action"], m["can_revert"]) for m in notebook.marks()] == [
        ("replace", False),
        ("move", True),
    ]
    body = {"path": path, "mark_id": marks["replace"]["mark_id"]}
    refused(server.http.post("/cell-marks/revert", json=body), 409, "cell_changed")
    token = server.post("/tokens", name="editor", all_sessions=True)["token"]
    as_agent = {"Authorization": f"token {token}"}
    body = {"path": path, "mark_ids": [1]}
    refused(server.http.post("/cell-marks/keep", json=body, headers=as_agent), 403, "forbidden")


def test_a_mark_goes_back_to_the_persons_own_last_text(make):
    notebook = make(notebook_text("first"))
    notebook.edit("replace", cell=1, source="agent")
    notebook.save_as_person(lambda cells: cells[0].update(source="agent # mine"))
    notebook.edit("replace", cell=1, source="again")
    (mark,) = notebook.marks()
    assert (mark["before"], mark["after"]) == ("agent # mine", "again")
    notebook.server.post("/cell-marks/revert", path=notebook.name, mark_id=mark["mark_id"])
    assert notebook.sources() == ["agent # mine"]


def test_editing_takes_a_grant_and_making_one_takes_its_folder(session, make):
    notebook = make(notebook_text("1"), session=session)
    new = Notebook(session, notebook.name.replace("sales é", "more/new"))
    new.file.parent.rmdir()
    hint = refused(notebook.send("edit", action="delete", cell=1), 403, "outside_sandbox")
    assert "sales é.ipynb" in hint.partition("write=")[2]
    granted = session.grant(write=[notebook.name])
    edit = notebook.edit("insert", source="2")
    refused(new.send("edit", action="insert", source="1"), 403, "outside_sandbox")
    session.server.revoke(granted)
    assert notebook.undo(edit)["file_counts"] == {"conflict": 1}

    session.grant(write=[str(notebook.file.parent)])
    made = new.edit("insert", source="1")
    assert made["is_new_notebook"]
    nbformat.validate(new.stored())
    assert new.stored().metadata.kernelspec.name == "python3"
    new.undo(made)
    assert not new.file.parent.exists()


def test_a_record_and_its_export_cannot_be_edited(server, writer, make):
    record = Notebook(writer, writer.created["notebook_path"])
    wait_for(record.file.exists)
    for notebook in (record, make(record.file.read_bytes())):
        assert notebook.read()["cells"]
        reply = notebook.send("edit", action="insert", source="1")
        assert "signed record" in refused(reply, 403, "outside_sandbox")


@pytest.mark.parametrize(
    "arguments",
    [
        {"action": "replace", "cell": 1},
        {"action": "replace", "source": "x"},
        {"action": "insert", "cell": 1, "source": "x"},
        {"action": "delete", "cell": 1, "source": "x"},
    ],
)
def test_arguments_that_do_not_suit_the_action_are_refused(make, arguments):
    notebook = make(notebook_text(code("1", printed("1"))))
    refused(notebook.send("edit", **arguments), 400, "invalid_argument")


def test_a_cell_that_only_a_lenient_parser_reads_is_edited_and_reverted(make):
    text = notebook_text(code("0", limit=float("nan")), "2")
    notebook = make(text)
    edit = notebook.edit("replace", cell=1, source="1")
    notebook.file.write_text(notebook.file.read_text().replace('"2"', '"3"'))
    notebook.undo(edit)
    assert notebook.file.read_text() == text.replace('"2"', '"3"')
