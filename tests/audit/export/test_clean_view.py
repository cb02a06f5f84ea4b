"""The clean view and the script run again from the top, without this package."""

import subprocess
import sys

import nbformat
import pytest

from ...support.commands import export, json_report, save_export, user_environment

# Each relies on something that a stock kernel does not do by itself.
AWKWARD_RUNS = [
    ("rows = open('../data.csv').read().split()\nimport json\nrows.oops()", {}),
    ("unused = 1\n1 / 0", {}),
    ("print(json.dumps(rows))", {}),
    ("mkdir -p deep; cd deep; export WHO='a b'; greet() { echo hi $WHO; }", {"language": "shell"}),
    ("set -eu; greet; basename $PWD; echo 1 > $EXEC_OUTPUT_DIR/a", {"language": "shell"}),
    ("import os\nprint(os.path.basename(os.getcwd()))", {"cwd": "deep"}),
    ("print(os.path.basename(os.getcwd()))\nexit()\nprint('never')", {}),
    ('import asyncio\nawait asyncio.sleep(0)\n%env A=1\nprint("""awaited""")', {}),
    (
        "open('own.py', 'w').write('import argparse')\nfrom own import argparse\n"
        "import sys; sys.stdout.reconfigure(encoding='utf-8')\n"
        "print(argparse.ArgumentParser().parse_args())",
        {},
    ),
    ("print(asyncio.run(asyncio.sleep(0, 'ran')))\nexit()", {}),
    ("loop = asyncio.get_event_loop()\nprint(loop.run_until_complete(asyncio.sleep(0, 7)))", {}),
    ("os.chdir('deep')", {}),
    ("os._exit(1)", {}),
    ("import os\nprint('rows' in globals(), os.path.isdir('deep'))", {}),
]
PRINTED = (
    '["n", "1", "2"]\nhi a b\ndeep\ndeep\nagent-workspace\nenv: A=1\nawaited\n'
    "Namespace()\nran\n7\nFalse True\n"
)


@pytest.fixture(scope="module")
def awkward_session(server):
    session = server.session()
    for code, arguments in AWKWARD_RUNS:
        session.run(code, **arguments)
    session.close()
    return session


def test_the_clean_view_has_a_set_up_cell_and_the_runs_that_succeeded(story):
    notebook = nbformat.reads(export(story, view="clean").decode(), 4)
    nbformat.validate(notebook)
    setup, *cells = (cell for cell in notebook.cells if cell.cell_type == "code")
    assert setup.source.startswith("# Set-up")
    runs = [cell.metadata.exec_agent for cell in cells if cell.source != "%start_afresh"]
    assert [run.status for run in runs] == ["completed"] * 7


def test_the_clean_view_runs_from_the_top_in_a_stock_kernel(awkward_session, tmp_path):
    path = save_export(awkward_session, tmp_path, view="clean")
    assert "unused" not in path.read_text()
    command = [sys.executable, "-m", "nbconvert", "--execute", "--to=notebook", "--inplace", path]
    done = subprocess.run(command, env=user_environment(tmp_path), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    outputs = [out for cell in nbformat.read(path, 4).cells for out in cell.get("outputs", [])]
    assert "".join(out.text for out in outputs if out.get("name") == "stdout") == PRINTED


def test_an_import_on_the_line_that_failed_is_kept_unless_it_is_what_failed(server, tmp_path):
    session = server.session()
    session.run("import math; open('nope')")
    session.run("import nope as cmath; cmath.e")
    session.run("print(math.floor(2.5), cmath if False else '')")
    session.close()
    found = json_report(server.home, "replay", save_export(session, tmp_path, view="clean"))
    assert found["reproduced"], found["cells"]
    assert "import nope" not in export(session, view="clean").decode()


def test_the_clean_view_replays(server, awkward_session, tmp_path):
    found = json_report(server.home, "replay", save_export(awkward_session, tmp_path, view="clean"))
    assert (found["same"], found["total"]) == (11, 11), found["cells"]


@pytest.mark.parametrize("view", ["audit", "clean"])
def test_the_script_runs_with_plain_python(awkward_session, tmp_path, view):
    path = save_export(awkward_session, tmp_path, view=view, format="py")
    assert ("# ZeroDivisionError: division by zero" in path.read_text()) == (view == "audit")
    env = user_environment(tmp_path, IPYTHONDIR=str(tmp_path))
    done = subprocess.run([sys.executable, path], env=env, capture_output=True, check=False)
    assert (done.returncode, done.stdout.decode(), done.stderr) == (0, PRINTED, b"")


@pytest.mark.needs("R", "r-cran-irkernel")
def test_an_r_session_gives_an_r_script_and_replays(server, tmp_path):
    session = server.session(language="r")
    for code in ("x <- read.csv('../data.csv')", "stop('no')", "cat(sum(x$n))"):
        session.run(code)
    session.close()
    reply = server.http.get(f"{session.path}/notebook", params={"format": "py"})
    assert reply.headers["content-disposition"].endswith(".R")
    (tmp_path / "a.R").write_bytes(reply.content)
    assert subprocess.check_output(["Rscript", tmp_path / "a.R"]) == b"3"
    found = json_report(server.home, "replay", save_export(session, tmp_path))
    assert found["same"] == 3, found


def test_the_record_of_script_style_code_replays(server, tmp_path):
    session = server.session()
    for code in (
        "Here it is:\n```python\nimport argparse, asyncio\n```",
        "print(argparse.ArgumentParser().parse_args(), asyncio.run(asyncio.sleep(0, 1)))",
        "import pandas\npandas.DataFrame([range(31)])",
    ):
        assert session.run(code)["status"] == "completed"
    session.close()
    found = json_report(server.home, "replay", save_export(session, tmp_path))
    assert (found["same"], found["total"]) == (3, 3), found["cells"]


@pytest.mark.parametrize("format", ["ipynb", "py"])
def test_the_clean_view_saves_and_shows_the_charts_that_the_session_did(server, tmp_path, format):
    session = server.session()
    files = [server.workspace / f"{format}-{number}.png" for number in range(3)]
    for code in (
        "import matplotlib\nmatplotlib.use('Agg')\nimport matplotlib.pyplot as plt",
        f"plt.plot([1, 2]); plt.show(); plt.savefig('{files[0].name}')",
        f"plt.bar([1], [5]); plt.savefig('{files[1].name}')",
        f"plt.plot([9, 3]); plt.savefig('{files[2].name}'); plt.show()",
    ):
        session.run(code)
    session.close()
    saved = [file.read_bytes() for file in files]
    for file in files:
        file.unlink()
    path = save_export(session, tmp_path, view="clean", format=format)
    tool = ["-m", "nbconvert", "--execute", "--to=notebook", "--inplace"] if format != "py" else []
    env = user_environment(tmp_path, IPYTHONDIR=str(tmp_path))
    done = subprocess.run([sys.executable, *tool, path], env=env, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    assert [file.read_bytes() for file in files] == saved
    if format == "ipynb":
        outputs = [out for cell in nbformat.read(path, 4).cells for out in cell.get("outputs", [])]
        assert [list(output.data) for output in outputs] == [["image/png"]] * 2
