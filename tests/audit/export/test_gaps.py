"""Output that the record has lost is never shown, or signed, as empty."""

import contextlib
import io
import json

import pytest

from jupyter_exec_agent.audit.verify.verifier import verify

from ...support.commands import audit_lines, export, json_report, save_export
from ...support.server import notices, wait_for
from .checking import check

EVERYTHING = """\
import os, pathlib, sys
print("first line\\nsecond line")
print("a warning", file=sys.stderr)
display({"text/html": "<b>bold</b>" * 300, "text/plain": "bold"}, raw=True)
pathlib.Path(os.environ["EXEC_TASK_SUMMARY"]).write_text("# Findings")
pathlib.Path(os.environ["EXEC_SESSION_SUMMARY"]).write_text("# So far");"""
FILES = ["stdout", "stderr", "display-1.json", "task-summary.json", "session-summary.md"]
DAMAGES = {
    "removed": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-2]),
    "changed": lambda path: path.write_bytes(
        path.read_bytes().replace(b"a", b"o").replace(b"i", b"e")
    ),
}


def run_folder(server, run):
    (folder,) = (server.home / "data").glob(f"exec-agent/*/sessions/*/{run['run_id']}")
    return folder


def all_exports(session):
    made = [export(session, format=form) for form in ("ipynb", "html", "py", "zip")]
    return [*made, export(session, view="clean"), audit_lines(session)]


@pytest.fixture(scope="module")
def recorded(server):
    session = server.session()
    run = session.run(EVERYTHING)
    session.run("print('untouched')")
    session.close()
    return session, run


@contextlib.contextmanager
def damaged(server, run, name, damage="removed"):
    path = run_folder(server, run) / name
    whole = path.read_bytes()
    DAMAGES[damage](path)
    try:
        yield
    finally:
        path.write_bytes(whole)


def test_a_whole_record_has_no_gaps(server, recorded):
    assert all(check(server, content).verified for content in all_exports(recorded[0]))


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", FILES)
def test_every_export_states_the_gap_and_fails_verify(server, recorded, name, damage):
    session, run = recorded
    with damaged(server, run, name, damage):
        exports = all_exports(session) if damage == "removed" else [export(session)]
    for content in exports:
        problems = check(server, content).problems
        assert [(p.kind, p.run_id) for p in problems] == [("incomplete", run["run_id"])]
    cells = json.loads(exports[0])["cells"]
    (gap,) = cells[2]["metadata"]["exec_agent"]["gaps"]
    assert gap["problem"] == ("missing" if damage == "removed" else "damaged")
    assert problems[0].message in json.dumps(cells[2]["outputs"])
    assert cells[4]["outputs"][0]["text"] == "untouched\n"


@pytest.mark.parametrize("damage", DAMAGES)
def test_the_routes_that_read_a_log_tell_of_its_loss(server, recorded, damage):
    run = recorded[1]
    path = f"/runs/{run['run_id']}"
    with damaged(server, run, "stdout", damage):
        for arguments in ({}, {"pattern": "second"}):
            refusal = server.http.get(f"{path}/log", params=arguments).json()
            assert refusal.get("code") == "storage_unavailable"
        assert server.get(f"{path}/log", stream="stderr")["text"] == "a warning\n"
        assert "output_lost" in notices(server.get(path))
        assert refusal["message"] in server.get(path)["stdout"]
        assert refusal["message"] in json.dumps(server.get(f"{path}/outputs")["outputs"])


def test_a_lost_summary_is_shown_as_lost(server, recorded):
    session, run = recorded
    with damaged(server, run, "session-summary.md"), damaged(server, run, "task-summary.md"):
        assert "missing" in server.get(f"{session.path}/summary")["sections"][0]["html"]
        assert "missing" in server.get(f"/runs/{run['run_id']}/outputs")["summary_html"]


def test_a_replay_does_not_compare_with_output_that_is_lost(server, recorded, tmp_path):
    session, run = recorded
    with damaged(server, run, "stdout"):
        found = json_report(server.home, "replay", save_export(session, tmp_path))
    assert [cell["outcome"] for cell in found["cells"]] == ["skipped", "same"]


def test_the_notebook_on_disk_gets_the_mark_and_its_last_whole_version_is_kept(server):
    session = server.session()
    run = session.run("handle = display('first', display_id=True)\nprint('the only copy')")
    verification = f"{session.path}/verification"
    assert server.get(verification)["verified"]
    (run_folder(server, run) / "stdout").unlink()
    still_whole = server.get(verification)
    assert still_whole["verified"]
    assert run["run_id"] in still_whole["notes"][0]

    session.run("handle.update('second')")  # the first run's cell is written again
    assert [problem["kind"] for problem in server.get(verification)["problems"]] == ["incomplete"]
    notebook = server.root / session.created["notebook_path"]
    (kept,) = notebook.parent.glob(f"{notebook.stem}.*.ipynb")
    assert json.loads(kept.read_text())["cells"][2]["outputs"][1]["text"] == "the only copy\n"
    session.close()
    server.call("DELETE", f"{session.path}/record")
    assert not kept.exists()


def test_a_store_without_checksums_still_shows_what_it_has_lost(sample_record):
    emptied, removed = sample_record.store.folder.rglob("stdout")
    emptied.write_bytes(b"")
    removed.unlink()
    problems = verify(io.BytesIO(sample_record.export()), {sample_record.key}).problems
    assert {problem.run_id for problem in problems} == {emptied.parent.name, removed.parent.name}


def test_the_lost_log_of_a_job_that_still_runs_is_a_gap(server, session):
    job = session.job("print('begun')\nimport time\ntime.sleep(999)")
    wait_for(lambda: "begun\\n" in export(session).decode().rpartition('"outputs"')[2])
    (run_folder(server, job) / "stdout").write_bytes(b"")
    wait_for(lambda: not check(server, export(session)).verified, 10)


def test_output_that_keeps_changing_is_no_gap(server, session):
    session.run(
        "import os, sys, threading, time\n"
        "from IPython.display import HTML\n"
        "handle, done = display('', display_id=True), threading.Event()\n"
        "def animate():\n"
        "    while not done.wait(0.01):\n"
        "        print(os.urandom(os.urandom(1)[0]).hex(), end='\\r', flush=True)\n"
        "        handle.update(HTML(os.urandom(2000).hex()))\n"
        "threading.Thread(target=animate).start()"
    )
    versions = set()
    for _ in range(2000):
        content = export(session)
        assert check(server, content).problems == []
        versions.add(json.dumps(json.loads(content)["cells"]))
        if len(versions) > 12:
            break
    session.run("done.set()")
    assert len(versions) > 1
