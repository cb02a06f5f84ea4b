"""The server verifies a session's own notebook file, and its attachments."""

import io
import json
import shutil

import nbformat

from jupyter_exec_agent.audit.verify.verifier import verify

from ...support.commands import export, json_report
from .checking import check


def test_the_file_on_disk_verifies_after_late_output_and_an_updated_display(server, story):
    path = server.root / story.created["notebook_path"]
    cells = nbformat.read(path, 4).cells
    assert cells[10].outputs[0].data["text/plain"] == "'second'"
    assert cells[14].outputs[0].text == "late\n"
    found = server.get(f"{story.path}/verification")
    assert (found["verified"], found["runs"], found["attachments_checked"]) == (True, 10, 2)
    assert json_report(server.home, "verify", path) == found


def test_the_file_verifies_when_an_old_cell_changes_and_while_a_job_runs(server, session):
    def verified():
        return server.get(f"{session.path}/verification")["verified"]

    session.run("handle = display('short', display_id=True)")
    session.run("print('between')")
    assert verified()
    session.run("handle.update('a good deal longer')")
    assert verified()
    assert "'a good deal longer'" in json.dumps(
        nbformat.read(server.root / session.created["notebook_path"], 4).cells[2].outputs
    )
    session.job("import time\ntime.sleep(99)")
    assert verified()


def test_lab_is_told_of_an_edit_to_the_file_and_of_another_sessions_file(server, story, session):
    session.run("print(41)")
    session.close()
    path = server.root / session.created["notebook_path"]
    path.chmod(0o644)
    path.write_text(path.read_text().replace('"41\\n"', '"42\\n"'))
    (problem,) = server.get(f"{session.path}/verification")["problems"]
    assert (problem["kind"], problem["cell"]) == ("edited", 3)
    shutil.copyfile(server.root / story.created["notebook_path"], path)
    assert not server.get(f"{session.path}/verification")["verified"]
    path.unlink()
    rebuilt = server.get(f"{session.path}/verification")
    assert rebuilt["verified"]
    assert "written again" in rebuilt["notes"][0]


def test_an_attachment_that_changed_fails_and_one_that_is_gone_is_counted(server, session):
    (attachment,) = session.run("echo 1 > $EXEC_OUTPUT_DIR/a.txt", language="shell")["attachments"]
    (server.workspace / attachment["path"]).write_text("2\n")
    (problem,) = server.get(f"{session.path}/verification")["problems"]
    assert (problem["kind"], problem["run_id"]) == ("attachment_changed", attachment["run_id"])
    assert verify(io.BytesIO(export(session, format="zip")), ()).problems[1].kind == problem["kind"]
    (server.workspace / attachment["path"]).unlink()
    found = server.get(f"{session.path}/verification")
    assert (found["verified"], found["attachments_missing"]) == (True, 1)


def test_verify_names_an_attachment_that_was_deleted(server, key, session):
    run = session.run("cd $EXEC_OUTPUT_DIR; touch gone.txt here.txt", language="shell")
    gone, here = (attachment["path"] for attachment in run["attachments"])
    (server.workspace / gone).unlink()
    on_disk = server.get(f"{session.path}/verification")["notes"]
    for notes in (on_disk, check(export(session, format="zip"), key).notes):
        assert gone in " ".join(notes)
        assert here not in " ".join(notes)
