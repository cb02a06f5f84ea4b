"""What earlier releases wrote can still be read. The samples are never made again."""

import base64
import contextlib
import hashlib
import json
import sqlite3
import sys
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from jupyter_exec_agent.audit.verify.verifier import verify

from ..support.commands import audit_lines, json_report
from ..support.replies import notice
from ..support.server import Session
from .sample_record import SAMPLES, restore_sample

FORMATS = sorted(path for path in SAMPLES.iterdir() if path.is_dir())
DOCS = Path(__file__).parents[2] / "docs/formats.md"
every_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


def parse_lines(content):
    return [json.loads(line) for line in content.splitlines()]


def verify_file(path, key):
    with path.open("rb") as file:
        return verify(file, {key.read_text().strip()})


@pytest.mark.integration
@every_format
def test_an_old_export_verifies_and_replays(folder, tmp_path):
    for path in [*folder.glob("*.ipynb"), *folder.glob("*.jsonl")]:
        assert verify_file(path, folder / "key.pub").verified
    found = json_report(tmp_path, "replay", folder / "story.ipynb")
    assert (found["same"], found["skipped"], found["total"]) == (8, 2, 10), found["cells"]


def test_a_notebook_that_jupyterlab_opened_and_saved_verifies():
    found = verify_file(SAMPLES / "saved-by-lab.ipynb", SAMPLES / "saved-by-lab.pub")
    assert (found.verified, found.runs) == (True, 7)


def test_the_preview_that_lab_adds_to_a_chart_is_pointed_out_and_no_other_image_passes(tmp_path):
    def with_image(cell):
        notebook = json.loads((SAMPLES / "saved-by-lab.ipynb").read_bytes())
        notebook["cells"][cell - 1]["outputs"][0]["data"]["image/png"] = "AAAA"
        (tmp_path / "a.ipynb").write_text(json.dumps(notebook))
        return verify_file(tmp_path / "a.ipynb", SAMPLES / "saved-by-lab.pub")

    chart = with_image(15)
    assert chart.verified
    assert chart.notes[0] == "Cell 15 has a preview of a chart, which is not signed."
    assert [problem.cell for problem in with_image(13).problems] == [13]


@every_format
def test_an_old_store_opens_and_gives_the_record_that_it_gave_then(folder, start_server, tmp_path):
    restore_sample(folder, tmp_path)
    server = start_server(state_dir=str(tmp_path))
    for path in folder.glob("*.jsonl"):
        session = Session(server, server.get(f"/sessions/{path.stem}"))
        old = parse_lines(path.read_bytes())[:-1]
        for then, now in zip(old, parse_lines(audit_lines(session))[:-1], strict=True):
            del then["hash"]
            then.pop("format", None)
            assert now.items() >= then.items()
    story = Session(server, server.get("/sessions/story"))
    cells = json.loads((folder / "story.ipynb").read_bytes())["cells"]
    assert [c.get("outputs") for c in story.notebook().cells] == [c.get("outputs") for c in cells]
    assert server.session().run("1 + 1")["result"] == 2


@pytest.mark.integration
def test_an_old_export_of_a_fork_replays_from_its_code(tmp_path):
    found = json_report(tmp_path, "replay", SAMPLES / "2/branch.ipynb")
    assert found["same"] == found["total"] == 7, found["cells"]


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="a checkpoint suits one Python")
def test_an_old_checkpoint_can_be_forked(start_server, tmp_path):
    restore_sample(SAMPLES / "2", tmp_path)
    fork = start_server(state_dir=str(tmp_path)).session(fork_of="saved", checkpoint="all")
    code = "scale = 5\n[box.items is shared, shared[0] is Colour.RED, box.weight, up(), double(4)]"
    assert fork.value(code) == [True, True, 5, 2, 8]
    assert fork.value("[len(large), sum(large), random.randrange(100)]") == [300_000, 1, 17]


def test_old_grants_requests_and_tokens_are_still_there(start_server, tmp_path):
    restore_sample(SAMPLES / "2", tmp_path)
    server = start_server(state_dir=str(tmp_path))
    assert server.session().created["grants"] == ["host *.example.org"]
    requests = server.get("/access-requests", session_id="access")["access_requests"]
    assert [request["status"] for request in requests] == ["denied", "approved", "approved"]
    assert [token["name"] for token in server.get("/tokens")["tokens"]] == ["sample"]
    run = Session(server, server.get("/sessions/access")).run("1")
    assert "Not that one." in notice(run, "access_decided")


def test_old_changes_can_be_reviewed_and_reverted_in_a_project_that_has_moved(
    start_server, tmp_path
):
    restore_sample(SAMPLES / "2", tmp_path)
    server = start_server(state_dir=str(tmp_path))
    [change] = server.get("/sessions/edits/changes")["changes"]
    assert (change["path"], change["lines_added"]) == ("rate.txt", 1)
    (server.root / "notes.txt").touch()
    emptied = server.get("/sessions/edits/runs")["runs"][-1]["run_id"]
    server.post("/sessions/edits/restore", only_run=emptied, files=True, by_person=True)
    assert (server.root / "notes.txt").read_text() == "The person's.\n"


def test_an_old_edit_of_a_cell_still_has_its_mark_and_can_be_reverted(start_server, tmp_path):
    restore_sample(SAMPLES / "2", tmp_path)
    server = start_server(state_dir=str(tmp_path))
    notebook = server.root / "sales.ipynb"
    notebook.write_text((SAMPLES / "2/sales.json").read_text().replace("other", "newer"))
    [mark] = server.get("/cell-marks", path=notebook.name)["marks"]
    server.post("/cell-marks/revert", path=notebook.name, mark_id=mark["mark_id"])
    cells = json.loads(notebook.read_text())["cells"]
    assert [(cell["source"], cell["outputs"]) for cell in cells] == [
        (["'theirs'"], []),
        (["'newer'"], []),
    ]


def test_the_documented_recipe_checks_the_audit_lines_without_this_package():
    def canonical(value):
        return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()

    *entries, last = parse_lines((FORMATS[0] / "story.jsonl").read_bytes())
    chain, seal = "0" * 64, last["seal"]
    for entry in entries:
        stated = entry.pop("hash")
        digest = hashlib.sha256(canonical(entry)).hexdigest()
        chain = hashlib.sha256((chain + digest).encode()).hexdigest()
        assert chain == stated
    assert seal["head"] == chain
    key = Ed25519PublicKey.from_public_bytes(base64.b64decode(seal["key"].partition(":")[2]))
    key.verify(base64.b64decode(seal.pop("signature")), canonical(seal))


def test_each_field_and_table_of_today_is_documented(server, story):
    notebook = story.notebook()
    ours = notebook.metadata.exec_agent
    names = [*ours, *ours.environment, *ours.seal, *notebook.cells[2].metadata.exec_agent]
    for name in ("branch.jsonl", "access.jsonl", "edits.jsonl", "cells.jsonl"):
        for line in parse_lines((FORMATS[-1] / name).read_bytes()):
            names += [*line, *line.get("restore", ()), *line.get("items", [()])[0]]
            names += [*line.get("edit", ()), *line.get("cell", ()), *line.get("changes", [()])[0]]
    (path,) = (server.home / "data").rglob("record.db")
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as store:
        tables = store.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    names += [name for (name,) in tables if not name.startswith("sqlite_")]
    assert [name for name in names if f"`{name}`" not in DOCS.read_text("utf-8")] == []
