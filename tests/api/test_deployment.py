"""A server as JupyterHub would run it: under a prefix, and with an authorizer."""

import re
from pathlib import Path

import httpx2
import pytest

from ..support.refusals import refused
from ..support.server import Server, wait_for
from .mcp_client import call, call_tools, text_of

pytestmark = pytest.mark.integration

READ_ONLY = {"Deny": "write execute"}
# Reached by POST, like every tool, though they change nothing.
READING_TOOLS = re.compile(
    r"/tools/(.*_(info|list|status|result|log|variables|read)|glob_.*|search_.*|read_.*)"
)


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    home = tmp_path_factory.mktemp("server")
    server = Server(
        home,
        root=home / "mes données (été)",
        config={"ServerApp": {"base_url": "/user/a/", "authorizer_class": "authorizer.ByHeader"}},
        env={"PYTHONPATH": str(Path(__file__).parent)},
        max_upload_bytes=1000,
    ).start()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def routes(hub):
    found = [
        (method.upper(), re.sub(r"\{\w+\}", "none", path))
        for path, methods in hub.get("/openapi.json")["paths"].items()
        for method in methods
    ]
    assert {("GET", "/info"), ("PUT", "/files/none"), ("POST", "/tools/execution_run")} < set(found)
    return found


@pytest.fixture
def anonymous(hub):
    with httpx2.Client(base_url=hub.http.base_url, trust_env=False, timeout=60) as client:
        yield client


def test_every_route_needs_the_token(anonymous, routes):
    for headers in ({}, {"Authorization": "token wrong"}):
        for method, path in routes:
            refused(anonymous.request(method, path, headers=headers), 403, "forbidden")


def test_a_read_only_user_may_read_and_nothing_else(hub, routes):
    for method, path in routes:
        reply = hub.http.request(method, path, headers=READ_ONLY)
        if method == "GET" or READING_TOOLS.fullmatch(path):
            assert reply.status_code in (200, 400, 404), path
        else:
            assert reply.status_code == 403, path
    assert not (hub.workspace / "none").exists()


def test_each_mcp_tool_is_authorized_on_its_own(hub):
    tools = hub.get("/tools", toolset="all")["tools"]
    results = call_tools(hub, [call(tool["name"]) for tool in tools], headers=READ_ONLY)
    forbidden = {
        tool["name"]
        for tool, result in zip(tools, results, strict=True)
        if text_of(result).startswith("forbidden")
    }
    assert forbidden == {
        tool["name"] for tool in tools if not tool["annotations"].get("readOnlyHint")
    }
    assert {"execute_python", "execution_run", "write_file", "execution_job_cancel"} <= forbidden


def test_every_route_asks_the_authorizer(hub, routes):
    for method, path in routes:
        refused(hub.http.request(method, path, headers={"Deny": "exec_agent"}), 403, "forbidden")


@pytest.mark.parametrize(
    ("denied", "method", "path"),
    [
        ("execute", "POST", "/sessions/none/runs"),
        ("kernels", "POST", "/sessions"),
        ("kernels", "POST", "/tools/execute_python"),
        ("contents", "GET", "/files/none"),
        ("contents", "POST", "/tools/write_file"),
    ],
)
def test_jupyters_own_permissions_cannot_be_bypassed(hub, denied, method, path):
    reply = hub.http.request(method, path, headers={"Deny": denied})
    assert denied in refused(reply, 403, "forbidden")


def test_a_cookie_changes_nothing_without_the_xsrf_token(hub, anonymous, routes):
    anonymous.get(f"{hub.url}login")
    xsrf = anonymous.cookies["_xsrf"]
    anonymous.post(f"{hub.url}login", data={"password": hub.token, "_xsrf": xsrf})
    assert anonymous.get("/info").is_success
    for method, path in routes:
        if method != "GET":
            refused(anonymous.request(method, path), 403, "forbidden")
    assert anonymous.put("/files/a", content=b"a", headers={"X-XSRFToken": xsrf}).is_success


def test_everything_works_under_a_prefix_and_in_a_folder_with_accents(hub):
    assert hub.get("/openapi.json")["servers"] == [{"url": "/user/a/exec-agent/v1"}]
    session = hub.session(name="été")
    run = session.run(
        'echo é > "$EXEC_OUTPUT_DIR/é a.txt"; pwd\n'
        'echo "[near](<é a.txt>) [far](<$EXEC_OUTPUT_DIR/é a.txt>)" > "$EXEC_TASK_SUMMARY"',
        language="shell",
    )
    assert run["stdout"] == f"{hub.workspace}\n"
    html = hub.get(f"/runs/{run['run_id']}/outputs")["summary_html"]
    links = re.findall(r'href="(/user/a/[^"]+)"', html)
    assert [hub.http.get(httpx2.URL(hub.url).join(link)).text for link in links] == ["é\n"] * 2
    notebook = f"{hub.url}api/contents/{session.created['notebook_path']}"
    wait_for(lambda: run["run_id"] in hub.http.get(notebook).text)


def test_an_upload_over_the_limit_leaves_the_old_file(hub):
    hub.http.put("/files/limited/a", content=b"old")
    for body in (b"x" * 1001, iter([b"x" * 600] * 3)):
        reply = hub.http.put("/files/limited/a", content=body)
        assert "max_upload_bytes" in refused(reply, 413, "too_large")
    folder = hub.workspace / "limited"
    wait_for(lambda: len(list(folder.iterdir())) == 1)
    assert (folder / "a").read_bytes() == b"old"
