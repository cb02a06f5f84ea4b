"""Kernelspecs of people's own environments run their own interpreter, confined."""

import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from jupyter_exec_agent.sandbox.backends import CONFINING_BACKENDS

from ...support.account import SECRET, account, succeeded
from ...support.runs import install_kernelspec
from ...support.server import wait_for
from .environments import (
    IPYKERNEL_ARGUMENTS,
    MAMBA_ROOT,
    UV,
    conda_environment,
    lab_environment,
    uv_project,
    uv_pythons,
)

pytestmark = [
    pytest.mark.integration,
    pytest.mark.needs("micromamba", "micromamba"),
    pytest.mark.timeout(600),
]

REPORT_FACTS = """
import os, shutil, sys, agent_tools, mine
def opens(path):
    try: open(path).close()
    except OSError: return False
    return True
dict(
    prefix=sys.prefix, cwd=os.getcwd(), home=os.environ["HOME"], pytest=shutil.which("pytest"),
    path=sys.path, opened=[p for p in {private!r} if opens(p)], tools=bool(shutil.which("tools")),
)"""


@pytest.fixture(scope="module")
def home():
    with account("auto") as user:
        shutil.rmtree(user.home / "project/.venv")
        conda = lab_environment()
        pythons = uv_pythons(conda)
        (user.home / "miniforge").symlink_to(conda)
        user.write("project/agent-workspace/mine.py", "")
        user.write("other/.env", SECRET)
        user.write(".condarc", f"# {SECRET}\n")
        yield SimpleNamespace(
            account=user,
            path=user.home,
            conda=conda,
            venv=uv_project(user.home / "other", pythons, "ipykernel", "pytest"),
            project=uv_project(user.home / "project", pythons, "ipykernel", "pytest"),
            deno=conda_environment("deno", "deno"),
        )


@pytest.fixture(scope="module", params=CONFINING_BACKENDS)
def server(request, require, home):
    require(request.param)
    shutil.rmtree(home.path / "data/kernels", ignore_errors=True)
    env = {"VIRTUAL_ENV": sys.prefix, "PATH": f"{Path(UV).parent}:{os.environ['PATH']}"}
    env["MAMBA_ROOT_PREFIX"] = str(MAMBA_ROOT)
    home.account.write("allowed/setup.sh", f". {home.venv}/bin/activate\n")
    settings = {"isolation": request.param, "read_paths": ["~/allowed"], "max_processes": 16}
    with home.account.server(env=env, **settings) as started:
        yield started


def script(home, name, text):
    path = home.account.write(name, f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)
    return [str(path), *IPYKERNEL_ARGUMENTS]


def kernelspec(server, argv, **spec):
    name = f"kernel-{len(list((server.home / 'data').glob('kernels/*')))}"
    install_kernelspec(server, name, list(map(str, argv)), **spec)
    return name


def refusal(server, argv, **spec):
    reply = server.http.post("/sessions", json={"kernel_name": kernelspec(server, argv, **spec)})
    assert (reply.status_code, reply.json().get("code")) == (503, "kernel_unavailable"), reply.text
    assert server.get(f"{server.url}api/kernels") == []
    return reply.json()


# Each gives a kernelspec's argv, and the environment that it must end in.
KERNELSPECS = {
    "uv-venv": lambda home: ([home.venv / "bin/python", *IPYKERNEL_ARGUMENTS], home.venv),
    "conda": lambda home: ([home.conda / "bin/python", *IPYKERNEL_ARGUMENTS], home.conda),
    "uv-run": lambda home: (
        ["uv", "run", "--with", "ipykernel", "python", *IPYKERNEL_ARGUMENTS],
        home.project,
    ),
    "uv-run-project": lambda home: (
        [UV, "run", "--project", home.venv.parent, "python", *IPYKERNEL_ARGUMENTS],
        home.venv,
    ),
    "micromamba-run": lambda home: (
        ["micromamba", "run", "-n", home.conda.name, "python", *IPYKERNEL_ARGUMENTS],
        home.conda,
    ),
    "env": lambda home: (
        ["/usr/bin/env", f"PATH={home.venv}/bin:/bin", "python", *IPYKERNEL_ARGUMENTS],
        home.venv,
    ),
    "activate": lambda home: (
        script(home, "bin/k1", 'source ~/other/.venv/bin/activate\nunset PYTHONPATH\npython "$@"'),
        home.venv,
    ),
    "micromamba-activate": lambda home: (
        script(
            home,
            "bin/k2",
            f'eval "$(micromamba shell hook -s bash)"\nmicromamba activate {home.conda.name}\n'
            'export DATA="$HOME/datasets"\nexec python "$@"',
        ),
        home.conda,
    ),
    "conda-activate": lambda home: (
        script(
            home,
            "bin/k5",
            'source ~/miniforge/etc/profile.d/conda.sh\nconda activate base\npython "$@"',
        ),
        home.conda,
    ),
    "allowed-file": lambda home: (
        [
            "bash",
            "-c",
            f"source {home.path}/allowed/setup.sh; exec python {' '.join(IPYKERNEL_ARGUMENTS)}",
        ],
        home.venv,
    ),
}


