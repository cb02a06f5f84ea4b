"""Which environment a kernelspec's command means, worked out without running it."""

import os
from pathlib import Path

import pytest
from jupyter_client.kernelspec import KernelSpec

from jupyter_exec_agent.sandbox.confinement import Confinement
from jupyter_exec_agent.settings import ExecAgentSettings, Paths

from ...support.account import account


@pytest.fixture(scope="module")
def user(require):
    require("bubblewrap")
    with account("bubblewrap") as user, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(user.home))
        for name in ("envs/a b", "envs/plain", "project/.venv"):
            user.write(f"{name}/pyvenv.cfg", "")
            user.write(f"{name}/bin/activate", "")
            user.write(f"{name}/bin/python", "").chmod(0o755)
        for name in ("miniconda", "miniconda/envs/lab", "elsewhere/listed"):
            user.write(f"{name}/conda-meta/history", "")
        user.write("miniconda/etc/profile.d/conda.sh", "")
        user.write("miniconda/bin/activate", "")
        user.write("miniconda/bin/conda", "").chmod(0o755)
        user.write(".conda/environments.txt", f"{user.home}/elsewhere/listed\n")
        user.write("project/agent-workspace/keep", "")
        settings = ExecAgentSettings(isolation="bubblewrap")
        user.confinement = Confinement(settings, Paths.of(settings, user.home / "project"))
        yield user


def read(user, argv, language="python", **env):
    spec = KernelSpec(argv=list(map(str, argv)), language=language, env=env)
    command = user.confinement.command(spec, user.home / "project/agent-workspace")
    return command, user.confinement.policy(command)


@pytest.mark.parametrize(
    ("script", "environment"),
    [
        ('. "$HOME/envs/a b/bin/activate" && exec python "$@"', "envs/a b"),
        ("E=${CHOICE:-~/envs/plain}\nsource ${E}/bin/activate  # don't ask", "envs/plain"),
        (
            'D="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"\n. "$D/envs/plain/bin/activate"',
            "envs/plain",
        ),
        ("cd `dirname $0`\nexec nice -n 5 \\\n  ../envs/plain/bin/python", "envs/plain"),
        (
            "if [ -d ~/envs/plain ]; then export PATH=~/envs/plain/bin:$PATH; fi; python",
            "envs/plain",
        ),
        ("source .venv/bin/activate\r\n", "project/.venv"),
        (". ~/miniconda/etc/profile.d/conda.sh; conda activate lab", "miniconda/envs/lab"),
        ('eval "$(~/miniconda/bin/conda shell.bash hook)"; conda activate', "miniconda"),
        ("source ~/miniconda/bin/activate lab", "miniconda/envs/lab"),
        ("~/miniconda/bin/conda run --no-capture-output --name=listed python", "elsewhere/listed"),
    ],
)
def test_a_script_opens_the_environment_that_it_activates(user, script, environment):
    file = user.write("bin/kernel", f"#!/usr/bin/env bash\n{script}")
    file.chmod(0o755)
    for argv in ([file], ["bash", "-eo", "pipefail", file]):
        command, policy = read(user, argv)
        assert command.dependencies.environments[-1] == user.home / environment
        assert policy.access(user.home / environment / "lib") == "read"
        assert policy.access(user.home / "diary.txt") is None


def test_a_kernelspecs_path_can_name_the_persons_home(user):
    command, _ = read(user, ["env", "python"], PATH="${HOME}/envs/plain/bin:${PATH}")
    assert command.dependencies.environments == [user.home / "envs/plain"]


def test_files_that_a_script_reads_stay_hidden(user):
    script = "source ~/diary.txt; cat ~/datasets/table.csv; cd ~/results; KEY=~/project/.env python"
    _, policy = read(user, ["sh", "-c", script])
    for name in ("diary.txt", "datasets/table.csv", "results", "project/.env"):
        assert policy.access(user.home / name) is None


def test_a_file_that_code_can_write_opens_nothing(user):
    workspace = user.home / "project/agent-workspace"
    user.write("private/program", "").chmod(0o755)
    user.write("private/package/settings.py", "")
    user.write(workspace / "setup.sh", "NEXT=~/private/program; . ~/envs/plain/bin/activate")
    user.write(workspace / "env/pyvenv.cfg", f"home = {user.home}/private/bin")
    user.write(workspace / "env/lib/python3/site-packages/a.pth", f"{user.home}/private/package")
    (workspace / "link").symlink_to(user.home / "envs/plain")
    os.mkfifo(workspace / "fifo")
    _, plain = read(user, ["sh", "-c", "true"])
    for script in ("setup.sh; exec $NEXT", "env/bin/activate", "link/bin/activate", "fifo"):
        _, policy = read(user, ["sh", "-c", f". {workspace}/{script}"])
        assert {path for path in policy.read if path.is_relative_to(user.home)} <= {*plain.read}


def test_a_script_that_runs_itself_is_read_to_an_end(user):
    file = user.write("bin/loop", '#!/bin/sh\nA=$A$A$0\n"$0"; "$0"; "$0"')
    file.chmod(0o755)
    assert file in read(user, [file])[0].dependencies.programs


def test_a_pyenv_shim_opens_pyenv_and_the_projects_choice_of_version(user):
    choice = user.write("project/.python-version", "3.12")
    python = user.write(".pyenv/versions/3.12/bin/python", "")
    user.write(".pyenv/libexec/pyenv", "").chmod(0o755)
    text = '#!/bin/sh\nexport PYENV_ROOT=~/.pyenv\nexec "$PYENV_ROOT/libexec/pyenv" exec python'
    shim = user.write(".pyenv/shims/python", text)
    shim.chmod(0o755)
    command, policy = read(user, ["env", "python"], PATH=f"{shim.parent}:/usr/bin")
    assert (policy.access(python), policy.access(choice)) == ("read", "read")
    assert command.dependencies.start_folder == choice.parent


def test_a_path_that_cannot_be_examined_is_skipped(user):
    command, _ = read(user, [f"/{'x' * 300}/bin/python", "-m", "ipykernel"])
    assert command.dependencies.programs == []


def test_julia_reads_the_persons_packages_and_not_their_tokens(user):
    package = user.write(".julia/packages/IJulia/src/kernel.jl", "")
    token = user.write(".julia/servers/example/auth.toml", "")
    command, policy = read(user, ["julia", package], language="julia")
    assert (policy.access(package), policy.access(token)) == ("read", None)
    writable, persons, bundled = command.env["JULIA_DEPOT_PATH"].split(":")
    assert policy.access(Path(writable)) == "write"
    assert (persons, bundled) == (f"{user.home}/.julia", "")
