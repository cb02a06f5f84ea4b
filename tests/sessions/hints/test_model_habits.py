"""What models assume of their surroundings gets a hint, and what the hint says works."""

import re
import subprocess

import pytest

from ...support.server import Server, notices
from .helpers import hint

pytestmark = pytest.mark.needs("git", "git")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("habits"))
    (server.root / "data").mkdir()
    (server.root / "data/x.csv").write_text("a,b\n1,2\n")
    (server.root / "cleaning.py").write_text("VALUE = 5")
    subprocess.run(["git", "init", "-q", server.root], check=True)
    yield server.start()
    server.stop()


@pytest.fixture(scope="module")
def session(server):
    return server.session()


@pytest.mark.parametrize(
    "read",
    [
        "import pandas; pandas.read_csv({!r})",
        "import polars; polars.read_csv({!r})",
        "import numpy; numpy.genfromtxt({!r}, delimiter=',')",
        "import pyarrow.csv; pyarrow.csv.read_csv({!r})",
        "!cat {}",
    ],
)
@pytest.mark.parametrize("name", ["data/x.csv", "./data/x.csv", "x.csv", "/mnt/data/x.csv"])
def test_a_file_of_the_project_is_named_by_paths_that_work(session, read, name):
    paths = re.search(r"at (\S+) \((\S+) from", hint(session.run(read.format(name))))
    assert [session.run(read.format(path))["error"] for path in paths.groups()] == [None, None]


@pytest.mark.parametrize(
    "code",
    [
        "import matplotlib.pyplot as plt; plt.figure().savefig('/mnt/data/x.png')",
        "import pandas; pandas.DataFrame().to_csv('/mnt/data/x.csv')",
        "open('$EXEC_OUTPUT_DIR/x.csv', 'w')",
        "!echo 1 > /mnt/data/y.txt",
    ],
)
def test_saving_in_a_folder_that_is_not_here_names_the_one_that_is(session, code):
    assert "os.environ['EXEC_OUTPUT_DIR']" in hint(session.run(code))


def test_a_file_that_an_earlier_run_saved_is_found(session):
    path = "__import__('os').environ['EXEC_OUTPUT_DIR'] + '/fit.txt'"
    (saved,) = session.run(f"with open({path}, 'w') as f: f.write('1')")["attachments"]
    assert saved["path"] in hint(session.run(f"open({path})"))


def test_a_cell_has_no_file_and_a_script_that_it_starts_has(session):
    assert str(session.server.root) in hint(session.run("print(__file__)"))
    (session.server.workspace / "NAME.py").write_text("print(__file__)")
    assert session.run("%run NAME.py")["stdout"].endswith("NAME.py\n")


def test_a_module_of_the_project_imports_as_the_hint_says(session):
    remedy = re.search(r"sys\.path\.append\(.*\)", hint(session.run("import cleaning")))[0]
    assert session.run(f"import sys; {remedy}\nimport cleaning; cleaning.VALUE")["result"] == 5


def test_a_missing_package_is_named_as_pip_knows_it(session):
    assert 'packages=["opencv-python-headless"]' in hint(session.run("import cv2"))


@pytest.mark.parametrize("code", ["git status", "git -C .. status", "cd .. && git status"])
def test_git_in_the_project_is_explained(session, code):
    run = session.run(f"({code})", language="shell")
    assert "read_paths" in hint(run)


def test_an_error_of_gits_that_the_code_captured_and_printed_is_explained(server):
    fresh = server.session()
    call = "subprocess.run(['git', 'status'], cwd='..', capture_output=True, text=True)"
    assert "read_paths" in hint(fresh.run(f"import subprocess; print({call}.stderr)"))
    fresh.close()


def test_code_in_the_other_language_is_named(session):
    assert 'language="shell"' in hint(session.run("#!/bin/bash\nfor a in 1; do echo $a; done"))
    assert 'language="shell"' in hint(session.run("```bash\necho hello\n```"))
    assert 'language="python"' in hint(session.run("print(1)", language="shell"))


def test_a_file_that_is_nowhere_gets_no_hint(session):
    assert notices(session.run("open('data/nowhere.csv')")) == []


def test_an_output_folder_that_was_kept_in_a_variable_is_told(session):
    session.run("import os, pandas\nOUT = os.environ['EXEC_OUTPUT_DIR']")
    assert "read it again" in hint(session.run("pandas.DataFrame().to_csv(OUT + '/a.csv')"))
    session.run("OUT = os.environ['EXEC_OUTPUT_DIR']\npandas.DataFrame().to_csv(OUT + '/a.csv')")
    assert "b.csv" in hint(session.run("pandas.DataFrame().to_csv(OUT + '/b.csv')"))


def test_a_package_that_pandas_needs_is_named(session):
    assert 'packages=["tabulate"]' in hint(
        session.run("import pandas; pandas.Series().to_markdown()")
    )
