"""Rules from above the project. tests/project compares those inside it with git's."""

import pytest

from jupyter_exec_agent.workspace.gitignore import IgnoreRules

from ..support.trees import write_tree


@pytest.mark.parametrize(
    ("above", "ignored"),
    [("*.tmp", ["a.log", "a.tmp"]), ("*", ["a.log"]), ("/apps/", ["a.log"]), ("/a.py", ["a.log"])],
)
def test_a_repository_above_counts_unless_it_ignores_the_whole_project(tmp_path, above, ignored):
    write_tree(tmp_path, {".git/HEAD": "", ".gitignore": above, "apps/shop/.gitignore": "*.log"})
    rules = IgnoreRules(tmp_path / "apps/shop")
    names = ["a.log", "a.py", "a.tmp"]
    assert [name for name in names if rules.ignores(name, is_folder=False)] == ignored
