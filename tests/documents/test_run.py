"""`notebook_run`, with real kernels, and with nbclient as the reference."""

import os
import subprocess
import sys

import nbformat
import pytest
from nbformat import v4

from jupyter_exec_agent.record.digests import normalize_outputs

from ..api.mcp_client import call, text_of
from ..support.commands import export
from ..support.refusals import refused
from ..support.server import notices, wait_for
from .notebooks import KERNELSPEC, code, notebook_text, over_mcp, printed

pytestmark = pytest.mark.integration

DISPLAY = "from IPython.display import *"
NOTEBOOKS = {
    "text": [
        v4.new_markdown_cell("# Not code"),
        "",
        "import sys\nprint('é', flush=True)\nprint('b', file=sys.stderr, flush=True)\nprint('c')",
        "for n in range(20_000): print(n)",
        "print('\\x1b[1mbold\\x1b[0m 10%\\r20%', end='')",
        "{'a': list(range(60)), 'b': None}",
        "'text';",
        "_",
        'note = """\n```python\nx\n```\n"""\nnote',
        "import asyncio\nawait asyncio.sleep(0, 5)",
        "%%capture out\nprint('hidden')",
        "out.stdout",
    ],
    "displays": [
        DISPLAY,
        "display(HTML('<b>x</b><script>1</script>'), Markdown('*y*'))",
        "display(Latex('$x$'), JSON({'a': [1.5]}))",
        "SVG('<svg><g/></svg>')",
        "display({'text/plain': 'z', 'application/x+json': [1]}, raw=True, metadata={'m': 1})",
        "handle = display('first', display_id=True)",
        "print('gone'); clear_output(); print('kept'); clear_output(wait=True)",
        "handle.update('second')",
        "HTML('<p>' + 'long ' * 40_000)",
    ],
    "libraries": [
        "import pandas as pd, numpy as np, sympy, matplotlib.pyplot as plt",
        "frame = pd.DataFrame(np.arange(3000).reshape(100, 30))\nframe",
        "print(frame.describe())",
        "sympy.Symbol('x') ** 2 + 1",
        "plt.plot([1, 3, 2]); plt.title('Line');",
        "plt.bar([1], [2])\nplt.show()\nprint('after')",
    ],
    "its folder": [
        "import helper, os\nhelper.RATE, open('data/a.csv').read(), os.path.basename(os.getcwd())",
        "os.chdir('data')",
        "os.listdir()",
        "%%bash\ncat a.csv",
    ],
    "errors": [
        code("print('before')\n{}['key']", tags=["raises-exception"]),
        code("1 / 0", tags=["skip-execution"]),
        "'goes on'",
        "int('x')",
        "'not reached'",
    ],
}


def run_by_nbclient(text, folder):
    """In a process of its own, as it leaves an event loop open. It stops at an error."""
    script = (
        "import contextlib, sys, nbclient, nbformat\n"
        "notebook = nbformat.read(sys.stdin, 4)\n"
        "with contextlib.suppress(nbclient.exceptions.CellExecutionError):\n"
        "    nbclient.execute(notebook, cwd=sys.argv[1])\n"
        "nbformat.write(notebook, sys.stdout)"
    )
    command = [sys.executable, "-X", "utf8", "-c", script, folder]
    return nbformat.reads(subprocess.check_output(command, input=text, encoding="utf-8"), 4)


