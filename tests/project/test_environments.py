"""Fixing a bug in real uv, venv and conda projects, each in its own environment."""

import asyncio
import os
import re
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from jupyter_exec_agent.sandbox.backends import CONFINING_BACKENDS

from ..api.mcp_client import connect
from ..sandbox.kernelspec.environments import (
    REPOSITORY,
    UV,
    lab_environment,
    micromamba_create,
    one_at_a_time,
    run,
    uv_pythons,
)
from ..support.commands import json_report
from ..support.network import SealedServer, add_wheel
from ..support.server import notices, wait_for
from ..support.trees import write_tree
from .conftest import FILES, PRICES, git, make_repository, shell

pytestmark = [
    pytest.mark.integration,
    pytest.mark.needs("micromamba", "micromamba"),
    pytest.mark.timeout(600),
]


def install(project, environment, *packages):
    pinned = ["--constraint", REPOSITORY / "constraints.txt"]
    python = ["--python", environment / "bin/python"]
    run(UV, "pip", "install", *python, *pinned, *packages, "--editable", ".", cwd=project)


def make_uv_environment(project):
    pythons = uv_pythons(lab_environment())
    run(
        UV,
        "venv",
        "--managed-python",
        "--python",
        "3.12",
        cwd=project,
        UV_PYTHON_INSTALL_DIR=pythons,
    )
    return project / ".venv"


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    """Each kind's environment. The venv has the server's Python, and no ipykernel."""
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in ("uv", "venv", "conda")}
    for folder in folders.values():
        make_repository(folder, {**FILES, ".ruff.toml": 'lint.select = ["F"]\n'})
    uv = make_uv_environment(folders["uv"])
    install(uv.parent, uv, "ipykernel", "pytest")
    venv = folders["venv"] / ".venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    install(venv.parent, venv, "pytest", "ruff", "mypy")
    conda = folders["conda"] / ".conda"
    source = lab_environment()
    with one_at_a_time():
        micromamba_create("--prefix", conda, "--clone", source)
    install(conda.parent, conda)
    return {"uv": uv, "venv": venv, "conda": conda}


def stamps(folder):
    files = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {file: os.lstat(file).st_mtime_ns for file in files}


async def fix_the_bug(server):
    """The five calls, as a model makes them. Returns the text of each reply."""
    async with connect(server) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content[0].text
            return result.content[0].text

        created = await call("execution_session_create", project=True)
        session = {"session_id": created.partition(":")[0]}
        asked = await call(
            "execution_request_access", **session, write=["src"], read=[".git"], reason="To fix it."
        )
        in_project = {**session, "root": "project"}
        found = await call("search_text", **in_project, pattern="def total", context=2)
        edited = await call(
            "edit_file", **in_project, path="src/shop/prices.py", old="+ disc", new="- disc"
        )
        code = "pytest -q && git status --short && git diff"
        tested = await call("execution_run", **session, language="shell", code=code)
    return created, asked, found, edited, tested


