"""No file in the workspace keeps a kernel from starting, whatever module it is named after."""

import sys

import pytest

from ..support.account import account, succeeded
from ..support.console import Console
from ..support.runs import install_kernelspec
from ..support.server import wait_for

START = ["-m", "ipykernel_launcher", "-f", "{connection_file}"]
SHADOWING = (
    *("types", "warnings", "random", "pathlib", "json", "ctypes", "runpy", "sitecustomize"),
    *("usercustomize", "ipykernel_launcher", "ipykernel", "zmq", "comm", "debugpy", "traitlets"),
)
WHERE = "import os, mine, random; [os.getcwd(), mine.NAME, hasattr(random, 'seed')]"


@pytest.fixture(scope="module", params=["bubblewrap", "landlock"])
def server(request, require):
    require(request.param)
    with account(request.param) as made:
        for folder in ("project/agent-workspace", "project/agent-workspace/sub"):
            for name in SHADOWING:
                made.write(f"{folder}/{name}.py", f"raise SystemExit('{name}.py was imported')")
            made.write(f"{folder}/mine.py", f"NAME = {folder.rpartition('/')[2]!r}")
        with made.server() as started:
            yield started


def test_a_kernel_starts_and_then_imports_the_users_own_modules(server):
    session = server.session()
    assert succeeded(session.run(WHERE))["result"] == [
        str(server.workspace),
        "agent-workspace",
        True,
    ]
    assert succeeded(session.run("pwd; tools ls", language="shell"))["stdout"].startswith(
        f"{server.workspace}\n"
    )
    assert succeeded(session.run("[str(folder) for folder in _dh]"))["result"] == [
        str(server.workspace)
    ]

    server.post(f"{server.url}api/kernels/{session.created['kernel_id']}/restart")
    console = Console(server, session.created["kernel_id"])  # it may be ahead of the server
    assert console.run("import mine")["status"] == "ok"
    console.leave()
    wait_for(lambda: server.get(session.path)["state"] == "idle")
    assert succeeded(session.run(WHERE))["result"][0] == str(server.workspace)
    session.close()


def test_a_pythonpath_that_names_the_working_folder_counts_once_the_kernel_runs(server):
    server.account.write("project/agent-workspace/sub/src/helper.py", "VALUE = 3")
    session = server.session(cwd="sub", env={"PYTHONPATH": f"src:.:{server.workspace}/sub"})
    code = (
        "import os, helper, mine; [helper.VALUE, mine.NAME, 'src:.:' in os.environ['PYTHONPATH']]"
    )
    assert succeeded(session.run(code))["result"] == [3, "sub", True]
    session.close()


@pytest.mark.parametrize(
    ("name", "argv"),
    [
        ("ignoring", [sys.executable, "-E", "-m", "ipykernel", "-f", "{connection_file}"]),
        ("wrapped", ["sh", "-c", f'unset PYTHONPATH; exec {sys.executable} "$@"', "sh", *START]),
    ],
)
def test_other_ways_to_start_python_are_covered_too(server, name, argv):
    install_kernelspec(server, name, argv)
    session = server.session(kernel_name=name, cwd="sub")
    assert succeeded(session.run(WHERE))["result"] == [str(server.workspace / "sub"), "sub", True]
    session.close()


def test_the_launcher_loads_no_library_from_the_workspace():
    """It starts unconfined. An empty entry in the path stands for the working directory."""
    with account("auto") as made:
        library = made.write("project/agent-workspace/libm.so.6", "not a library")
        with made.server(env={"LD_LIBRARY_PATH": ":/usr/local/lib"}) as server:
            # Only the confined program may be the one that trips over it.
            install_kernelspec(server, "plain", ["sh", "-c", "exit 7"], language="other")
            refused = server.http.post("/sessions", json={"kernel_name": "plain"}).json()
            assert "code 7" in refused["message"]
            assert library.name not in refused["message"]