def essence(notebook):
    """Without the agent's mark, and the frames of a traceback, which name the kernel's files."""
    cells = []
    for cell in notebook.cells:
        outputs = normalize_outputs(cell.get("outputs", []))
        for output in outputs:
            output.pop("traceback", None)
            output.get("metadata", {}).pop("exec_agent", None)
        cells.append((cell.get("execution_count"), outputs))
    return cells


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_it_gives_nbclients_outputs(server, writer, make, name):
    session = server.session()
    session.grant(write=[writer.folder])
    notebook = make(notebook_text(*NOTEBOOKS[name]), session=session)
    folder = notebook.file.parent
    (folder / "data").mkdir()
    (folder / "data/a.csv").write_text("x,y\n")
    (folder / "helper.py").write_text("RATE = 3\n")
    expected = run_by_nbclient(notebook.file.read_text(), folder)
    reply = notebook.run(wait_secs=150)
    if name == "errors":
        assert (reply["status"], reply["not_run"]) == ("failed", "5")
        assert reply["failed_cell"]["source"] == "int('x')"
    else:
        assert reply["status"] == "completed"
    nbformat.validate(notebook.stored())
    assert essence(notebook.stored()) == essence(expected)
    assert session.value("import os; os.getcwd()") == str(server.workspace)
    session.close()


def test_without_a_grant_it_runs_confined_and_leaves_the_file_alone(session, make):
    text = notebook_text("answer = 42", "open('out.txt', 'w')")
    notebook = make(text, session=session)
    reply = notebook.run()
    assert [run["status"] for run in reply["runs"]] == ["completed", "failed"]
    assert (notices(reply), reply["outputs_written"]) == (["outputs_not_written"], [])
    assert (notebook.file.read_text(), os.listdir(notebook.file.parent)) == (
        text,
        [notebook.file.name],
    )
    failed = reply["runs"][1]
    assert f'/{notebook.file.parent.name}"]' in failed["notices"][0]["message"]
    assert "Cell In[2], line 1" in failed["error"]["traceback"]
    assert session.value("answer") == 42
    recorded = session.notebook().cells[2]
    assert (recorded.source, recorded.metadata.exec_agent.cell.number) == ("answer = 42", 1)


def test_a_replay_and_the_clean_export_run_a_cell_in_its_folder(server, session, make, tmp_path):
    notebook = make(notebook_text("open('rate.txt').read()"), session=session)
    notebook.file.with_name("rate.txt").write_text("1.08")
    notebook.run()
    server.post(f"{session.path}/replay")
    assert server.get(f"{session.path}/replay", wait_secs=120)["same"] == 1
    clean = run_by_nbclient(export(session, view="clean").decode(), tmp_path)
    assert clean.cells[-1].outputs[-1].data["text/plain"] == "'1.08'"


def test_outputs_are_marked_never_trusted_and_can_be_undone(make):
    notebook = make(
        notebook_text(f"{DISPLAY}\nHTML('<script>1</script>')", code("2", printed("old")))
    )

    def is_trusted():
        model = notebook.server.http.get(f"{notebook.server.url}api/contents/{notebook.name}")
        return model.json()["content"]["cells"][0]["metadata"]["trusted"]

    notebook.save_as_person(lambda cells: None)
    saved = notebook.file.read_bytes()
    assert is_trusted()
    (run,) = notebook.run([1])["runs"]
    first, second = notebook.stored().cells
    assert (
        first.metadata.execution["exec_agent.run_id"]
        == first.outputs[0].metadata.exec_agent.run_id
        == run["run_id"]
    )
    assert notebook.read([1])["cells"][0]["outputs_by"] == run["run_id"]
    assert (is_trusted(), second.outputs[0].text) == (False, ["old"])
    notebook.undo(run)
    assert notebook.file.read_bytes() == saved


def test_each_notebook_has_its_own_modules_and_folder_also_in_a_new_kernel(session, make):
    cells = ["import config, os\nos.chdir('..')", "config.YEAR, os.getcwd()"]
    notebooks = [make(notebook_text(*cells), session=session) for _ in range(2)]
    for year, notebook in enumerate(notebooks):
        notebook.file.with_name("config.py").write_text(f"YEAR = {year}")
    for year in (0, 1, 1, 0, 1):
        notebook = notebooks[year]
        assert notebook.run()["runs"][1]["result"] == [year, str(notebook.file.parents[1])]
    assert session.grant(write=[notebook.name])["restore"]["missing"] == []
    assert session.value("config.YEAR") == 1


