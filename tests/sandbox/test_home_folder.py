"""What a kernel needs from the person's home folder, and no more."""

import subprocess
import sys

import pytest

from ..support.account import account, denial, succeeded
from ..support.runs import install_kernelspec

KERNEL = ["-m", "ipykernel_launcher", "-f", "{connection_file}"]


@pytest.fixture(scope="module", params=["bubblewrap", "landlock"])
def server(request, require):
    require(request.param)
    with account(request.param) as made:
        (made.home / "shortcut").symlink_to("datasets")
        with made.server(read_paths=["~/shortcut"]) as started:
            yield started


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
    install_kernelspec(server, "aimed", [str(folder / "python"), *KERNEL])
    refused = server.http.post("/sessions", json={"kernel_name": "aimed"}).json()
    assert refused["code"] == "kernel_unavailable"
    assert "it was read" not in refused["message"]


@pytest.mark.needs("R", "r-cran-irkernel")
@pytest.mark.parametrize("named_in", ["nothing", ".Renviron"])
def test_r_loads_packages_from_the_persons_library(server, named_in):
    made = server.account
    made.write(f"{named_in}-source/DESCRIPTION", "Package: mine\nVersion: 1.0\n")
    made.write(f"{named_in}-source/NAMESPACE", "export(answer)\n")
    made.write(f"{named_in}-source/R/answer.R", f"answer <- function() '{named_in}'\n")
    ask = ["Rscript", "-e", "cat(path.expand(Sys.getenv('R_LIBS_USER')))"]
    if named_in == ".Renviron":
        made.write(".Renviron", "API_KEY=private\nR_LIBS_USER=~/r-packages/%v\n")
    library = subprocess.check_output(ask, env=server.env, text=True)
    made.write(f"{library}/.keep", "")
    install = ["R", "CMD", "INSTALL", "--no-test-load", "-l", library, f"{named_in}-source"]
    subprocess.run(install, cwd=made.home, check=True, capture_output=True)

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
