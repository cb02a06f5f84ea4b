"""Asking and deciding, over REST, MCP, the client and the command line."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from jupyter_exec_agent.access import limits
from jupyter_exec_agent.client import Client
from jupyter_exec_agent.errors import AlreadyDecided, TooManyRequests

from ..api.mcp_client import call, call_tools, text_of
from ..support.commands import audit_lines, json_report, run_command, save_export
from ..support.network import PRIVATE
from ..support.refusals import refused
from ..support.replies import notice
from ..support.server import notices, wait_for

pytestmark = pytest.mark.integration

HOST = {"hosts": ["data.example.test"]}
FETCH = "import urllib.request; urllib.request.urlopen('http://data.example.test/data.csv').status"


@pytest.fixture(scope="module")
def sealed(start_sealed):
    with start_sealed(warm_kernels=1) as server:
        yield server


@pytest.fixture
def asker(sealed):
    session = sealed.session()
    yield session
    session.close()


def pending(server):
    return server.get("/access-requests", status="pending")["access_requests"]


def test_a_waiting_call_gets_the_answer_and_is_not_told_again(sealed, asker):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(asker.ask, wait_secs=100, **HOST)
        (request,) = wait_for(lambda: pending(sealed))
        (item,) = sealed.get("/attention")["items"]
        assert (item["kind"], item["item_id"]) == ("access", request["request_id"])
        assert asker.ask(hosts="DATA.example.test.")["request_id"] == request["request_id"]
        sealed.decide(request, note="Only the CSV.")
        answer = waiting.result()
    assert (answer["status"], answer["note"]) == ("approved", "Only the CSV.")
    assert sealed.get("/attention")["items"] == []
    run = asker.run(FETCH)
    assert (run["result"], notices(run)) == (200, [])
    assert sealed.get(asker.path)["grants"] == ["host data.example.test"]


def test_a_later_reply_brings_a_denial_once(sealed, asker):
    request = asker.ask(**HOST)
    sealed.decide(request, approve=False, note="Use the copy in the project.")
    run = asker.run(FETCH)
    assert run["status"] == "failed"
    assert "Use the copy in the project." in notice(run, "access_decided")
    assert "execution_request_access" not in notice(run, "sandbox_denied")
    assert notices(asker.run("1")) == []
    again = sealed.http.post(
        f"/access-requests/{request['request_id']}/decision", json={"approve": True}
    )
    refused(again, 409, "already_decided")

    # Sent again before the answer was seen, it gets that answer and does not ask anew.
    second = asker.ask(hosts='["data.example.test"]')
    assert "denied" in second["items"][0]["warnings"][0]
    sealed.decide(second, approve=False)
    assert (asker.ask(**HOST)["status"], pending(sealed)) == ("denied", [])


def test_the_card_has_the_facts_apart_from_the_agents_words(sealed, asker):
    sealed.add_name("wiki.example.test", PRIVATE)
    hosts = ["wiki.example.test", "d\u0430ta.example.test", "data.example.test"]
    request = asker.ask(reason="Safe.\n\x1b[2JWarning: \u202enone", hosts=hosts)
    assert request["reason"] == "Safe. [2JWarning: none"
    public, private, look_alike = request["items"]
    assert "can send what it reads" in public["allows"]
    assert (public["warnings"], public["is_private"]) == ([], False)
    assert (PRIVATE in private["warnings"][0], private["is_private"]) == (True, True)
    assert look_alike["target"].startswith("xn--")


def test_what_is_malformed_or_never_granted_is_refused_at_once(sealed):
    port = urlsplit(sealed.url).port
    sealed.add_name("inward.example.test", "127.0.0.1")
    sealed.add_name("cloud.example.test", "169.254.0.9")
    session = sealed.session()
    for wanted, status, cause in (
        ({}, 400, "nothing"),
        ({"hosts": ["*"]}, 400, "every host"),
        ({"hosts": ["https://a.example.test/x"]}, 400, "scheme"),
        ({"hosts": [f"h{n}.test" for n in range(21)]}, 400, "20"),
        ({"packages": ["--pre"]}, 400, "option"),
        ({"read": ["*"]}, 400, "wildcard"),
        ({"read": ["a\nb"]}, 400, "shown"),
        ({"read": ["../nowhere"]}, 400, "no file"),
        ({**HOST, "reason": " \n"}, 400, "no words"),
        ({"hosts": ["127.0.0.1"]}, 400, "port"),
        ({"hosts": [f"127.0.0.1:{port}"]}, 403, "this Jupyter"),
        ({"hosts": [f"[::ffff:127.0.0.2]:{port}"]}, 403, "this Jupyter"),
        ({"hosts": ["localhost:5432"]}, 403, "127.0.0.1:5432"),
        ({"hosts": ["inward.example.test"]}, 403, "this machine"),
        ({"hosts": ["cloud.example.test"]}, 403, "link-local"),
    ):
        path, body = f"{session.path}/access-requests", {"reason": "Please.", **wanted}
        code = "forbidden" if status == 403 else "invalid_argument"
        assert cause in refused(sealed.http.post(path, json=body), status, code)
    assert sealed.get("/access-requests", session_id=session.id)["access_requests"] == []
    session.close()


def test_only_so_many_requests_wait_and_closing_the_session_ends_them(sealed):
    session = sealed.session()
    asked = [session.ask(hosts=[f"*.h{n}.test"]) for n in range(limits.MAX_PENDING)]
    reply = sealed.http.post(f"{session.path}/access-requests", json={"reason": "More.", **HOST})
    refused(reply, 429, "too_many_requests")
    sealed.decide(asked[0])
    session.close()
    assert (pending(sealed), sealed.get("/grants")["grants"]) == ([], [])
    assert sealed.get(f"/access-requests/{asked[1]['request_id']}")["status"] == "expired"


def test_new_requests_are_limited_by_the_minute():
    now = 0
    limiter = limits.RequestLimiter(lambda: now)
    for _ in range(limits.MAX_A_MINUTE):
        limiter.count("a")
    now = 59
    with pytest.raises(TooManyRequests):
        limiter.count("a")
    now = 60
    limiter.count("a")
    for number in range(limits.MAX_A_MINUTE_IN_ALL - 1):
        limiter.count(str(number))
    with pytest.raises(TooManyRequests):
        limiter.count("new")


def test_requests_outlast_a_crash_and_expire_and_can_be_turned_off(start_sealed):
    with start_sealed() as server:
        session = server.session()
        request = session.ask(**HOST)
        server.crash()
        server.config["ExecAgentApp"]["access_request_expiry_secs"] = 0.01
        assert server.start().decide(request, note="Late.")["status"] == "approved"
        assert session.ask(hosts=["other.example.test"], wait_secs=60)["status"] == "expired"
        assert server.get("/attention")["items"] == []

        server.crash()
        server.config["ExecAgentApp"]["allow_access_requests"] = False
        server.start()
        run = session.run(FETCH)
        assert (run["result"], "Late." in notice(run, "access_decided")) == (200, True)
        denied = session.run(FETCH.replace("//data", "//other"))
        assert "execution_request_access" not in notice(denied, "sandbox_denied")
        body = {"reason": "Please.", "hosts": ["other.example.test"]}
        reply = server.http.post(f"{session.path}/access-requests", json=body)
        assert "allow_access_requests" in refused(reply, 403, "forbidden")


def test_the_signed_record_has_it_all_and_a_replay_grants_nothing(sealed, asker, outside, tmp_path):
    (tmp_path / "a.txt").write_text("shown")
    asker.run(FETCH)
    request = asker.grant(reason="For the prices.", read=[str(tmp_path / "a.txt")], **HOST)
    for code in (FETCH, f"open({str(tmp_path / 'a.txt')!r}).read()", "1 + 1"):
        asker.value(code)
    sealed.revoke(request)

    events = asker.notebook().metadata.exec_agent.access
    assert [event.event for event in events] == ["requested", "approved", "revoked", "revoked"]
    assert (events[0].reason, events[1].user) == ("For the prices.", request["decided_by"])
    assert "For the prices." in asker.notebook().cells[0].source
    notebook, lines = save_export(asker, tmp_path), tmp_path / "audit.jsonl"
    lines.write_bytes(audit_lines(asker))
    for path in (lines, notebook):
        assert json_report(sealed.home, "verify", path)["verified"]
        forged = path.with_stem("forged")
        forged.write_text(path.read_text().replace('"scope": "session"', '"scope": "project"'))
        assert not json_report(sealed.home, "verify", forged)["verified"]

    seen = len(outside.http.requests)
    sealed.post(f"{asker.path}/replay", wait_secs=120)
    cells = sealed.get(f"{asker.path}/replay")["cells"]
    assert [(cell["outcome"], cell["needed_access"]) for cell in cells] == [
        ("same", []),
        ("same", []),
        ("skipped", ["host data.example.test:80"]),
        ("fails", [f"read {tmp_path}/a.txt"]),
        ("same", []),
        ("same", []),
    ]
    assert len(outside.http.requests) == seen


def test_a_model_asks_over_mcp_and_no_tool_decides(sealed, asker):
    arguments = {"session_id": asker.id, "reason": "For the prices.", "wait_secs": 0, **HOST}
    (waiting,) = call_tools(sealed, [call("execution_request_access", **arguments)])
    assert "waits for the person" in text_of(waiting)
    sealed.decide(pending(sealed)[0], note="Go on.")
    (answer,) = call_tools(sealed, [call("execution_request_access", **arguments)])
    assert ("approved" in text_of(answer), "Go on." in text_of(answer)) == (True, True)
    tools = [tool["name"] for tool in sealed.get("/tools", toolset="all")["tools"]]
    about_access = [name for name in tools if {"access", "grant", "token"} & {*name.split("_")}]
    assert about_access == ["execution_request_access"]


def test_a_person_answers_in_a_terminal_or_with_the_client(sealed, asker):
    def access(*arguments):
        done = run_command(sealed.home, "access", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    with Client(sealed.url, sealed.token) as client:
        session = client.session(asker.id)
        request = session.request_access('Say "yes".', wait_secs=0, **HOST)
        listing = access()
        assert request.items[0].allows in listing
        assert r'The agent says: "Say \"yes\"."' in listing
        access("approve", request.request_id, "--scope", "project", "--note", "Fine.")
        (grant,) = json.loads(access("--json", "list"))["grants"]
        assert (grant["scope"], client.access.request(request.request_id).note) == (
            "project",
            "Fine.",
        )
        assert [each.grant_id for each in client.access.grants(asker.id)] == [grant["grant_id"]]
        assert "data.example.test" in access("revoke", grant["grant_id"])

        request = session.request_access("Once more.", wait_secs=0, **HOST)
        assert json.loads(access("deny", request.request_id, "--json"))["status"] == "denied"
        with pytest.raises(AlreadyDecided):
            client.access.approve(request.request_id)
