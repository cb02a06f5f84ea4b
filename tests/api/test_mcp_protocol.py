"""Cancellation, errors, origins and annotations, as each revision of MCP specifies them."""

import contextlib
import http.client
import json
import secrets
import shutil
import sys
from functools import partial
from urllib.parse import urlsplit

import httpx2
import pytest
from mcp_types import methods

from ..support.bridge import LEGACY, MODERN, Bridge, initialize_params, message
from ..support.runs import Gate, install_kernelspec, result, runs
from ..support.server import Session, wait_for

OLDER = ["2024-11-05", "2025-03-26", "2025-06-18", LEGACY]


class HttpClient(contextlib.ExitStack):
    """An MCP client that keeps each request's connection, so that a test can close it."""

    def __init__(self, server, revision, keeps_session_id=True):
        super().__init__()
        self.server, self.revision = server, revision
        self.headers = {
            "Authorization": f"token {server.token}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
        }
        if revision != MODERN:
            reply = self.post("initialize", initialize_params(revision), 0).getresponse()
            reply.read()
            if keeps_session_id and reply.headers["Mcp-Session-Id"]:
                self.headers["Mcp-Session-Id"] = reply.headers["Mcp-Session-Id"]
        if revision >= "2025-06-18":
            self.headers["MCP-Protocol-Version"] = revision

    def post(self, method, params, request_id=None):
        connection = http.client.HTTPConnection(urlsplit(self.server.url).netloc, timeout=60)
        self.callback(connection.close)
        routing = {"Mcp-Method": method} | (
            {"Mcp-Name": params["name"]} if "name" in params else {}
        )
        body = json.dumps(message(self.revision, method, params, request_id))
        connection.request("POST", "/exec-agent/mcp", body, self.headers | routing)
        return connection

    def call(self, tool, /, **arguments):
        """Every call has the id 1."""
        return self.post("tools/call", {"name": tool, "arguments": arguments}, 1)

    def notify_cancelled(self, request_id=1):
        reply = self.post("notifications/cancelled", {"requestId": request_id}).getresponse()
        assert reply.status == 202

    def cancel(self, connection):
        if self.revision == MODERN:
            connection.close()
        else:
            self.notify_cancelled()


def answers(connection):
    body = connection.getresponse().read().decode()
    lines = [line.removeprefix("data:") for line in body.splitlines()]
    return [json.loads(line) for line in lines if line.strip().startswith("{")]


def last_run(session, wait_secs=20):
    return result(session.server, runs(session)[-1], wait_secs)


def runs_to_completion(session, gate):
    """Whether the code was left to finish. The wait gives a wrong cancel the time to act."""
    last_run(session, 0.3)
    gate.open()
    return last_run(session)["status"] == "completed"


@pytest.mark.parametrize("revision", [*OLDER, MODERN])
def test_a_cancelled_run_stops_and_keeps_its_variables(server, session, revision):
    gate = Gate(server)
    with HttpClient(server, revision) as client:
        call = client.call("execution_run", session_id=session.id, code=f"x = 5\n{gate.code}")
        gate.reached()
        client.cancel(call)
        assert last_run(session)["status"] == "cancelled"
        if revision != MODERN:
            assert answers(call) == []
    assert session.run("x")["result"] == 5


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
@pytest.mark.parametrize("tool", ["execution_run", "execute_python", "execute_code"])
def test_a_cancel_passes_through_the_bridge(server, session, bridges, revision, tool):
    gate, bridge = Gate(server), bridges[revision]
    arguments = {
        "execution_run": {"session_id": session.id},
        "execute_python": {"sessionId": session.id},
        "execute_code": {"session_id": session.id, "language": "python"},
    }[tool]
    request_id = bridge.send("tools/call", name=tool, arguments={"code": gate.code, **arguments})
    gate.reached()
    bridge.notify("notifications/cancelled", requestId=request_id)
    assert last_run(session)["status"] == "cancelled"
    assert bridge.call("execution_run", session_id=session.id, code="6 * 7").endswith("42")
    assert request_id not in bridge.answers


@pytest.fixture(scope="module")
def bridges(server):
    with (
        Bridge(server.env, server.root, revision=LEGACY) as legacy,
        Bridge(server.env, server.root, revision=MODERN) as modern,
    ):
        legacy.initialize()
        modern.initialize()
        yield {LEGACY: legacy, MODERN: modern}


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_a_keyed_call_and_a_wait_for_a_job_stop_nothing(server, session, revision):
    with HttpClient(server, revision) as client:
        gate = Gate(server)
        call = client.call(
            "execution_run", session_id=session.id, code=gate.code, idempotency_key="once"
        )
        gate.reached()
        client.cancel(call)
        assert runs_to_completion(session, gate)

    with HttpClient(server, revision) as client:
        gate = Gate(server)
        job = session.job(gate.code)
        call = client.call("execution_job_result", job_id=job["run_id"], wait_secs=60)
        gate.reached()
        last_run(session, 0.2)
        client.cancel(call)
        assert runs_to_completion(session, gate)


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_cancelling_a_queued_run_leaves_the_one_ahead_running(server, session, revision):
    gate = Gate(server)
    with HttpClient(server, revision) as first, HttpClient(server, revision) as second:
        ahead = first.call("execution_run", session_id=session.id, code=gate.code)
        gate.reached()
        queued = second.call("execution_run", session_id=session.id, code="ran = True")
        wait_for(lambda: len(runs(session)) == 2)
        second.cancel(queued)
        assert last_run(session)["status"] == "cancelled"
        gate.open()
        assert not answers(ahead)[0]["result"].get("isError")
    assert session.run("'ran' in dir()")["result"] is False


