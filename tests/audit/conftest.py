import contextlib
import subprocess

import pytest

from ..support.server import Server, wait_for
from .sample_record import SampleRecord

PICTURE = """\
from IPython.display import JSON, display
from PIL import Image
display(Image.new("RGB", (4, 3), "teal"))
JSON({"whole": 1.0, "small": 1e-7, "large": 2**60 + 1, "list": ["a\\n", "b"], "no": None})"""


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """One server for the whole folder. Its project is a git repository, with a data file."""
    server = Server(tmp_path_factory.mktemp("audit"), warm_kernels=1)
    (server.root / "data.csv").write_text("n\n1\n2\n")
    (server.root / ".env").write_text("SECRET=1")
    git = ["git", "-C", server.root, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "data.csv"], ["commit", "--no-gpg-sign", "-m", "Add"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    yield server.start()
    server.stop()


@pytest.fixture(scope="package")
def story(server):
    """A closed session with one of everything that a record can hold."""
    return play_story(server)


def play_story(server):
    story = server.session(name="story", env={"API_TOKEN": "hunter2-in-the-environment"})
    story.run("total = 6 * 7\nprint('größe 🐧')\ntotal", description="Multiply *two* numbers")
    story.run(PICTURE, description="Show a picture")
    story.run("echo 1,2 > $EXEC_OUTPUT_DIR/table.csv; echo careful >&2", language="shell")
    story.run("{}['missing']")
    story.run("handle = display('first', display_id=True)")
    story.run("handle.update('second')")
    late = story.run("import threading\nthreading.Timer(0.2, print, ['late']).start()")
    wait_for(lambda: "late" in server.get(f"/runs/{late['run_id']}")["stdout"])
    story.run("import time\ntime.sleep(99)", timeout_secs=0.2)
    story.run("import os\nos._exit(3)")
    story.run("'total' in globals()", description="After the restart")
    story.close()
    return story


def play_branches(server):
    """Two closed sessions: one that undid a mistake and survived a crash, and its fork."""
    trunk = server.session(name="trunk")
    load = trunk.run(
        "import random; random.seed(1)\nprices = [1, 2, 3]; rows = (n for n in prices)\n"
        "class Till:\n    def total(self): return sum(prices)\ntill = Till(); print('loaded')"
    )
    trunk.saved_after(load)
    mistake = trunk.run("prices.clear(); random.random(); print(till.total())")
    trunk.restore(before_run=mistake["run_id"])
    trunk.saved_after(trunk.run("prices.append(4); print(till.total(), random.random())"))
    trunk.run("import os; os._exit(1)")
    trunk.restore()
    trunk.run("print('rows' in globals()); print(prices)")
    branch = trunk.fork(name="branch")
    branch.run("prices.append(5); print(till.total(), random.random()); print(prices)")
    branch.checkpoint("end")
    for session in (trunk, branch):
        session.close()
    return trunk, branch


@pytest.fixture
def sample_record(tmp_path, monkeypatch):
    """The same story as an earlier release recorded it. It needs no server."""
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "data"))
    with contextlib.closing(SampleRecord(tmp_path / "sample")) as record:
        yield record
