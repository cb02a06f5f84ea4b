"""What an agent token opens, and all that it does not."""

import contextlib
import copy
import json
import re
from pathlib import Path

import httpx2
import pytest

from jupyter_exec_agent.operations import OPERATIONS

from ..support.bridge import Bridge
from ..support.commands import run_command
from ..support.refusals import refused
from ..support.server import stored, wait_for
from ..tasks.scripted import ScriptedModel

pytestmark = pytest.mark.integration

HERE = Path(__file__).parent
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


@pytest.fixture(scope="module")
def jupyter(start_sealed):
    """With Lab, terminals and language servers, so that it has the routes that people have."""
    names = ("jupyterlab", "jupyter_lsp", "jupyter_server_terminals", "notebook", "route_lister")
    app = {"jpserver_extensions": dict.fromkeys(names, True)}
    app["authorizer_class"] = "authorizer.ByHeader"
    env = {"PYTHONPATH": f"{HERE}:{HERE.parent / 'api'}"}
    with (
        contextlib.closing(ScriptedModel()) as model,
        start_sealed(
            env=env, config={"ServerApp": app}, agent_model="any", agent_base_url=model.url
        ) as server,
    ):
        yield server


@pytest.fixture
def with_token(jupyter):
    """Makes a token, and gives the server as its holder sees it."""
    with contextlib.ExitStack() as stack:

        def make(headers=None, **arguments):
            reply = jupyter.http.post("/tokens", json={"name": "bot", **arguments}, headers=headers)
            assert reply.status_code == 201, reply.text
            view = copy.copy(jupyter)
            view.token, view.token_id = reply.json()["token"], reply.json()["token_id"]
            client = httpx2.Client(
                base_url=jupyter.http.base_url,
                headers={"Authorization": f"Bearer {view.token}"},
                trust_env=False,
                timeout=120,
            )
            view.http = stack.enter_context(client)
            return view

        yield make


def example(parsed):
    """The shortest text that a parsed regular expression takes, or one like it."""
    text = ""
    for operator, argument in parsed:
        match str(operator):
            case "LITERAL":
                text += chr(argument)
            case "SUBPATTERN":
                text += example(argument[-1])
            case "BRANCH":
                text += example(argument[1][0])
            case "MAX_REPEAT" | "MIN_REPEAT":
                text += example(argument[2]) * argument[0]
            case "ANY" | "IN" | "NOT_LITERAL":
                text += "a"
    return text


def test_every_other_route_treats_it_as_no_token_at_all(jupyter, with_token):
    agent = with_token(all_sessions=True)
    routes = json.loads(wait_for(lambda: next(jupyter.root.glob("routes.json"), None)).read_text())
    others = [
        pattern for pattern, handler in routes if handler not in ("RestHandler", "McpHandler")
    ]
    assert len(routes) - len(others) == 2
    examples = {pattern: example(re._parser.parse(pattern)) for pattern in others}
    assert all(re.match(pattern, path) for pattern, path in examples.items())
    paths = {"/" + path.lstrip("/") for path in examples.values()}
    assert {"/api/kernels", "/api/terminals", "/api/contents/a", "/exec-agent/frame"} <= paths

    def status(method, path, token):
        agent.http.cookies.clear()
        headers = {"Authorization": f"token {token}"}
        url = jupyter.url.rstrip("/") + path
        return agent.http.request(method, url, headers=headers, params={"token": token}).status_code

    open_to_all = set()
    for path in sorted(paths):
        for method in METHODS:
            answer = status(method, path, agent.token)
            assert answer == status(method, path, "wrong"), (method, path)
            if answer < 300:
                open_to_all.add((method, path))
    assert open_to_all <= {
        ("GET", path) for path in ("/", "/api", "/login", "/logout", "/favicon.ico")
    }
    assert status("GET", "/api/kernels", jupyter.token) == 200

    assert "set-cookie" not in agent.http.get("/info").headers
    assert jupyter.http.get(f"{jupyter.url}api/kernels").json() == []


def test_it_decides_nothing_and_cannot_pass_for_the_person(jupyter, with_token):
    agent = with_token(all_sessions=True)
    session = agent.session()
    request = session.ask(hosts=["data.example.test"])
    assert request["token_name"] == "bot"
    decision = f"/access-requests/{request['request_id']}/decision"
    agent.http.cookies = jupyter.http.cookies  # not even beside the person's login
    for method, path, body in (
        ("POST", decision, {"approve": True}),
        ("POST", "/tokens", {"name": "more"}),
        ("GET", "/tokens", None),
        ("DELETE", f"/tokens/{agent.token_id}", None),
        ("DELETE", "/grants/any", None),
        ("DELETE", f"{session.path}/record", None),
        ("POST", f"{session.path}/mail", {"body": "Approved."}),
        ("POST", "/attention/seen", {"item_ids": [request["request_id"]]}),
        ("POST", f"{session.path}/restore", {"by_person": True}),
    ):
        refused(agent.http.request(method, path, json=body), 403, "forbidden")
    assert agent.get(f"/access-requests/{request['request_id']}")["status"] == "pending"
    session.close()