def test_a_call_cancelled_while_its_kernel_starts_runs_nothing(server, request):
    gate, name = Gate(server), secrets.token_hex(4)
    slow = f"{gate.code}import runpy; runpy.run_module('ipykernel_launcher', run_name='__main__')"
    argv = [sys.executable, "-c", slow, "-f", "{connection_file}"]
    request.addfinalizer(
        partial(shutil.rmtree, install_kernelspec(server, name, argv, language=name))
    )
    with HttpClient(server, LEGACY) as client:
        call = client.call("execute_code", session_id=name, language=name, code="1")
        gate.reached()
        client.cancel(call)
        gate.open()
    session = Session(server, server.get(f"/sessions/{name}"))
    request.addfinalizer(session.close)
    session.run("2")
    session.run("3")  # by now the cancelled call has had every chance to add its run
    assert [run["first_line"] for run in runs(session)] == ["2", "3"]


def test_before_2026_a_lost_connection_does_not_cancel_but_a_later_notification_does(
    server, session
):
    with HttpClient(server, LEGACY) as client:
        gate = Gate(server)
        call = client.call("execution_run", session_id=session.id, code=gate.code)
        gate.reached()
        call.close()
        assert last_run(session, 0.3)["status"] == "running"
        client.notify_cancelled()
        assert last_run(session)["status"] == "cancelled"


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_one_client_cannot_cancel_anothers_request_of_the_same_id(server, session, revision):
    gate = Gate(server)
    with HttpClient(server, revision) as client, HttpClient(server, revision) as other:
        client.call("execution_run", session_id=session.id, code=gate.code)
        gate.reached()
        other.notify_cancelled()
        for malformed in ("1", True, [1], None):
            client.notify_cancelled(malformed)
        assert runs_to_completion(session, gate)


def test_without_session_ids_only_an_unambiguous_cancel_counts(server, session, request):
    other_session, gates = server.session(), [Gate(server), Gate(server)]
    request.addfinalizer(other_session.close)
    with HttpClient(server, LEGACY, keeps_session_id=False) as client:
        client.call("execution_run", session_id=session.id, code=gates[0].code)
        other = client.call("execution_run", session_id=other_session.id, code=gates[1].code)
        for gate in gates:
            gate.reached()
        client.notify_cancelled()
        assert runs_to_completion(other_session, gates[1])
        answers(other)
        assert last_run(session, 0)["status"] == "running"
        client.notify_cancelled()
        assert last_run(session)["status"] == "cancelled"


@pytest.mark.parametrize("revision", [*OLDER, MODERN])
@pytest.mark.parametrize("name", ["execution_runn", "get_session"])
def test_an_unknown_tool_is_a_protocol_error(server, revision, name):
    with HttpClient(server, revision) as client:
        [answer] = answers(client.call(name))
    assert answer["error"]["code"] == -32602
    assert "The nearest is" in answer["error"]["message"]


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_the_bridge_keeps_protocol_errors_and_refusals_apart(bridges, revision):
    bridge = bridges[revision]
    error = bridge.answer(bridge.send("tools/call", name="execution_runn"))["error"]
    assert (error["code"], error["data"]["hint"]) == (-32602, "The nearest is execution_run.")
    assert bridge.call("execution_run", cod="1").startswith("invalid_argument")
    assert bridge.call("write_file", path="a", content="x" * 17 * 2**20).startswith("too_large")


def status_from(server, origin, method="POST"):
    return httpx2.request(
        method,
        f"{server.url}exec-agent/mcp",
        json=message(LEGACY, "ping", {}, 1),
        headers={"Authorization": f"token {server.token}", "Origin": origin},
        trust_env=False,
    ).status_code


def test_a_foreign_origin_is_refused_even_with_the_token(server):
    assert status_from(server, server.url.rstrip("/")) == 200
    for origin in ("https://foreign.example", "null", "http://127.0.0.1:1", "http://["):
        for method in ("POST", "GET", "DELETE", "OPTIONS"):
            assert status_from(server, origin, method) == 403, (origin, method)


