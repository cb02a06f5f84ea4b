"""Real code's changes are listed and undone, on each back end."""

import os
import random

import pytest

from jupyter_exec_agent.client import Client
from jupyter_exec_agent.sandbox.backends import CONFINING_BACKENDS

from ..api.mcp_client import call, call_tools, text_of
from ..support.account import account
from ..support.commands import audit_lines, json_report, run_command, save_export
from ..support.server import stored, wait_for
from ..support.trees import describe_tree, listed, outcomes, write_tree
from .conftest import make_repository, shell

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def agent(shop):
    session = shop.session(project=True, name="agent")
    session.grant(write=["src"])
    return session


def test_removing_a_granted_folder_is_undone_byte_for_byte(shop, tmp_path):
    folder, numbers = tmp_path / "data", random.Random(0)
    files = {f"part {n % 7}/é{n}.bin": numbers.randbytes(n * 37) for n in range(300)}
    make_repository(folder / "nested", {"a.py": "print()\r\n"})
    write_tree(folder, {**files, "large": numbers.randbytes(9 * 2**20), ".hidden": "", "run": ""})
    (folder / "run").chmod(0o751)
    (folder / "empty").mkdir(mode=0o700)
    (folder / "link").symlink_to("../outside")
    before = describe_tree(folder)
    session = shop.session()
    session.grant(write=[str(folder)])

    run = shell(session, f"rm -rf {folder}")
    assert os.listdir(folder) == []
    assert run["change_count"] == sum(entry[1:] != (None, None) for entry in before.values())
    undo = session.restore(before_run=run["run_id"], files=True)
    assert undo["file_counts"] == {"reverted": run["change_count"]}
    assert describe_tree(folder) == before
    session.restore(before_run=undo["run_id"], files=True)
    assert os.listdir(folder) == []


def test_one_call_undoes_variables_and_files_whoever_wrote_them(shop, agent):
    agent.saved_after(agent.run("import subprocess\nrate = 1"))
    before = describe_tree(shop.root / "src")
    code = (
        "rate = 2\nopen('src/by_python', 'w').close()\n!echo > src/by_shell\n"
        "subprocess.run(['sed', '-i', 's/total/sum_up/', 'src/shop/prices.py'])\n"
        "import os; open(os.environ['EXEC_OUTPUT_DIR'] + '/attached', 'w').close()"
    )
    [reply] = call_tools(shop, [call("execution_run", session_id=agent.id, code=code)])
    assert text_of(reply).endswith(
        "changes:\nadded src/by_python (project)\nadded src/by_shell (project)\n"
        "modified src/shop/prices.py (project)"
    )
    undo = agent.restore(before_run=text_of(reply).split()[0], files=True)
    assert (set(outcomes(undo).values()), agent.value("rate")) == ({"reverted"}, 1)
    assert describe_tree(shop.root / "src") == before
    assert shop.get(f"{agent.path}/changes")["changes"] == []
    assert len(agent.restore(before_run=undo["run_id"], files=True)["files"]) == 3
    assert agent.value("[rate, os.path.exists('src/by_shell')]") == [2, True]


def test_what_a_person_saves_in_lab_during_a_job_survives_its_undo(shop, agent):
    code = "touch src/started; until [ -e src/theirs.py ] && [ -e src/go ]; do sleep 0.02; done"
    job = agent.job(code, language="shell")
    wait_for((shop.root / "src/started").exists)
    model = {"type": "file", "format": "text", "content": "mine"}
    shop.call("PUT", f"{shop.url}api/contents/src/theirs.py", **model)
    shop.call("PUT", f"{shop.url}api/contents/src/go", **model)
    ended = shop.get(f"/runs/{job['run_id']}", wait_secs=60)
    assert {change["path"]: change["also_by"] for change in ended["changes"]} == {
        "src/started": None,
        "src/theirs.py": "human",
        "src/go": "human",
    }
    agent.restore(before_run=job["run_id"], files=True, variables=False)
    assert (shop.root / "src/theirs.py").read_text() == "mine"
    assert not (shop.root / "src/started").exists()


def test_earlier_contents_stay_out_of_the_notebook_and_the_audit_lines(shop, agent):
    write_tree(shop.root, {"src/settings.py": "PASSWORD = 'kept-in-state-only'\nDEBUG = 1\n"})
    arguments = {"root": "project", "session_id": agent.id, "path": "src/settings.py"}
    shop.post("/tools/edit_file", **arguments, old="DEBUG = 1", new="DEBUG = 0")
    assert listed(shell(agent, "rm src/settings.py")["changes"]) == {"src/settings.py": "deleted"}
    assert any(b"kept-in-state-only" in content for content in stored(shop.home / "data"))
    assert "kept-in-state-only" not in str(agent.notebook()) + audit_lines(agent).decode()
    assert shop.get(f"{agent.path}/verification")["verified"]


