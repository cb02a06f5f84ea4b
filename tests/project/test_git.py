"""Git tells the truth in a session, and our folders stay out of the person's `git status`."""

import pytest

from jupyter_exec_agent.sandbox.backends import CONFINING_BACKENDS

from ..support.server import notices
from ..support.trees import write_tree
from .conftest import FILES, git, make_repository, shell

pytestmark = pytest.mark.integration


def test_status_diff_and_log_agree_with_the_persons(shop):
    root = shop.root
    write_tree(root, {"src/shop/prices.py": "changed\n", "src/new.py": "", "src/a.log": ""})
    write_tree(root, {".idea/.gitignore": "*\n", ".idea/state": "", "tests/staged.py": ""})
    git(root, "add", "tests/staged.py")
    (root / "README.md").unlink()
    index = (root / ".git/index").read_bytes()
    session = shop.session(project=True)
    assert f'read=["{root}/.git"]' in shell(session, "git status")["notices"][-1]["message"]
    session.grant(read=[".git"], write=["src"])

    seen = {
        command: shell(session, f"git {command}")
        for command in ("status --short", "diff", "diff HEAD --stat", "log", "-C src status -s")
    }
    assert "Not compared" in shell(session, "git status")["stdout"]
    for command in ("add src", "rm --cached AGENTS.md", "commit -am Mine"):
        run = shell(session, f"git {command}")
        assert run["status"] == "failed"
        assert "are the person's" in run["notices"][-1]["message"]
    assert (root / ".git/index").read_bytes() == index
    for command, run in seen.items():
        assert (run["stdout"], run["stderr"]) == (git(root, *command.split()), "")
    assert "agent-" not in seen["status --short"]["stdout"]


def test_a_repository_can_be_made_in_the_workspace(shop):
    session = shop.session()
    run = shell(session, "echo > a && git init -q && git add . && git commit -qm A && git ls-files")
    assert (run["stdout"], notices(run)) == ("a\n", [])


@pytest.mark.parametrize("backend", CONFINING_BACKENDS)
def test_a_project_in_a_folder_of_a_worktree(start_server, require, tmp_path, backend):
    require(backend)
    files = {f"apps/shop/{name}": text for name, text in FILES.items()}
    make_repository(tmp_path / "main", {**files, "other/a": "", ".gitignore": "*.tmp\n"})
    git(tmp_path / "main", "worktree", "add", "--quiet", tmp_path / "tree")
    root = tmp_path / "tree/apps/shop"
    write_tree(root, {"README.md": "changed", "src/new.py": "", "src/ignored.tmp": ""})
    session = start_server(root=root, isolation=backend).session(project=True)
    needed = [f"{tmp_path}/tree/.git", f"{tmp_path}/main/.git"]
    assert f'read=["{needed[0]}", "{needed[1]}"]' in session.created["notices"][0]["message"]
    session.grant(read=needed)
    run = shell(session, "git status --short")
    assert (run["stdout"], run["stderr"]) == (" M README.md\n?? src/new.py\n", "")


def test_only_a_folder_that_we_create_gets_a_gitignore(start_server, tmp_path):
    make_repository(tmp_path, {"README.md": "", "agent-notebooks/theirs.txt": ""})
    session = start_server(root=tmp_path, sandbox_dir=".").session()
    session.run("import os\nopen(os.environ['EXEC_OUTPUT_DIR'] + '/a', 'w').close()")
    notebook = session.close()["notebook_path"]
    assert git(tmp_path, "status", "--short") == f"?? {notebook}\n"
    assert not (tmp_path / ".gitignore").exists()