def open_world_tools(server):
    tools = server.get("/tools", toolset="all")["tools"]
    with HttpClient(server, MODERN) as client:
        listed = answers(client.post("tools/list", {}, 1))[0]["result"]["tools"]
    hints = {tool["name"]: tool["annotations"]["openWorldHint"] for tool in tools}
    assert all(hints[tool["name"]] is tool["annotations"]["openWorldHint"] for tool in listed)
    return {name for name in hints if hints[name]}


ALWAYS_OPEN = {"agent_run", "execution_request_access"}  # a model; a package index
RUN_CODE = {"execution_run", "execution_run_background", "execute_python", "execute_code"}
RUN_CODE |= {"notebook_run"}
RUN_CODE |= {"execution_restore"}  # a checkpoint is code


def test_confined_code_is_a_closed_world_until_a_remote_kernel_is_installed(server, request):
    assert open_world_tools(server) == ALWAYS_OPEN
    metadata = {"kernel_provisioner": {"provisioner_name": "exec-agent-slurm"}}
    folder = install_kernelspec(server, "cluster", ["python"], metadata=metadata)
    request.addfinalizer(partial(shutil.rmtree, folder))
    assert open_world_tools(server) == ALWAYS_OPEN | RUN_CODE


@pytest.mark.parametrize(
    ("settings", "origins"),
    [
        ({"isolation": "none"}, {"allow_origin": "https://app.example"}),
        ({"mcp_servers": {"a": {"command": "a"}}}, {"allow_origin_pat": r"https://app\.\w+"}),
    ],
)
def test_the_owners_settings_decide_annotations_and_origins(start_server, settings, origins):
    server = start_server(config={"ServerApp": origins}, **settings)
    assert open_world_tools(server) == ALWAYS_OPEN | RUN_CODE
    assert status_from(server, "https://app.example") == 200
    assert status_from(server, "https://foreign.example") == 403
    preflight = httpx2.options(
        f"{server.url}exec-agent/mcp", headers={"Origin": "https://app.example"}, trust_env=False
    )
    assert "MCP-Protocol-Version" in preflight.headers["Access-Control-Allow-Headers"]


PING = message(LEGACY, "ping", {}, 1)
LIST = message(MODERN, "tools/list", {}, 1)
ROUTED = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/list"}
FUTURE = json.dumps(LIST).replace(MODERN, "2099-01-01")
MALFORMED = {
    "not JSON": ("{", {}, 400, -32700),
    "a batch": ([PING], {}, 400, -32600),
    "a null id": (PING | {"id": None}, {}, 400, -32600),
    "params in a list": (PING | {"params": [1]}, {}, 400, -32600),
    "an unknown method": (PING | {"method": "resources/list"}, {}, 200, -32601),
    "no tool's name": (PING | {"method": "tools/call"}, {}, 200, -32602),
    "no revision": (PING | {"method": "initialize"}, {}, 200, -32602),
    "a later revision": (FUTURE, ROUTED | {"MCP-Protocol-Version": "2099-01-01"}, 400, -32022),
    "a ping without a handshake": (
        LIST | {"method": "ping"},
        ROUTED | {"Mcp-Method": "ping"},
        404,
        -32601,
    ),
}
MALFORMED_OVER_HTTP = {
    "a form": (PING, {"Content-Type": "text/plain"}, 400, -32600),
    "no stream accepted": (PING, {"Accept": "application/json"}, 406, -32600),
    "no envelope": (PING | {"method": "tools/list"}, ROUTED, 400, -32602),
    "a header that disagrees": (LIST, ROUTED | {"Mcp-Method": "tools/call"}, 400, -32020),
}


@pytest.mark.parametrize("case", MALFORMED | MALFORMED_OVER_HTTP)
def test_a_malformed_message_gets_the_error_that_mcp_names(server, bridges, case):
    body, headers, status, code = (MALFORMED | MALFORMED_OVER_HTTP)[case]
    text = body if isinstance(body, str) else json.dumps(body)
    headers = {"Content-Type": "application/json"} | headers
    reply = server.http.post(f"{server.url}exec-agent/mcp", content=text, headers=headers)
    error = json.loads(reply.text.rpartition("data: ")[2])["error"]
    assert (reply.status_code, error["code"]) == (status, code)
    if case in MALFORMED:
        process = bridges[LEGACY].process
        print(text, file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["error"]["code"] == code


@pytest.mark.parametrize("revision", [*OLDER, MODERN])
def test_each_result_is_valid_in_its_revision_by_the_sdks_schemas(server, revision):
    greeting = ("initialize", initialize_params(revision))
    calls = [
        ("server/discover", {}) if revision == MODERN else greeting,
        ("tools/list", {}),
        ("tools/call", {"name": "execution_job_list"}),
        ("tools/call", {"name": "execution_job_result", "arguments": {"job_id": "é\ud800"}}),
    ]
    with HttpClient(server, revision) as client:
        for method, params in calls:
            [answer] = answers(client.post(method, params, 1))
            methods.validate_server_result(method, revision, answer["result"])
            assert ("resultType" in answer["result"]) == (revision == MODERN)