def test_a_widget_is_saved_as_it_ended(make):
    notebook = make(notebook_text("from tqdm.notebook import tqdm\nfor _ in tqdm(range(5)): pass"))
    notebook.run()
    assert "5/5" in notebook.read([1])["cells"][0]["outputs"][0]["text"]


def gate(notebook):
    """Code that waits until the file that is returned exists."""
    code = "import os, time\nwhile not os.path.exists('open'): time.sleep(0.02)\nprint('through')"
    return code, notebook.file.with_name("open")


def test_a_long_cell_becomes_a_job_and_the_rest_follow_it(make, writer):
    notebook = make(None)
    wait, opener = gate(notebook)
    notebook.file.write_text(notebook_text("print(1)", wait, "count = 3", "print(count)"))
    wait_for(lambda: len(notebook.run(wait_secs=0.1)["runs"]) == 2)
    reply = notebook.run(wait_secs=0)
    assert (reply["status"], reply["not_run"], reply["runs"][1]["background"]) == (
        "running",
        "3-4",
        True,
    )
    wait_for(lambda: notebook.stored().cells[0].outputs)
    refused(notebook.send("run", cells=[1]), 409, "session_busy")

    notebook.save_as_person(lambda cells: cells[1].update(source="# mine"))
    opener.touch()
    wait_for(lambda: notebook.stored().cells[3].outputs)
    end = notebook.run()
    assert [run["run_id"] for run in end["runs"][:2]] == [run["run_id"] for run in reply["runs"]]
    assert (end["status"], end["outputs_written"]) == ("completed", [1, 3, 4])
    assert "outputs_not_written" in notices(end)
    assert (notebook.sources()[1], notebook.stored().cells[1].outputs) == ("# mine", [])
    assert notebook.run()["runs"][0]["run_id"] != end["runs"][0]["run_id"]


def test_a_jobs_result_comes_with_its_outputs_in_place_and_a_cancel_stops_the_rest(make):
    notebook = make(None)
    wait, opener = gate(notebook)
    notebook.file.write_text(notebook_text(wait, "print('not reached')"))
    (job,) = notebook.run(wait_secs=0)["runs"]
    notebook.server.post(f"/runs/{job['run_id']}/cancel")
    (job,) = wait_for(lambda: notebook.send("run", cells=[1], wait_secs=0).json().get("runs"))
    opener.touch()
    notebook.server.get(f"/runs/{job['run_id']}", wait_secs=60)
    assert [len(cell.outputs) for cell in notebook.stored().cells] == [1, 0]
    assert notebook.stored().cells[0].outputs[0].text == ["through\n"]


def test_another_kernelspec_is_named_and_another_language_refused(make):
    other = make(notebook_text("1", kernelspec={**KERNELSPEC, "name": "torch"}))
    assert notices(other.run()) == ["other_kernel"]
    in_r = make(notebook_text("1", kernelspec={**KERNELSPEC, "name": "ir", "language": "R"}))
    assert 'language="r"' in refused(in_r.send("run"), 400, "invalid_argument")


def test_a_flood_is_bounded_in_the_notebook_and_in_the_reply(make):
    cells = [f"print(*range({n}, {n} + 3000))" for n in range(60)]
    notebook = make(
        notebook_text(*cells, "print('x' * 5_000_000, 'end')", "import os; os._exit(1)")
    )
    arguments = {"session_id": notebook.session.id, "path": notebook.name, "wait_secs": 150}
    (reply,) = over_mcp(notebook.server, call("notebook_run", **arguments))
    assert reply["isError"]
    assert len(text_of(reply).encode()) <= 16 * 1024
    *_, flood, crash = notebook.stored().cells
    assert len(str(flood.outputs)) < 1_200_000
    assert flood.outputs[-1].text[-1].endswith("end\n")
    assert crash.outputs[-1].ename == "KernelDied"
