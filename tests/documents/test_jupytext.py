"""Notebooks that are scripts or Markdown, on a server that has Jupytext."""

from pathlib import Path

import pytest

from ..support.refusals import refused
from ..support.server import Server, notices
from .notebooks import Notebook, code, notebook_text, printed

pytestmark = pytest.mark.integration

EXTENSIONS = Path(__file__).parents[2] / ".test-environments/notebook-extensions"
SCRIPT = """\
# ---
# jupyter:
#   jupytext:
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#       jupytext_version: 1.14.0
# ---

# %% [markdown]
# # Sales

# %% tags=["parameters"]
price = 1

# %%
price * 3
"""
MARKDOWN = "# Sales\n\n```python\nprice = 1\n```\n\n```python\nprice * 3\n```\n"


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    if not EXTENSIONS.exists():
        pytest.skip("Jupytext is missing: scripts/test installs it")
    config = {"ServerApp": {"jpserver_extensions": {"jupyterlab_jupytext": True}}}
    home = tmp_path_factory.mktemp("jupytext")
    server = Server(home, config=config, env={"PYTHONPATH": str(EXTENSIONS)}).start()
    (server.root / "work").mkdir()
    session = server.session()
    session.grant(write=["work"])
    yield session
    server.stop()


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.py", SCRIPT), ("b.py", SCRIPT.replace("\n", "\r\n")), ("c.md", MARKDOWN)],
    ids=["script", "windows", "markdown"],
)
def test_a_text_notebook_is_read_edited_run_and_reverted(agent, name, text):
    notebook = Notebook(agent, f"work/{name}", text)
    cells = notebook.read(["1-3"])["cells"]
    assert [cell["source"] for cell in cells] == ["# Sales", "price = 1", "price * 3"]
    edit = notebook.edit(
        "replace", cell=cells[1]["cell_id"], hash=cells[1]["hash"], source="price = 2"
    )
    assert notebook.file.read_bytes().decode() == text.replace("price = 1", "price = 2")
    assert notebook.read()["cells"][1]["hash"] == edit["hash"]
    notebook.edit("insert", source="price + 1")
    reply = notebook.run()
    assert [run["result"] for run in reply["runs"]] == [None, 6, 3]
    assert notices(reply) == ["outputs_not_written"]
    notebook.undo(edit)
    assert notebook.file.read_bytes().decode() == text


def test_a_source_that_would_split_its_cell_is_refused(agent):
    notebook = Notebook(agent, "work/split.py", SCRIPT)
    reply = notebook.send("edit", action="replace", cell=2, source="a\n\n# %%\nb")
    refused(reply, 400, "invalid_argument")
    assert notebook.file.read_text() == SCRIPT


def make_pair(agent, name):
    cells = ["price = 1", code("print(price)", printed("1\n"))]
    notebook = Notebook(
        agent, name, notebook_text(*cells, jupytext={"formats": "ipynb,py:percent"})
    )
    notebook.save_as_person(lambda cells: None)
    return notebook, notebook.file.with_suffix(".py")


def test_both_files_of_a_pair_change_and_come_back(agent):
    notebook, script = make_pair(agent, "work/pair.ipynb")
    saved = [notebook.file.read_bytes(), script.read_bytes()]
    edit = notebook.edit("replace", cell="c1", source="price = 2")
    assert script.read_bytes() == saved[1].replace(b"price = 1", b"price = 2")
    assert notebook.file.read_bytes() == saved[0].replace(b"price = 1", b"price = 2")
    notebook.run()
    assert script.read_bytes() == saved[1].replace(b"price = 1", b"price = 2")
    as_script = Notebook(agent, "work/pair.py")
    assert as_script.read([2])["cells"][0]["outputs"][0]["text"] == "2\n"
    assert notebook.undo(edit)["file_counts"] == {"reverted": 2}
    assert [notebook.file.read_bytes(), script.read_bytes()] == saved


def test_the_policy_holds_for_the_other_file_of_a_pair(agent):
    notebook, script = make_pair(agent, "reports/pair.ipynb")
    agent.grant(write=[notebook.name])
    assert "pair.py" in refused(
        notebook.send("edit", action="delete", cell=1), 403, "outside_sandbox"
    )
    hidden = script.rename(agent.server.root / ".hidden.py")
    script.symlink_to(hidden)
    refused(notebook.send("read"), 403, "outside_sandbox")