def test_a_person_reviews_and_reverts_a_closed_session_from_a_terminal(shop):
    with Client(shop.url, shop.token) as client, client.create_session("closed") as session:
        session.write_file("notes.txt", "one\n")
        session.edit_file("notes.txt", "one", "two \x1b[31m")
    shown = run_command(shop.home, "changes", "closed")
    assert shown.stdout == "added notes.txt (workspace)\n@@ -0,0 +1,1 @@\n+two \ufffd[31m\n\n"
    path = "project/agent-workspace/notes.txt"
    assert run_command(shop.home, "changes", "closed", path).stdout == shown.stdout
    assert run_command(shop.home, "changes", "closed", "mistyped").returncode == 2
    reverted = run_command(shop.home, "changes", "closed", path, "--revert")
    assert (reverted.returncode, (shop.workspace / "notes.txt").exists()) == (0, False)
    assert shop.get(f"/sessions/{session.id}/verification")["verified"]


def test_a_replay_and_the_clean_view_repeat_an_edit_to_a_file_that_code_wrote(server, tmp_path):
    session = server.session()
    session.value("open('rate.txt', 'w').write('rate: 1')")
    server.post("/tools/edit_file", session_id=session.id, path="rate.txt", old="1", new="2'\\")
    assert session.value("open('rate.txt').read()") == "rate: 2'\\"
    session.close()
    for view, count in (("audit", 3), ("clean", 2)):
        replay = json_report(server.home, "replay", save_export(session, tmp_path, view=view))
        assert replay["same"] == replay["total"] == count, replay["cells"]


@pytest.mark.parametrize("backend", CONFINING_BACKENDS)
def test_an_ordinary_users_server_undoes_what_took_its_own_rights_away(require, backend):
    require(backend)
    with account(backend, as_ordinary_user=True) as user, user.server() as server:
        for name in ("locked/a", "b"):
            user.write(f"project/src/{name}", "old")
        before = describe_tree(server.root / "src")
        session = server.session(project=True, kernel_name="python3")
        session.grant(write=["src"])
        code = "cd src; mkdir new; touch new/c; echo > locked/a; chmod 555 locked new; chmod 0 b"
        undo = session.restore(before_run=shell(session, code)["run_id"], files=True)
        assert undo["file_counts"] == {"reverted": 3}
        assert describe_tree(server.root / "src") == before


def test_an_environment_that_code_has_made_is_never_taken_for_the_projects(shop):
    (shop.root / "planted").mkdir()
    session = shop.session(project=True)
    session.grant(write=["planted"])
    assert shell(session, "python -m venv --without-pip planted")["status"] == "completed"
    session.close()
    shop.call("DELETE", f"{session.path}/record")
    assert "no environment of its own" in shop.session(project=True).created["interpreter"]


@pytest.mark.parametrize(
    "settings",
    [
        {"isolation": "none"},
        {"isolation": "landlock", "sandbox_dir": "."},
        {"isolation": "bubblewrap", "sandbox_dir": "."},
    ],
    ids=lambda settings: settings["isolation"],
)
def test_where_code_can_write_the_projects_top_that_is_undone_too(start_server, require, settings):
    if settings["isolation"] != "none":
        require(settings["isolation"])
    server = start_server(**settings)
    write_tree(server.root, {".env": "KEY=1"})
    session = server.session(project=True)
    write_tree(server.root, {"notes.txt": "precious"})
    shell(session, "true")  # no pause follows, so the variables may not have been saved
    run = shell(session, "mv notes.txt moved.txt; touch .envrc; echo > .env")
    expected = {"moved.txt": "added", "notes.txt": "deleted", ".envrc": "added"}
    if settings["isolation"] != "bubblewrap":
        expected[".env"] = "modified"
    assert listed(run["changes"]) == expected
    undo = session.restore(before_run=run["run_id"], files=True)
    assert outcomes(undo) == dict.fromkeys(expected, "reverted")
    assert (server.root / ".env").read_text() == "KEY=1"


def test_a_file_that_the_person_replaces_at_the_top_is_opened_again_by_one_call(shop):
    session = shop.session(project=True)
    session.grant(write=["."], read=[".git"])
    assert "edit_file" in shell(session, "sed -i s/a/b/ README.md")["notices"][-1]["message"]
    (shop.root / "new").write_text("# Theirs\n")
    (shop.root / "new").replace(shop.root / "README.md")
    run = shell(session, "git diff README.md; python -c \"open('README.md', 'a')\" 2>&1")
    assert "README.md was replaced" in run["notices"][0]["message"]
    assert ("not compared" in run["stderr"]) == (shop.backend == "landlock")
    assert session.ask(write=["README.md"], wait_secs=60)["status"] == "approved"
    assert "+# Theirs" in shell(session, "touch README.md && git diff README.md")["stdout"]

    reader = shop.session(project=True)
    (shop.root / "later.txt").write_text("new")
    assert reader.ask(read=["later.txt"], wait_secs=60)["status"] == "approved"
    assert shell(reader, "cat later.txt")["stdout"] == "new"
