"""The examples in the docs run. `bash` and `python` blocks are the reader's own, and run beside a
server; `sh` and `py` blocks are an agent's, and run in a session."""

import asyncio
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import mcp
import pytest
from traitlets.config import Config

from jupyter_exec_agent.settings import ExecAgentSettings

from .support.server import Server

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
# These install, benchmark or start another application. Their MCP commands are tried below.
NOT_RUN = re.compile(
    r"(scripts/|pip |sudo |sshpyk |claude |codex |python (-m )?benchmarks|npm |jupyter lab\b)"
)


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    started = Server(tmp_path_factory.mktemp("docs")).start()
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    started.env |= {"JUPYTER_URL": started.url, "PATH": path}
    yield started
    started.stop()


def check_configuration(code):
    config = Config()
    exec(code, {"c": config})
    assert set(config.ExecAgentApp) <= set(ExecAgentSettings.class_trait_names(config=True))
    ExecAgentSettings(**config.ExecAgentApp)


@pytest.mark.needs("curl", "curl")
@pytest.mark.needs("jq", "jq")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_a_pages_examples_run(server, session, page):
    for language, code in blocks(page):
        if language == "json":
            json.loads(code)
        elif language in ("py", "sh"):
            run = session.run("set -e\n" * (language == "sh") + code, language=language)
            assert run["status"] == "completed", (code, run)
        elif language == "python" and re.search(r"(?m)^c\.\w+\.", code):
            check_configuration(code)
        elif language in ("python", "bash"):
            script = "".join(line for line in code.splitlines(True) if not NOT_RUN.match(line))
            command = (
                [sys.executable, "-c", code] if language == "python" else ["bash", "-ec", script]
            )
            done = subprocess.run(
                command, env=server.env, cwd=server.root, capture_output=True, text=True
            )
            assert done.returncode == 0, (code, done.stdout, done.stderr)


def test_each_clients_snippet_starts_the_mcp_server(server):
    commands = []
    for language, code in blocks(ROOT / "docs/agents.md"):
        commands += [tuple(shlex.split(line)) for line in re.findall(r" mcp add \w+ -- (.*)", code)]
        if language == "json":
            [servers] = json.loads(code).values()
            commands.append((servers["jupyter"]["command"], *servers["jupyter"]["args"]))
    assert len(commands) == 4

    async def tools_of(program, *arguments):
        arguments = [word.replace("${workspaceFolder}", str(server.root)) for word in arguments]
        async with mcp.Client(
            mcp.StdioServerParameters(
                command=program, args=arguments, env=server.env, cwd=server.root
            )
        ) as client:
            return [tool.name for tool in (await client.list_tools()).tools]

    for command in set(commands):
        assert "execution_run" in asyncio.run(tools_of(*command))


def test_the_reference_is_current():
    for page, text in runpy.run_path(str(ROOT / "scripts/reference.py"))["pages"]().items():
        assert page.read_text() == text, "Run: python scripts/reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