@pytest.mark.parametrize("kind", KERNELSPECS)
def test_a_kernelspec_runs_its_own_python_confined(server, home, kind):
    argv, prefix = KERNELSPECS[kind](home)
    session = server.session(kernel_name=kernelspec(server, argv))
    private = [f"{home.path}/{name}" for name in ("diary.txt", "other/.env", ".condarc")]
    facts = succeeded(session.run(REPORT_FACTS.format(private=private)))["result"]
    session.close()
    assert not [entry for entry in facts.pop("path") if entry.startswith(sys.prefix)]
    assert facts == {
        "prefix": str(prefix),
        "cwd": str(server.workspace),
        "home": str(server.workspace / ".exec_agent/home"),
        "pytest": str(prefix / "bin/pytest"),
        "tools": True,
        "opened": [],
    }


def test_files_in_the_workspace_do_not_stop_a_wrapper_that_starts_there(home):
    user = home.account
    files = [user.write(f"project/{name}.py", "raise SystemExit") for name in ("types", "zmq")]
    files.append(user.write("project/mine.py", "VALUE = 3"))
    with user.server(sandbox_dir=".", state_dir=str(home.path / "second-record")) as server:
        session = server.session(
            kernel_name=kernelspec(server, [UV, "run", "python", *IPYKERNEL_ARGUMENTS])
        )
        run = session.run("import mine, sys; [mine.VALUE, sys.prefix]")
    for file in files:
        file.unlink()
    assert succeeded(run)["result"] == [3, str(home.project)]


def test_uv_names_the_interpreter_through_its_minor_version_link(home):
    """The other tests here rely on this layout."""
    target = (home.venv / "bin/python").readlink()
    assert target.parents[1].is_symlink()


def test_the_environments_programs_come_first_in_a_shell(server, home):
    name = kernelspec(server, [home.venv / "bin/python", *IPYKERNEL_ARGUMENTS])
    session = server.session(kernel_name=name, language="shell")
    test = "import sys\ndef test(): print('in', sys.prefix)"
    code = f'cd "$TMPDIR"; echo "{test}" > test_it.py; pytest -qs test_it.py'
    assert f"in {home.venv}\n" in succeeded(session.run(code))["stdout"]
    session.close()


@pytest.mark.parametrize("kind", ["uv-run", "micromamba-run"])
def test_a_cancel_keeps_the_variables_of_a_kernel_beneath_a_wrapper(server, home, kind):
    session = server.session(kernel_name=kernelspec(server, KERNELSPECS[kind](home)[0]))
    job = session.job("import time; kept = 3; print('waiting', flush=True); time.sleep(100)")
    wait_for(lambda: server.get(f"/runs/{job['job_id']}")["stdout"])
    server.post(f"{session.path}/cancel")
    wait_for(lambda: server.get(session.path)["state"] != "busy")
    assert session.run("kept")["result"] == 3
    session.close()


def test_the_limits_cover_the_orphans_of_a_kernel_beneath_a_wrapper(server, home):
    session = server.session(kernel_name=kernelspec(server, KERNELSPECS["activate"](home)[0]))
    run = session.run("for n in {1..20}; do (sleep 60 &); done; sleep 60", language="shell")
    assert run["error"]["type"] == "ProcessLimit"
    session.close()


@pytest.mark.parametrize("on_error", ["|| exit", "2>/dev/null"])
def test_a_wrapper_that_needs_a_hidden_file_is_refused_with_its_path(server, home, on_error):
    setup = home.account.write("private/setup.sh", f". {home.venv}/bin/activate\n")
    argv = script(home, "bin/k3", f'source {setup} {on_error}\nexec python "$@"')
    refused = refusal(server, argv)
    assert str(setup) in refused["message"]
    assert f"{setup} to read_paths" in refused["hint"]


def test_an_environment_that_a_script_works_out_is_named_if_it_is_hidden(server, home):
    home.account.write("allowed/chosen", str(home.venv))
    text = f'PATH="$(cat {home.path}/allowed/chosen)/bin:$PATH"\nexec python "$@"'
    assert f"{home.venv} to read_paths" in refusal(server, script(home, "bin/k6", text))["hint"]


def test_a_failed_activation_does_not_end_in_the_servers_python(server, home):
    argv = script(home, "bin/k4", f'source {home.path}/removed/bin/activate\nexec python "$@"')
    assert f"{home.path}/removed" in refusal(server, argv)["message"]


def test_what_code_can_write_opens_nothing_to_its_next_kernel(server, home):
    text = f'source {home.venv}/bin/activate\nexec python "$@"'
    assert (
        str(home.venv) in refusal(server, script(home, "project/agent-workspace/k", text))["hint"]
    )


def test_deno_starts_or_is_told_why_it_cannot_be_confined(server, home):
    argv = [home.deno / "bin/deno", "jupyter", "--kernel", "--conn", "{connection_file}"]
    if server.get("/info")["isolation"]["backend"] == "landlock":
        refused = refusal(server, argv, language="typescript")
        assert "cannot be confined" in refused["message"]
        assert "bubblewrap" in refused["hint"]
        return
    session = server.session(kernel_name=kernelspec(server, argv, language="typescript"))
    assert session.created["isolation"]["network"] is False
    assert succeeded(session.run("console.log(6 * 7)"))["stdout"].strip().count("42") == 1
    assert session.run(f"Deno.readTextFileSync('{home.path}/diary.txt')")["status"] == "failed"
    session.close()
