"""Each back end enforces the policy on unusual machines and layouts.

A plain Python process stands in for the kernel.
"""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from jupyter_exec_agent.errors import IsolationUnavailable
from jupyter_exec_agent.sandbox import launcher, policy_builder
from jupyter_exec_agent.sandbox.backends import CONFINING_BACKENDS
from jupyter_exec_agent.sandbox.confinement import Confinement
from jupyter_exec_agent.sandbox.private_folders import KERNELS_PREFIX
from jupyter_exec_agent.settings import ExecAgentSettings, Paths

from ...support.account import account

pytestmark = pytest.mark.integration

TRY_EACH_ARGUMENT = """
def works(code):
    try: exec(code)
    except OSError: return False
    return True
import os, socket, sys
print([works(code) for code in sys.argv[1:]])
"""


@pytest.fixture(params=CONFINING_BACKENDS)
def user(request, require, monkeypatch):
    require(request.param)
    with account(request.param) as user:
        monkeypatch.setenv("HOME", str(user.home))
        for name in ("config", "data", "runtime"):
            monkeypatch.setenv(f"JUPYTER_{name.upper()}_DIR", str(user.home / f".jupyter-{name}"))
        yield user


def confine(user, argv, root="project", lifeline=False, **options):
    settings = ExecAgentSettings(isolation=user.isolation, **options)
    paths = Paths.of(settings, user.home / root)
    paths.workspace.mkdir(exist_ok=True)
    confinement = Confinement(settings, paths)
    confinement.check()
    private = user.home / f"{KERNELS_PREFIX}test" / "mine"
    private.mkdir(parents=True)
    policy = confinement.policy(sys.executable)
    env = confinement.environment()
    return confinement.wrap(policy, argv, env, private, paths.workspace, lifeline=lifeline)


def which_work(user, *attempts, **options):
    """For each piece of Python, whether it runs in the sandbox without an OSError."""
    command = confine(user, [sys.executable, "-c", TRY_EACH_ARGUMENT, *attempts], **options)
    printed = subprocess.check_output(command, cwd=user.home, text=True)
    return [word == "True" for word in printed.strip("[]\n").split(", ")]


def test_gpu_device_files_stay_usable(user, monkeypatch):
    gpu, disk = user.write("dev/nvidia0", ""), user.write("dev/sda", "")
    card = user.write("dev/dri/renderD128", "")
    monkeypatch.setattr(policy_builder, "DEVICES", user.home / "dev")
    opens = [f"open('{device}', 'r+b')" for device in (gpu, card, disk)]
    assert which_work(user, *opens) == [True, True, False]


def test_a_home_folder_as_the_project_keeps_its_dot_entries(user):
    key, runtime = user.write(".ssh/key", "k"), user.write(".jupyter-runtime/jpserver.json", "t")
    other = user.write(f"{KERNELS_PREFIX}test/other/kernel.json", "k")
    opens = [f"open('{path}')" for path in (user.home / "datasets/table.csv", key, runtime, other)]
    assert which_work(user, *opens, root=".") == [True, False, False, False]


def test_a_link_in_the_project_does_not_open_its_target(user):
    (user.home / "project/up").symlink_to("..")
    assert which_work(user, f"open('{user.home}/project/up/diary.txt')") == [False]


def test_a_package_installed_as_editable_is_readable_and_the_rest_of_its_checkout_is_not(
    user, monkeypatch
):
    user.write("env/site-packages/mine.pth", f"{user.home}/checkout\n")
    monkeypatch.syspath_prepend(user.home / "env/site-packages")
    for name in ("mine/__init__.py", "notes.txt", ".env"):
        user.write(f"checkout/{name}", "")
    found = which_work(
        user,
        f"sys.path.append('{user.home}/checkout'); import mine",
        f"open('{user.home}/checkout/notes.txt')",
        f"open('{user.home}/checkout/.env')",
    )
    assert found == [True, False, False]


