"""The record of a restored session, and of a fork, stands on its own."""

import json
import subprocess
import sys
import zipfile

import pytest

from ..support.commands import audit_lines, export, json_report, run_command, save_export
from ..support.runs import notebook_file
from ..support.server import wait_for
from .conftest import play_branches


@pytest.fixture(scope="module")
def branches(server):
    return play_branches(server)


def recorded_runs(notebook):
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    return [cell["metadata"]["exec_agent"] for cell in cells]


def test_the_notebook_shows_what_was_undone_and_signs_that(branches, tmp_path):
    trunk, _ = branches
    notebook = json.loads(export(trunk))
    load, mistake, undo, _, crash, recovery, _ = runs = recorded_runs(notebook)
    assert notebook["metadata"]["exec_agent"]["format"] == 2
    assert {run["run_id"]: run["undone_by"] for run in runs if "undone_by" in run} == {
        mistake["run_id"]: undo["run_id"],
        crash["run_id"]: recovery["run_id"],
    }
    assert (undo["restore"]["after_run_id"], undo["restore"]["is_done"]) == (load["run_id"], True)
    assert "Undone" in notebook["cells"][3]["source"]
    wait_for(lambda: json.loads(notebook_file(trunk).read_bytes())["cells"] == notebook["cells"])
    assert trunk.server.get(f"{trunk.path}/verification")["verified"]

    del mistake["undone_by"]
    (tmp_path / "edited.ipynb").write_text(json.dumps(notebook))
    found = json_report(trunk.server.home, "verify", tmp_path / "edited.ipynb")
    assert [(problem["kind"], problem["cell"]) for problem in found["problems"]] == [("edited", 5)]


def test_a_restored_session_replays_from_its_code(branches, tmp_path):
    found = json_report(tmp_path, "replay", save_export(branches[0], tmp_path))
    assert (found["same"], found["skipped"], found["total"]) == (6, 1, 7), found["cells"]


def test_a_fork_carries_its_ancestors_even_once_their_session_is_deleted(server, tmp_path):
    trunk, branch = play_branches(server)
    kept = [run["run_id"] for run in recorded_runs(trunk.notebook()) if "undone_by" not in run]
    server.call("DELETE", f"{trunk.path}/record")

    runs = recorded_runs(branch.notebook())
    assert [run["run_id"] for run in runs if run.get("inherited_from") == trunk.id] == kept
    assert runs[len(kept)]["restore"]["fork_of"] == trunk.id
    assert json.loads(audit_lines(branch).splitlines()[0])["fork_of"] == trunk.id
    archive = save_export(branch, tmp_path, format="zip")
    assert json_report(server.home, "verify", archive)["runs"] == len(runs)
    with zipfile.ZipFile(archive) as members:
        assert members.read(f"logs/{kept[0]}.stdout.txt") == b"loaded\n"
    found = json_report(tmp_path, "replay", save_export(branch, tmp_path))
    assert found["same"] == found["total"] == len(runs), found["cells"]


def test_the_clean_view_and_the_script_leave_out_what_was_undone(branches, tmp_path):
    _, branch = branches
    for session, last_line in zip(branches, ("[1, 2, 3, 4]", "[1, 2, 3, 4, 5]"), strict=True):
        assert b"prices.clear" not in export(session, view="clean")
        script = save_export(session, tmp_path, format="py")
        ran = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
        assert ran.stdout.splitlines()[-1] == last_line
    assert b"# prices.clear()" in export(branches[0], format="py")
    assert b"Fork of" in export(branch, format="html")


def test_the_command_line_saves_restores_and_forks(server, session):
    def command(*arguments):
        process = run_command(server.home, "checkpoint", *arguments)
        assert process.returncode == 0, process.stderr
        return process.stdout

    session.value("a = 1; rows = (n for n in 'ab')")
    assert "Missing: rows" in command("save", session.id, "start")
    session.value("a = 2")
    assert "--before-run" in command("restore", session.id, "--checkpoint", "start")
    assert session.value("a") == 1
    fork = json.loads(command("fork", session.id, "--json"))
    assert (fork["fork_of"], fork["restore"]["restored"]) == (session.id, ["a"])
    server.call("DELETE", f"/sessions/{fork['session_id']}")
    assert "start" in command("list", session.id)
    command("delete", session.id, "start")
    assert "start" not in command("list", session.id)
