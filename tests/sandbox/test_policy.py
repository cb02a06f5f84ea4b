"""Machines and layouts other than this one, tried with a plain process in place of a kernel."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from jupyter_exec_agent.errors import IsolationUnavailable
from jupyter_exec_agent.sandbox import launcher, policy_builder
from jupyter_exec_agent.sandbox.confinement import BACKENDS, KERNELS_PREFIX, Confinement
from jupyter_exec_agent.settings import ExecAgentSettings, Paths

from ..support.account import account

TRY = """
def works(code):
    try: exec(code)
    except OSError: return False
    return True
import os, socket, sys
print([works(code) for code in sys.argv[1:]])
"""


@pytest.fixture(params=BACKENDS)
def made(request, require, monkeypatch):
    require(request.param)
    with account(request.param) as made:
        monkeypatch.setenv("HOME", str(made.home))
        for name in ("config", "data", "runtime"):
            monkeypatch.setenv(f"JUPYTER_{name.upper()}_DIR", str(made.home / f".jupyter-{name}"))
        yield made


def confine(made, argv, root="project", lifeline=False, **options):
    settings = ExecAgentSettings(isolation=made.isolation, **options)
    paths = Paths.of(settings, made.home / root)
    paths.workspace.mkdir(exist_ok=True)
    confinement = Confinement(settings, paths)
    confinement.check()
    private = made.home / f"{KERNELS_PREFIX}test" / "mine"
    private.mkdir(parents=True)
    rules, env = confinement.policy(sys.executable), confinement.environment()
    return confinement.wrap(rules, argv, env, private, paths.workspace, lifeline=lifeline)


def which_work(made, *attempts, **options):
    command = confine(made, [sys.executable, "-c", TRY, *attempts], **options)
    printed = subprocess.check_output(command, cwd=made.home, text=True)
    return [word == "True" for word in printed.strip("[]\n").split(", ")]


def test_gpu_device_files_stay_usable(made, monkeypatch):
    gpu, disk = made.write("dev/nvidia0", ""), made.write("dev/sda", "")
    card = made.write("dev/dri/renderD128", "")
    monkeypatch.setattr(policy_builder, "DEVICES", made.home / "dev")
    opens = [f"open('{device}', 'r+b')" for device in (gpu, card, disk)]
    assert which_work(made, *opens) == [True, True, False]


def test_a_home_folder_as_the_project_keeps_its_dot_entries(made):
    key, runtime = made.write(".ssh/key", "k"), made.write(".jupyter-runtime/jpserver.json", "t")
    other = made.write(f"{KERNELS_PREFIX}test/other/kernel.json", "k")
    opens = [f"open('{path}')" for path in (made.home / "datasets/table.csv", key, runtime, other)]
    assert which_work(made, *opens, root=".") == [True, False, False, False]


def test_a_link_in_the_project_does_not_open_its_target(made):
    (made.home / "project/up").symlink_to("..")
    assert which_work(made, f"open('{made.home}/project/up/diary.txt')") == [False]


def test_a_package_installed_as_editable_is_readable_and_the_rest_of_its_checkout_is_not(
    made, monkeypatch
):
    made.write("env/site-packages/mine.pth", f"{made.home}/checkout\n")
    monkeypatch.syspath_prepend(made.home / "env/site-packages")
    for name in ("mine/__init__.py", "notes.txt", ".env"):
        made.write(f"checkout/{name}", "")
    found = which_work(
        made,
        f"sys.path.append('{made.home}/checkout'); import mine",
        f"open('{made.home}/checkout/notes.txt')",
        f"open('{made.home}/checkout/.env')",
    )
    assert found == [True, False, False]


def test_a_token_file_and_the_tools_are_hidden_wherever_they_are(made, monkeypatch):
    names = ("token", "mcp.json", "tools/deploy", "data.csv")
    paths = [made.write(f"project/{name}", "{}") for name in names]
    monkeypatch.setenv("JUPYTER_TOKEN_FILE", str(paths[0]))
    opens = [f"open('{path}')" for path in paths]
    found = which_work(made, *opens, mcp_servers="mcp.json", tools_dir="tools")
    assert found == [False, False, False, True]


@pytest.mark.parametrize("tools_dir", ["agent-workspace", "agent-workspace/not-yet", "."])
def test_tools_that_code_could_change_are_refused(made, tools_dir):
    with pytest.raises(IsolationUnavailable, match="run outside the sandbox"):
        confine(made, ["true"], tools_dir=tools_dir)


def test_the_servers_log_is_hidden(made):
    log = made.home / "project/nohup.out"
    code = (
        "from jupyter_exec_agent.sandbox.secret_paths import secret_paths; "
        "from jupyter_exec_agent.settings import ExecAgentSettings, Paths; "
        "print(*secret_paths(Paths.of(ExecAgentSettings(), '.')), sep='\\n')"
    )
    with log.open("w") as file:
        subprocess.run([sys.executable, "-c", code], stdout=file, cwd=log.parent, check=True)
    assert str(log) in log.read_text().splitlines()


def test_kernels_folders_are_kept_out_of_a_writable_tmp(made):
    settings = ExecAgentSettings(write_paths=[tempfile.gettempdir()])
    confinement = Confinement(settings, Paths.of(settings, made.home / "project"))
    assert not confinement.temporary_root().is_relative_to(Path(tempfile.gettempdir()))


@pytest.mark.parametrize("abi", [2, 4, 6])
def test_an_older_landlock_still_guards_files_the_network_and_the_server(
    made, monkeypatch, listener, abi
):
    if launcher.landlock_abi() < abi:
        pytest.skip(f"needs Landlock ABI {abi}")
    monkeypatch.setattr(launcher, "landlock_abi", lambda: abi)
    project = made.home / "project"
    found = which_work(
        made,
        f"open('{project}/data.csv'); open('{project}/agent-workspace/new', 'w')",
        f"open('{project}/data.csv', 'a')",
        f"open('{project}/.env')",
        f"socket.create_connection({listener.getsockname()})",
        f"os.kill({os.getpid()}, 0)",  # this process stands for the server
    )
    assert found == [True, False, False, False, False]


def test_a_kernel_ends_with_a_server_that_died_while_it_started(made):
    command = confine(made, ["sh", "-c", "setsid sleep 35 & sleep 35"], lifeline=True)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        # The pipe closes at once, and the output ends only when no process holds it any more.
        process.communicate(timeout=30)
    assert process.returncode == 137