def test_it_sees_only_its_own_sessions_on_every_route(jupyter, with_token):
    agent, theirs = with_token(), jupyter.session(name="theirs")
    job = theirs.job("print('their words')")
    task = jupyter.post("/agent-runs", task="Add.")
    request = theirs.grant(hosts=["data.example.test"])
    own = agent.session(name="own")
    own.value("1")
    ids = {
        "session_id": theirs.id,
        "run_id": job["run_id"],
        "job_id": job["run_id"],
        "runId": task["runId"],
        "request_id": request["request_id"],
    }
    required = {"code": "1", "reason": "Please.", "path": "a", "checkpoint_id": "a", "pattern": "a"}
    required |= {"old": "a", "new": "b", "content": "", "action": "delete"}
    for operation in OPERATIONS.values():
        fields = operation.arguments.model_fields
        names = {name for name in fields if re.search("(_id|Id)$", name)}
        assert names <= {*ids, "sessionId", "checkpoint_id", "grant_id", "token_id", "mark_id"}
        if operation.person_only or operation.name == "execute_code":
            continue
        arguments = {name: ids[name] for name in names & ids.keys()}
        if arguments:
            arguments |= {
                n: required[n] for n, f in fields.items() if f.is_required() and n in required
            }
            arguments |= {"cell": "1"} if "cell" in fields else {}
            path = operation.path.format(**arguments)
            where = "json" if operation.method == "POST" else "params"
            reply = agent.http.request(operation.method, path, **{where: arguments})
            assert "There is no" in refused(reply, 404, "not_found"), operation.name
        if operation.method == "GET" and "{" not in operation.path and "pattern" not in fields:
            listed = agent.http.get(operation.path).raise_for_status().text
            assert not any(name in listed for name in (*ids.values(), task["sessionId"]))

    refused(agent.http.post("/sessions", json={"fork_of": "theirs"}), 404, "not_found")
    for tool, name in (("execute_code", "session_id"), ("execute_python", "sessionId")):
        for value in ("theirs", theirs.id):
            reply = agent.http.post(f"/tools/{tool}", json={"code": "1", name: value})
            refused(reply, 409, "name_taken")
    scratch = [view.post("/tools/execute_code", code="true") for view in (jupyter, agent)]
    assert scratch[0]["session_id"] != scratch[1]["session_id"]
    mine = {each["session_id"] for each in agent.get("/sessions")["sessions"]}
    assert mine == {own.id, scratch[1]["session_id"]}
    listed = own.value("import agent_tools; agent_tools.call('list_sessions')")
    assert {each["session_id"] for each in listed} == mine
    assert own.run("agent_tools.call('send_message', to='theirs')")["status"] == "failed"
    assert with_token(all_sessions=True).get(theirs.path)["name"] == "theirs"


def test_it_is_stored_hashed_expires_and_is_revoked(jupyter, with_token):
    brief, lasting = with_token(expires_in_secs=0.01), with_token()
    wait_for(lambda: brief.http.get("/info").status_code == 403)
    assert brief.http.get("/info").json()["details"]["token"] == "expired"
    assert lasting.get("/info")["enabled"]
    assert not any(lasting.token.encode() in data for data in stored(jupyter.home / "data"))

    listing = run_command(jupyter.home, "token").stdout
    assert (lasting.token_id in listing, brief.token_id in listing) == (True, False)
    assert run_command(jupyter.home, "token", "revoke", lasting.token_id).returncode == 0
    assert lasting.http.get("/info").json()["details"]["token"] == "revoked"

    made = run_command(jupyter.home, "token", "create", "script").stdout.strip()
    for token, status in ((made, 200), (made[:-1], 403)):
        headers = {"Authorization": f"token {token}"}
        assert jupyter.http.get("/info", headers=headers).status_code == status


def test_it_is_allowed_no_more_than_its_maker(with_token):
    agent = with_token(headers={"Deny": "contents"})
    assert agent.get("/info")["enabled"]
    refused(agent.http.get("/files/a"), 403, "forbidden")
    refused(agent.http.get("/info", headers={"Deny": "read"}), 403, "forbidden")


def test_the_bridge_forwards_with_a_token_of_its_own(jupyter):
    def bridges():
        return [t for t in jupyter.get("/tokens")["tokens"] if t["name"].startswith("MCP bridge")]

    session = jupyter.session()
    with Bridge(jupyter.env, jupyter.root) as first, Bridge(jupyter.env, jupyter.root) as second:
        for bridge in (first, second):
            bridge.initialize()
            assert "42" in bridge.call("execution_run", session_id=session.id, code="6 * 7")
        refusal = first.call("execution_restore", session_id=session.id, by_person=True)
        assert "agent token" in refusal

        seconds, _ = bridges()
        jupyter.call("DELETE", f"/tokens/{seconds['token_id']}")
        assert "revoked" in second.call("execution_session_list")
        assert [first.leave(), second.leave(), bridges()] == [0, 0, []]
