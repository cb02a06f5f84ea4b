"""The commands that list, export and print, and how any command reports an error."""

import json
import zipfile

import nbformat
import pytest

from ..support.server import Server


def test_sessions_prints_a_table_or_json(session, owner_cli):
    assert session.id in owner_cli("sessions", "--state", "idle").stdout
    listed = json.loads(owner_cli("sessions", "--json").stdout)["sessions"]
    assert session.id in [entry["session_id"] for entry in listed]


def test_search_finds_runs_by_their_words_and_dates(session, owner_cli):
    run_id = session.run("1", description="Tally the kumquats")["run_id"]
    assert run_id in owner_cli("search", "kumquat", "--after", "2020-01-01").stdout
    assert owner_cli("search", "kumquat", "--before", "2020-01-01").stdout == "No run matches.\n"
    with pytest.raises(SystemExit, match="2"):
        owner_cli("search", "--after", "soon")


def test_export_names_a_new_file_and_does_not_overwrite_it(server, session, owner_cli):
    session.run("print('kept')")
    path = server.home / owner_cli("export", session.id).stdout.strip()
    assert nbformat.read(path, 4).cells[-1].outputs[0].text == "kept\n"
    assert "exists" in owner_cli("export", session.id).stderr


def test_export_takes_the_format_from_the_file_name(server, session, owner_cli):
    session.run("print('kept')")
    owner_cli("export", session.id, "-o", "all.zip")
    assert zipfile.is_zipfile(server.home / "all.zip")


def test_the_briefing_can_be_printed_as_a_skill(owner_cli):
    assert owner_cli("briefing", "--skill").stdout.startswith("---\nname: jupyter-exec-agent\n")


def test_a_refusal_exits_with_2_and_can_be_json(owner_cli):
    done = owner_cli("export", "nothing", "--json")
    assert (done.returncode, json.loads(done.stdout)["code"]) == (2, "not_found")


def test_a_command_says_so_when_no_server_is_running(cli, tmp_path):
    done = cli("sessions", env=Server(tmp_path).env, cwd=tmp_path)
    assert (done.returncode, done.stderr.splitlines()[0]) == (2, "No Jupyter server is running.")
