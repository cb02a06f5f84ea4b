"""What the record holds about a session, as its notebook and audit lines show it."""

import hashlib
import json
import platform
import subprocess
from importlib.metadata import version

import nbformat

from ..support.commands import audit_lines, export
from ..support.server import stored, wait_for


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_a_run_has_its_code_its_author_its_outcome_and_its_attachments_hashes(server, story):
    first, _, shell, failed, *_ = code_cells(story.notebook())
    facts = first.metadata.exec_agent
    assert first.source.startswith("total = 6 * 7")
    assert facts.description == "Multiply *two* numbers"
    assert (facts.actor, facts.status, facts.exit_code) == ("agent", "completed", 0)
    assert len(facts.user) == 32  # the name that Jupyter makes up for a token's holder
    assert facts.created_at <= facts.started_at <= facts.finished_at
    assert facts.usage.peak_memory_bytes > 2**20
    assert facts.usage.cpu_ms >= 0
    assert facts.isolation == story.created["isolation"]["backend"]
    (table,) = shell.metadata.exec_agent.attachments
    assert table.sha256 == hashlib.sha256((server.workspace / table.path).read_bytes()).hexdigest()
    assert failed.metadata.exec_agent.error == {"type": "KeyError", "message": "'missing'"}
    assert failed.metadata.exec_agent.exit_code == 1


def test_a_session_has_its_interpreter_its_packages_and_the_projects_commit(server, story):
    notebook = story.notebook()
    environment = notebook.metadata.exec_agent.environment
    commit = subprocess.check_output(["git", "-C", server.root, "rev-parse", "HEAD"], text=True)
    assert environment.interpreter == f"Python {platform.python_version()}"
    assert environment.git_commit == commit.strip()
    for package in ("ipykernel", "jupyter-server", "markdown-it-py"):
        assert environment.packages[package] == version(package)
    assert f"commit {commit[:12]}" in notebook.cells[0].source


def test_lost_state_and_the_restart_show_where_they_happened(story):
    *earlier, died_about, died, next_about, following = story.notebook().cells
    assert died.metadata.exec_agent.state_lost
    assert "variables lost" in died_about.source
    assert following.metadata.exec_agent.fresh_kernel
    assert next_about.source.startswith("> **Restart.**")
    assert not any("Restart" in cell.source or "lost" in cell.source for cell in earlier)


def test_the_audit_lines_say_the_same_as_the_notebook(story):
    notebook = story.notebook()
    first, *runs, last = map(json.loads, audit_lines(story).splitlines())
    assert (first["type"], last["type"]) == ("session", "seal")
    assert first["environment"] == notebook.metadata.exec_agent.environment
    for line, cell in zip(runs, code_cells(notebook), strict=True):
        assert line.items() >= cell.metadata.exec_agent.items()
        assert line["code"] == cell.source.removeprefix("%%bash\n")


def test_a_variable_that_was_passed_in_is_recorded_by_its_name_alone(server, story):
    assert story.notebook().metadata.exec_agent.env_names == ["API_TOKEN"]
    contents = stored(server.home / "data", server.root)
    assert any(content.startswith(b"SQLite") for content in contents)
    contents += [export(story, format=form) for form in ("ipynb", "py")] + [audit_lines(story)]
    assert not any(b"hunter2" in content for content in contents)


def test_confined_code_can_neither_read_the_key_nor_add_one_to_be_trusted(server, story, session):
    (private,) = (server.home / "data").rglob("signing-key.pem")
    (public,) = (server.home / "data/exec-agent/keys").iterdir()
    assert private.stat().st_mode & 0o077 == 0
    for code in (f"open({str(private)!r}).read()", f"open({f'{public}2.pub'!r}, 'w')"):
        assert session.run(code)["error"]["type"] in ("FileNotFoundError", "PermissionError")


def test_the_file_on_disk_has_the_cells_of_an_export(server, story):
    on_disk = nbformat.read(server.root / story.created["notebook_path"], 4)
    assert on_disk.cells == story.notebook().cells


def test_closing_a_session_writes_a_notebook_that_was_deleted(server, session):
    path = server.root / session.created["notebook_path"]
    session.run("1")
    assert server.get(f"{session.path}/verification")["runs"] == 1
    path.unlink()
    session.close()
    assert len(nbformat.read(path, 4).cells) == 3


def test_the_writer_copies_old_cells_and_does_not_build_them_again(server, session):
    path = server.root / session.created["notebook_path"]
    old = session.run("print('from the log')")
    assert server.get(f"{session.path}/verification")["verified"]
    (log,) = (server.home / "data").rglob(f"{old['run_id']}/stdout")
    log.write_text("changed behind its back\n")
    new = session.run("2")
    wait_for(lambda: new["run_id"] in path.read_text())
    assert nbformat.read(path, 4).cells[2].outputs[0].text == "from the log\n"
    assert server.get(f"{session.path}/verification")["verified"]


def test_tool_calls_are_recorded_and_a_replay_does_not_make_them_again(server, session):
    run = session.run("import agent_tools\nfor _ in range(2): agent_tools.call('list_sessions')")
    cell = session.notebook().cells[2]
    assert [(tool.name, tool.calls) for tool in cell.metadata.exec_agent.tools] == [
        ("list_sessions", 2)
    ]
    calls = [json.loads(line) for line in audit_lines(session).splitlines()][2:-1]
    assert [(call["type"], call["run_id"], call["outcome"]) for call in calls] == [
        ("tool_call", run["run_id"], "ok")
    ] * 2
    (replayed,) = server.post(f"{session.path}/replay", wait_secs=100)["cells"]
    assert (replayed["outcome"], "list_sessions" in replayed["detail"]) == ("skipped", True)
