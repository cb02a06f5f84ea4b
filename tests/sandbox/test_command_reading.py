"""Which environment a kernelspec's command means, worked out without running it."""

import os
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jupyter_client.kernelspec import KernelSpec

from jupyter_exec_agent.sandbox.confinement import Confinement
from jupyter_exec_agent.sandbox.filesystem import symlinks_followed
from jupyter_exec_agent.sandbox.kernelspec import shell_words
from jupyter_exec_agent.settings import ExecAgentSettings, Paths

from ..support.account import account


@pytest.fixture(scope="module")
def made(require):
    require("bubblewrap")
    with account("bubblewrap") as made, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(made.home))
        for name in ("envs/a b", "envs/plain", "project/.venv"):
            made.write(f"{name}/pyvenv.cfg", "")
            made.write(f"{name}/bin/activate", "")
            made.write(f"{name}/bin/python", "").chmod(0o755)
        for name in ("miniconda", "miniconda/envs/lab", "elsewhere/listed"):
            made.write(f"{name}/conda-meta/history", "")
        made.write("miniconda/etc/profile.d/conda.sh", "")
        made.write("miniconda/bin/activate", "")
        made.write("miniconda/bin/conda", "").chmod(0o755)
        made.write(".conda/environments.txt", f"{made.home}/elsewhere/listed\n")
        made.write("project/agent-workspace/keep", "")
        settings = ExecAgentSettings(isolation="bubblewrap")
        made.confinement = Confinement(settings, Paths.of(settings, made.home / "project"))
        yield made


def read(made, argv, language="python", **env):
    spec = KernelSpec(argv=list(map(str, argv)), language=language, env=env)
    command = made.confinement.command(spec, made.home / "project/agent-workspace")
    return command, made.confinement.policy(command)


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
def test_a_script_opens_the_environment_that_it_activates(made, script, environment):
    file = made.write("bin/kernel", f"#!/usr/bin/env bash\n{script}")
    file.chmod(0o755)
    for argv in ([file], ["bash", "-eo", "pipefail", file]):
        command, policy = read(made, argv)
        assert command.found.environments[-1] == made.home / environment
        assert policy.access(made.home / environment / "lib") == "read"
        assert policy.access(made.home / "diary.txt") is None


def test_a_kernelspecs_path_can_name_the_persons_home(made):
    command, _ = read(made, ["env", "python"], PATH="${HOME}/envs/plain/bin:${PATH}")
    assert command.found.environments == [made.home / "envs/plain"]


def test_files_that_a_script_reads_stay_hidden(made):
    script = "source ~/diary.txt; cat ~/datasets/table.csv; cd ~/results; KEY=~/project/.env python"
    _, policy = read(made, ["sh", "-c", script])
    for name in ("diary.txt", "datasets/table.csv", "results", "project/.env"):
        assert policy.access(made.home / name) is None


def test_nothing_is_opened_on_the_word_of_a_file_that_code_can_write(made):
    workspace = made.home / "project/agent-workspace"
    made.write("private/program", "").chmod(0o755)
    made.write("private/package/settings.py", "")
    made.write(workspace / "setup.sh", "NEXT=~/private/program; . ~/envs/plain/bin/activate")
    made.write(workspace / "env/pyvenv.cfg", f"home = {made.home}/private/bin")
    made.write(workspace / "env/lib/python3/site-packages/a.pth", f"{made.home}/private/package")
    (workspace / "link").symlink_to(made.home / "envs/plain")
    os.mkfifo(workspace / "fifo")
    _, plain = read(made, ["sh", "-c", "true"])
    for script in ("setup.sh; exec $NEXT", "env/bin/activate", "link/bin/activate", "fifo"):
        _, policy = read(made, ["sh", "-c", f". {workspace}/{script}"])
        assert {path for path in policy.read if path.is_relative_to(made.home)} <= {*plain.read}


def test_a_script_that_runs_itself_is_read_to_an_end(made):
    file = made.write("bin/loop", '#!/bin/sh\nA=$A$A$0\n"$0"; "$0"; "$0"')
    file.chmod(0o755)
    assert file in read(made, [file])[0].found.programs


def test_a_pyenv_shim_opens_pyenv_and_the_projects_choice_of_version(made):
    choice = made.write("project/.python-version", "3.12")
    python = made.write(".pyenv/versions/3.12/bin/python", "")
    made.write(".pyenv/libexec/pyenv", "").chmod(0o755)
    text = '#!/bin/sh\nexport PYENV_ROOT=~/.pyenv\nexec "$PYENV_ROOT/libexec/pyenv" exec python'
    shim = made.write(".pyenv/shims/python", text)
    shim.chmod(0o755)
    command, policy = read(made, ["env", "python"], PATH=f"{shim.parent}:/usr/bin")
    assert (policy.access(python), policy.access(choice)) == ("read", "read")
    assert command.found.start_folder == choice.parent


def test_a_path_that_cannot_be_examined_is_passed_over(made):
    command, _ = read(made, [f"/{'x' * 300}/bin/python", "-m", "ipykernel"])
    assert command.found.programs == []


def test_julia_reads_the_persons_packages_and_not_their_tokens(made):
    package = made.write(".julia/packages/IJulia/src/kernel.jl", "")
    token = made.write(".julia/servers/example/auth.toml", "")
    command, policy = read(made, ["julia", package], language="julia")
    assert (policy.access(package), policy.access(token)) == ("read", None)
    writable, persons, bundled = command.env["JULIA_DEPOT_PATH"].split(":")
    assert policy.access(Path(writable)) == "write"
    assert (persons, bundled) == (f"{made.home}/.julia", "")


def test_every_link_on_the_way_to_a_file_is_found(tmp_path):
    (tmp_path / "real/bin").mkdir(parents=True)
    links = {"first": tmp_path / "second/bin", "second": "real", "real/bin/up": "../../real"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    assert list(symlinks_followed(tmp_path / "first/up/file")) == [
        tmp_path / name for name in links
    ]


@given(st.text("$(){}`'\"\\~/:-=;&|# \ncd0"))
def test_any_text_can_be_split(script):
    assert all(shell_words.commands(script, {"HOME": "/home", "PWD": "."}))


@given(st.lists(st.text("ab /'\"=", min_size=1), min_size=1, max_size=4))
def test_quoted_words_come_back_whole(words):
    assert list(shell_words.commands(shlex.join(words), {"HOME": "/", "PWD": "."})) == [words]