@pytest.mark.parametrize("backend", CONFINING_BACKENDS)
@pytest.mark.parametrize("kind", ["uv", "venv", "conda"])
def test_a_bug_is_fixed_in_five_calls_and_one_approval(
    start_server, require, projects, kind, backend
):
    require(backend)
    environment = projects[kind]
    root = environment.parent
    git(root, "checkout", "--quiet", ".")
    untouched = stamps(environment)
    server = start_server(root=root, isolation=backend)
    with ThreadPoolExecutor() as pool:
        agent = pool.submit(asyncio.run, fix_the_bug(server))
        wait_for(lambda: agent.done() or server.get("/access-requests")["access_requests"])
        assert not agent.done(), agent.result()
        [request] = server.get("/access-requests")["access_requests"]
        server.decide(request, scope="session")
        created, asked, found, edited, tested = agent.result()

    assert f"{environment}/bin/python" in created
    assert 'write=["."], read=[".git"]' in created
    assert "approved" in asked
    assert "src/shop/prices.py:2-     return sum(prices) + discount" in found
    hunk = "-    return sum(prices) + discount\n+    return sum(prices) - discount"
    assert hunk in edited
    assert re.search(r"1 passed in \S+\n M src/shop/prices.py\ndiff --git", tested)
    assert tested.endswith(hunk)
    assert git(root, "status", "--short", "--ignored").split("\n") == [
        " M src/shop/prices.py",
        *(f"!! {name}" for name in sorted([f"{environment.name}/", ".env"])),
        "!! agent-notebooks/",
        "!! agent-workspace/",
        "",
    ]

    session_id = request["session_id"]
    facts = server.post(
        f"/sessions/{session_id}/runs",
        code="import importlib.util, os, shop, shutil, sys\n"
        "[sys.prefix, os.getcwd(), shop.__file__, shutil.which('python'), shutil.which('pytest'),"
        " bool(importlib.util.find_spec('tornado')), bool(importlib.util.find_spec('pandas'))]",
    )["result"]
    programs = [f"{environment}/bin/{name}" for name in ("python", "pytest")]
    assert facts == [
        str(environment),
        str(root),
        f"{root}/src/shop/__init__.py",
        *programs,
        True,
        False,
    ]

    if kind == "venv":
        code = "ruff check && ruff format --check && mypy src && ! python -c 'import tornado' 2>&-"
        checked = server.post(f"/sessions/{session_id}/runs", language="shell", code=code)
        assert (checked["status"], checked["stderr"], checked["changes"]) == ("completed", "", [])
    runs = server.get(f"/sessions/{session_id}/runs")["runs"]
    server.post(f"/sessions/{session_id}/restore", only_run=runs[-1]["run_id"], files=True)
    assert (root / "src/shop/prices.py").read_text() == PRICES
    assert stamps(environment) == untouched
    server.stop()
    shutil.rmtree(root / "agent-notebooks")


def test_a_fork_and_a_replay_have_the_projects_folder_and_python(start_server, projects):
    environment = projects["venv"]
    server = start_server(root=environment.parent)
    session = server.session(project=True, cwd="tests")
    assert session.created["interpreter"].endswith("with a lent ipykernel")
    assert session.value("import os, shop\nnames = os.listdir()\nnames") == ["test_prices.py"]
    assert session.run("os.listdir()", cwd="src")["result"] == ["shop"]
    fork = session.fork()
    assert fork.value("import sys\n[sys.prefix, names == os.listdir()]") == [str(environment), True]
    server.post("/tools/write_file", session_id=session.id, path="notes.txt", content="")
    notebook = server.root / session.close()["notebook_path"]
    replay = json_report(server.home, "replay", notebook)
    assert [cell["outcome"] for cell in replay["cells"]] == ["same", "same", "skipped"]

    in_shell = server.session(project=True, language="shell")
    found = in_shell.run("which pytest jupyter-exec-agent; pip list")
    assert (found["stdout"], found["exit_code"]) == (f"{environment}/bin/pytest\n", 1)

    named = server.session(project=True, kernel_name="python3")
    assert named.created["interpreter"] == "the kernelspec python3"


def test_another_python_without_ipykernel_gets_it_by_one_request(projects, tmp_path):
    # A wheel of all that the uv project has stands in for ipykernel and its dependencies.
    [packages] = projects["uv"].glob("lib/*/site-packages")
    add_wheel(tmp_path / "wheels", "ipykernel", "1")
    [wheel] = tmp_path.glob("wheels/*/*.whl")
    with zipfile.ZipFile(wheel, "a") as archive:
        for file in packages.rglob("*"):
            name = file.relative_to(packages)
            if file.is_file() and not re.match(
                r"debugpy|jedi/third|.*\.(pth|dist-info)", str(name)
            ):
                archive.write(file, name)
    server = SealedServer(tmp_path / "home", env={"PIP_FIND_LINKS": str(wheel.parent)})
    write_tree(server.root, FILES)
    environment = make_uv_environment(server.root)
    untouched = stamps(environment)
    try:
        session = server.start().session(project=True)
        call = f'execution_request_access(session_id="{session.id}", packages=["ipykernel"]'
        assert (session.created["state"], notices(session.created)[0]) == (
            "stopped",
            "needs_ipykernel",
        )
        assert call in session.created["notices"][0]["message"]
        assert call in session.run("1")["error"]["message"]
        session.grant(packages=["ipykernel"])
        first = session.run("import sys; sys.prefix")
        assert (first["result"], "fresh_kernel" in notices(first)) == (str(environment), False)
        assert shell(session, "python -V")["stdout"].startswith("Python 3.12")
    finally:
        server.stop()
    assert stamps(environment) == untouched
