"""A confined kernel starts whatever is in the workspace, and gets only what it needs from home."""

import subprocess
import sys

import pytest

from jupyter_exec_agent.sandbox.backends import CONFINING_BACKENDS

from ...support.account import account, denial, succeeded
from ...support.console import Console
from ...support.runs import install_kernelspec
from ...support.server import wait_for
from .environments import IPYKERNEL_ARGUMENTS

pytestmark = pytest.mark.integration

SHADOWED_MODULES = (
    *("types", "warnings", "random", "pathlib", "json", "ctypes", "runpy", "sitecustomize"),
    *("usercustomize", "ipykernel_launcher", "ipykernel", "zmq", "comm", "debugpy", "traitlets"),
)
REPORT_CWD_AND_IMPORTS = (
    "import os, mine, random; [os.getcwd(), mine.NAME, hasattr(random, 'seed')]"
)


@pytest.fixture(scope="module", params=CONFINING_BACKENDS)
def server(request, require):
    """Its workspace has files named after the modules that a kernel imports as it starts."""
    require(request.param)
    with account(request.param) as user:
        for folder in ("project/agent-workspace", "project/agent-workspace/sub"):
            for name in SHADOWED_MODULES:
                user.write(f"{folder}/{name}.py", f"raise SystemExit('{name}.py was imported')")
            user.write(f"{folder}/mine.py", f"NAME = {folder.rpartition('/')[2]!r}")
        (user.home / "shortcut").symlink_to("datasets")
        with user.server(read_paths=["~/shortcut"]) as started:
            yield started


def test_a_kernel_starts_and_then_imports_the_users_own_modules(server):
    session = server.session()
    assert succeeded(session.run(REPORT_CWD_AND_IMPORTS))["result"] == [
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
    assert succeeded(session.run(REPORT_CWD_AND_IMPORTS))["result"][0] == str(server.workspace)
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
        (
            "wrapped",
            [
                "sh",
                "-c",
                f'unset PYTHONPATH; exec {sys.executable} "$@"',
                "sh",
                *IPYKERNEL_ARGUMENTS,
            ],
        ),
    ],
)
def test_other_ways_to_start_python_are_covered_too(server, name, argv):
    install_kernelspec(server, name, argv)
    session = server.session(kernel_name=name, cwd="sub")
    assert succeeded(session.run(REPORT_CWD_AND_IMPORTS))["result"] == [
        str(server.workspace / "sub"),
        "sub",
        True,
    ]
    session.close()


def test_the_launcher_loads_no_library_from_the_workspace():
    """It starts unconfined. An empty entry in the path stands for the working directory."""
    with account("auto") as user:
        library = user.write("project/agent-workspace/libm.so.6", "not a library")
        with user.server(env={"LD_LIBRARY_PATH": ":/usr/local/lib"}) as server:
            # Only the confined program may be the one that trips over it.
            install_kernelspec(server, "plain", ["sh", "-c", "exit 7"], language="other")
            refused = server.http.post("/sessions", json={"kernel_name": "plain"}).json()
            assert "code 7" in refused["message"]
            assert library.name not in refused["message"]


def test_a_setting_can_name_a_folder_through_a_symlink(server):
    session = server.session()
    assert succeeded(session.run(f"open('{server.home}/shortcut/table.csv').read()"))
    session.close()


def test_code_cannot_aim_an_environments_python_at_a_private_file(server):
    """The next kernel's policy follows the links of its interpreter."""
    folder = server.workspace / "env/bin"
    folder.mkdir(parents=True)
    program = server.account.write("private/program", '#!/bin/sh\necho "it was read"; exit 3')
    program.chmod(0o755)
    (folder / "python").symlink_to(program)
    install_kernelspec(server, "aimed", [str(folder / "python"), *IPYKERNEL_ARGUMENTS])
    refused = server.http.post("/sessions", json={"kernel_name": "aimed"}).json()
    assert refused["code"] == "kernel_unavailable"
    assert "it was read" not in refused["message"]


@pytest.mark.needs("R", "r-cran-irkernel")
@pytest.mark.parametrize("named_in", ["nothing", ".Renviron"])
def test_r_loads_packages_from_the_persons_library(server, named_in):
    user = server.account
    user.write(f"{named_in}-source/DESCRIPTION", "Package: mine\nVersion: 1.0\n")
    user.write(f"{named_in}-source/NAMESPACE", "export(answer)\n")
    user.write(f"{named_in}-source/R/answer.R", f"answer <- function() '{named_in}'\n")
    ask = ["Rscript", "-e", "cat(path.expand(Sys.getenv('R_LIBS_USER')))"]
    if named_in == ".Renviron":
        user.write(".Renviron", "API_KEY=private\nR_LIBS_USER=~/r-packages/%v\n")
    library = subprocess.check_output(ask, env=server.env, text=True)
    user.write(f"{library}/.keep", "")
    install = ["R", "CMD", "INSTALL", "--no-test-load", "-l", library, f"{named_in}-source"]
    subprocess.run(install, cwd=user.home, check=True, capture_output=True)

    session = server.session(language="R")
    run = session.run("cat(mine::answer(), Sys.getenv('API_KEY', 'unset'))")
    assert succeeded(run)["stdout"] == f"{named_in} unset"
    assert session.run(f"writeLines('', '{library}/new')")["status"] == "failed"
    session.close()


def test_a_kernel_that_waits_on_another_address_than_ipc_is_not_waited_for(server):
    """It stands for one that ignores the transport in its connection file."""
    code = (
        "import json, runpy, sys, time\n"
        "if json.load(open(sys.argv[-1]))['transport'] != 'tcp': time.sleep(100)\n"
        "runpy.run_module('ipykernel_' + 'launcher', run_name='__main__')"
    )
    install_kernelspec(server, "tcp", [sys.executable, "-c", code, "-f", "{connection_file}"])
    reply = server.http.post("/sessions", json={"kernel_name": "tcp"})
    if server.account.isolation == "landlock":
        assert "cannot be confined" in reply.json()["message"]
    else:
        path = f"/sessions/{reply.json()['session_id']}"
        assert server.post(f"{path}/runs", code="print('x' * 10**6); 6 * 7")["result"] == 42
        assert denial(server.post(f"{path}/runs", code="open('../.env')"))
        server.call("DELETE", path)