def test_a_token_file_and_the_tools_are_hidden_wherever_they_are(user, monkeypatch):
    names = ("token", "mcp.json", "tools/deploy", "data.csv")
    paths = [user.write(f"project/{name}", "{}") for name in names]
    monkeypatch.setenv("JUPYTER_TOKEN_FILE", str(paths[0]))
    opens = [f"open('{path}')" for path in paths]
    found = which_work(user, *opens, mcp_servers="mcp.json", tools_dir="tools")
    assert found == [False, False, False, True]


@pytest.mark.parametrize("tools_dir", ["agent-workspace", "agent-workspace/not-yet", "."])
def test_tools_that_code_could_change_are_refused(user, tools_dir):
    with pytest.raises(IsolationUnavailable, match="run outside the sandbox"):
        confine(user, ["true"], tools_dir=tools_dir)


def test_the_servers_log_is_hidden(user):
    log = user.home / "project/nohup.out"
    code = (
        "from jupyter_exec_agent.sandbox.secret_paths import secret_paths; "
        "from jupyter_exec_agent.settings import ExecAgentSettings, Paths; "
        "print(*secret_paths(Paths.of(ExecAgentSettings(), '.')), sep='\\n')"
    )
    with log.open("w") as file:
        subprocess.run([sys.executable, "-c", code], stdout=file, cwd=log.parent, check=True)
    assert str(log) in log.read_text().splitlines()


def test_kernels_folders_are_kept_out_of_a_writable_tmp(user):
    settings = ExecAgentSettings(write_paths=[tempfile.gettempdir()])
    confinement = Confinement(settings, Paths.of(settings, user.home / "project"))
    assert not confinement.temporary_root().is_relative_to(Path(tempfile.gettempdir()))


@pytest.mark.parametrize("abi", [2, 4, 6])
def test_an_older_landlock_still_guards_files_the_network_and_the_server(
    user, monkeypatch, listener, abi
):
    if launcher.landlock_abi() < abi:
        pytest.skip(f"needs Landlock ABI {abi}")
    monkeypatch.setattr(launcher, "landlock_abi", lambda: abi)
    project = user.home / "project"
    found = which_work(
        user,
        f"open('{project}/data.csv'); open('{project}/agent-workspace/new', 'w')",
        f"open('{project}/data.csv', 'a')",
        f"open('{project}/.env')",
        f"socket.create_connection({listener.getsockname()})",
        f"os.kill({os.getpid()}, 0)",  # this process stands for the server
    )
    assert found == [True, False, False, False, False]


@pytest.mark.parametrize("user", ["bubblewrap"], indirect=True)
@pytest.mark.parametrize("parent", ["/tmp", "/dev/shm"])
def test_a_socket_in_a_project_under_a_temporary_folder_is_stopped_from_abi_9(user, parent):
    is_stopped = launcher.landlock_abi() >= launcher.ABI_UNIX_SOCKETS
    with (
        tempfile.TemporaryDirectory(dir=parent) as root,
        socket.socket(socket.AF_UNIX) as listening,
    ):
        listening.bind(f"{root}/s")
        listening.listen()
        code = f"""
import multiprocessing, socket
with multiprocessing.Manager() as manager: manager.list()  # a socket in $TMPDIR works
try: socket.socket(socket.AF_UNIX).connect("{root}/s")
except OSError as error: print(type(error).__name__)
else: print("connected")
"""
        command = confine(user, [sys.executable, "-c", code], root=root)
        printed = subprocess.check_output(command, text=True)
        assert printed == ("PermissionError\n" if is_stopped else "connected\n")


def test_a_kernel_ends_with_a_server_that_died_while_it_started(user):
    command = confine(user, ["sh", "-c", "setsid sleep 35 & sleep 35"], lifeline=True)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        # The pipe closes at once, and the output ends only when no process holds it any more.
        process.communicate(timeout=30)
    assert process.returncode == 137
