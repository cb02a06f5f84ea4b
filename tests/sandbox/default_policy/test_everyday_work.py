"""What people do every day works unchanged under the default policy."""

import json
import sys
import uuid
import zipfile
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
import websocket

from ...support.account import denial, succeeded
from ...support.server import wait_for

pytestmark = pytest.mark.integration


def test_the_server_says_how_it_confines(server, shared, variant):
    backend = variant.backend
    assert psutil.Process(server.process.pid).uids().real == server.account.uid
    for isolation in (server.get("/info")["isolation"], shared.created["isolation"]):
        assert (isolation["backend"], isolation["network"]) == (backend, False)
        assert isolation["not_stopped"]
    assert f"confined by {backend}" in server.log.read_text()
    assert f"confined by {backend}" in shared.notebook().cells[0].source


def test_an_analysis_reads_the_project_and_writes_in_the_workspace(server, shared):
    run = shared.run(
        "import pandas as pd, matplotlib.pyplot as plt, sqlite3\n"
        "table = pd.read_csv('../data.csv')\n"
        "table.to_sql('t', sqlite3.connect('table.db'))\n"
        "table.plot(); plt.savefig('plot.png'); plt.show()\n"
        "int(table.y.sum())",
        wait_secs=110,
    )
    assert (succeeded(run)["result"], run["stderr"]) == (6, "")
    assert [attachment["mime"] for attachment in run["attachments"]].count("image/png") >= 1
    assert (server.workspace / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert list(server.workspace.glob(".exec_agent/home/.cache/matplotlib/fontlist*"))


def test_processes_work_in_parallel(session):
    code = """
import multiprocessing, joblib
from multiprocessing.shared_memory import SharedMemory
found = []
for method in ("fork", "spawn", "forkserver"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        found += pool.map(abs, [-1])
with multiprocessing.Manager() as manager:
    found += manager.list([2])
block = SharedMemory(create=True, size=8); block.close(); block.unlink()
child = multiprocessing.Process(target=print, args=["from a fork"]); child.start(); child.join()
found + joblib.Parallel(2)(joblib.delayed(pow)(n, 2) for n in (2, 3))
"""
    run = succeeded(session.run(code, wait_secs=110))
    assert (run["result"], run["stdout"]) == ([1, 1, 1, 2, 4, 9], "from a fork\n")


def test_subprocesses_temporary_files_and_asyncio_work(shared):
    code = """
import asyncio, getpass, os, shutil, subprocess, sys, tempfile, uuid
with tempfile.TemporaryDirectory() as folder:
    open(f"{folder}/made", "w").close()
    shutil.move(f"{folder}/made", "moved")
os.makedirs("a/b"); os.rename("moved", "a/b/moved"); os.symlink("b", "a/link"); shutil.rmtree("a")
getpass.getuser(), uuid.uuid1()
child = await asyncio.create_subprocess_exec("sleep", "60"); child.terminate()
[await child.wait(), subprocess.check_output([sys.executable, "-c", "print(6 * 7)"], text=True)]
"""
    assert succeeded(shared.run(code))["result"] == [-15, "42\n"]


def test_shell_code_works(shared):
    code = """set -e
printf '#!/bin/sh\\necho script\\n' > "$TMPDIR/own"; chmod +x "$TMPDIR/own"; "$TMPDIR/own"
diff <(sort ../data.csv) <(sort ../data.csv) >/dev/null
cat "$(mktemp)" - <<< here >/dev/stdout
python -c 'import nbformat; print("python")'
"""
    assert succeeded(shared.run(code, language="shell"))["stdout"] == "script\nhere\npython\n"


def test_a_home_is_kept_between_sessions_and_a_temporary_folder_is_not(server, shared):
    first = server.session()
    code = "import os, pathlib; pathlib.Path('~/kept').expanduser().write_text('cache')\n"
    # A folder that its owner closed must not get in the way of clearing up.
    code += "tmp = os.environ['TMPDIR']; os.makedirs(tmp + '/a/b'); os.chmod(tmp + '/a', 0); tmp"
    temporary = Path(succeeded(first.run(code))["result"])
    assert temporary.is_dir()
    first.close()
    wait_for(lambda: not temporary.parent.exists())
    assert shared.run("cat ~/kept", language="shell")["stdout"] == "cache"


def make_wheel(folder):
    path, info = folder / "greeting-1.0-py3-none-any.whl", "greeting-1.0.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("greeting.py", "def main(): print('hello')")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n"
                       "Requires-Dist: traitlets\n")  # fmt: skip
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\ngreet = greeting:main\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path


def test_pip_installs_into_the_workspace(server, shared, neighbour):
    wheel = make_wheel(server.workspace)
    succeeded(shared.run(f"%pip install --no-index {wheel.name}", wait_secs=110))
    for each in (shared, neighbour):
        installed = Path(succeeded(each.run("import greeting; greeting.__file__"))["result"])
        assert installed.is_relative_to(server.workspace)
    assert shared.run("greet", language="shell")["stdout"] == "hello\n"
    assert find_spec("greeting") is None
    assert not Path(sys.prefix, "bin", "greet").exists()


def test_python_still_starts_after_the_installed_packages_are_removed(shared):
    succeeded(shared.run("import shutil; shutil.rmtree('.exec_agent/packages')"))
    run = shared.run("import subprocess, sys; subprocess.call([sys.executable, '-c', ''])")
    assert succeeded(run)["result"] == 0


@pytest.mark.needs("R", "r-cran-irkernel")
def test_r_is_confined_too(server):
    session = server.session(language="r")
    run = session.run('t <- read.csv("../data.csv"); write.csv(t, "from-r.csv"); cat(sum(t$y))')
    assert succeeded(run)["stdout"] == "6"
    assert (server.workspace / "from-r.csv").exists()
    assert "write_paths" in denial(session.run('writeLines("x", "../from-r.txt")'))
    assert "read_paths" in denial(session.run(f'readLines("{server.home}/diary.txt")'))
    assert session.run('cat(Sys.getenv("MODEL_API_KEY", "unset"))')["stdout"] == "unset"
    session.close()


def run_in_console(server, kernel_id, code):
    """What a console prints, when it attaches as JupyterLab's does."""
    url = f"ws{server.url[4:]}api/kernels/{kernel_id}/channels?session_id={uuid.uuid4()}"
    header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "version": "5.3"}
    request = {
        "channel": "shell",
        "header": {**header, "session": "console", "username": "person"},
        "parent_header": {},
        "metadata": {},
        "content": {"code": code, "silent": False},
    }
    console = websocket.create_connection(
        url, 60, header=[f"Authorization: token {server.token}"], http_no_proxy=["127.0.0.1"]
    )
    try:
        console.send(json.dumps(request))
        printed = ""
        while True:
            message = json.loads(console.recv())
            if message["parent_header"].get("msg_id") == header["msg_id"]:
                printed += message["content"].get("text", "")
                if message["content"].get("execution_state") == "idle":
                    return printed
    finally:
        console.close()


def test_a_console_attaches_and_stays_confined_after_a_restart(server, session):
    kernel_id = session.created["kernel_id"]
    session.run("x = 21")
    assert run_in_console(server, kernel_id, "print(x * 2)") == "42\n"
    server.account.write("project/.added-later", "private")
    server.post(f"{server.url}api/kernels/{kernel_id}/restart")
    code = "try: print(open('../.added-later').read())\nexcept OSError: print('refused')"
    assert run_in_console(server, kernel_id, code) == "refused\n"
    assert succeeded(session.run("1 + 1"))["result"] == 2
