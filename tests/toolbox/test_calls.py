"""Confined code finds and calls tools through a real server."""

import json
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from jupyter_exec_agent.client import Client

from ..support.server import Server, notices, stored, wait_for

pytestmark = pytest.mark.integration

FAKE_SERVER = str(Path(__file__).with_name("fake_mcp_server.py"))
SERVERS = {
    "office": {
        "command": sys.executable,
        "args": [FAKE_SERVER],
        "env": {"OFFICE_KEY": "s3cret-key"},
    },
    "time": {"command": sys.executable, "args": ["-m", "mcp_server_time", "--local-timezone=UTC"]},
}


@pytest.fixture(scope="module")
def tools_server(tmp_path_factory):
    started = Server(
        tmp_path_factory.mktemp("tools"),
        mcp_servers="mcp.json",
        tools_dir="tools",
        skills_dir="skills",
    )
    broken = {"command": "no-such-program", "args": ["s3cret-key"]}
    broken["envFile"] = "${workspaceFolder}/keys.env"
    (started.root / "keys.env").write_text("SECRET=s3cret-key\n")
    (started.root / "mcp.json").write_text(
        json.dumps({"mcpServers": {**SERVERS, "broken": broken}})
    )
    for name, text in {
        "tools/shout.sh": "#!/bin/sh\n# Make text louder.\n# Takes {text}.\n\n"
        "# Not the header.\ntr a-z A-Z\n",
        "tools/count.py": '#!/usr/bin/env python3\n"""Count rows.\n\n    Takes {path}.\n"""\n',
        "tools/refuse": "#!/bin/sh\n# Always fail.\necho 'no quota left' >&2; exit 7\n",
        "skills/charts/SKILL.md": "\ufeff---\r\nname: charts\r\n"
        "description: House style: colours\r\n---\r\nUse blue.",
    }.items():
        (started.root / name).parent.mkdir(parents=True, exist_ok=True)
        (started.root / name).write_text(text)
        (started.root / name).chmod(0o755)
    (started.root / "tools/forgotten.sh").write_text("#!/bin/sh\n")
    yield started.start()
    started.stop()


@pytest.fixture(scope="module")
def session(tools_server):
    """Shared, as a tool call leaves nothing behind in its session."""
    return tools_server.session()


def run_shell(session, code, **arguments):
    return session.run(code, language="shell", **arguments)


def run_python(session, code, **arguments):
    return session.run(f"from agent_tools import *\n{code}", **arguments)


def recorded_calls(session, run):
    return [
        (c["name"], c["outcome"])
        for c in session.server.get(f"/runs/{run['run_id']}/tool-calls")["tool_calls"]
    ]


@pytest.mark.needs("jq", "jq")
def test_a_script_finds_a_public_servers_tool_and_filters_its_answer(session):
    assert run_shell(session, "tools search convert timezones")["stdout"].startswith(
        "time/convert_time: "
    )
    assert (
        run_shell(session, "tools read time/convert_time | jq -r '.input_schema.required[0]'")[
            "stdout"
        ]
        == "source_timezone\n"
    )
    arguments = '{"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}'
    for call in (
        f"tools call time/convert_time '{arguments}'",
        f"echo '{arguments}' | tools call time/convert_time",
    ):
        assert run_shell(session, f"{call} | jq -r .time_difference")["stdout"] == "+9.0h\n"


def test_listing_follows_pages_and_survives_a_broken_server(session):
    assert len(run_shell(session, "tools ls office")["stdout"].split()) == 7
    everything = run_shell(session, "tools ls")
    assert {"office/complain", "time/get_current_time", "shout", "send_message"} <= set(
        everything["stdout"].split()
    )
    assert "'broken' did not start (FileNotFoundError)" in everything["stderr"]
    assert "forgotten.sh in tools_dir is not used: it needs chmod +x" in everything["stderr"]
    assert (
        run_python(session, "search('upload a record')[0]['name']")["result"] == "office/putRecords"
    )


def test_personal_records_pass_between_tools_and_are_seen_nowhere(tools_server):
    session = tools_server.session()
    run = run_python(session, "call('office/putRecords', records=call('office/get_records'))")
    assert (run["result"], run["tool_call_count"]) == ({"whole": 500}, 2)
    fetched, sent = tools_server.get(f"/runs/{run['run_id']}/tool-calls")["tool_calls"]
    assert (fetched["name"], sent["name"]) == ("office/get_records", "office/putRecords")
    assert min(fetched["received_bytes"], sent["sent_bytes"]) > 25_000
    assert session.notebook().cells[-1].metadata.exec_agent.tools[0].name == "office/get_records"
    session.close()
    seen = [json.dumps(run).encode(), tools_server.http.get(f"{session.path}/audit").content]
    seen += stored(tools_server.home)
    # The tool's name is in the audit, the store and the notebook.
    assert sum(b"office/putRecords" in data for data in seen) >= 3
    assert not any(b"private.example" in data or b"XQ-0" in data for data in seen)


def test_credentials_stay_with_the_server(tools_server, session):
    assert run_python(session, "call('office/whoami')['has_key']")["result"] is True
    looked = run_shell(
        session, f"env; cat '{tools_server.root}/mcp.json'; tools ls; tools call broken/x"
    )
    assert "s3cret-key" not in json.dumps(looked)


def test_code_cannot_read_an_env_file(tools_server, session):
    run = session.run(f"print(open({str(tools_server.root / 'keys.env')!r}).read())")
    assert "s3cret" not in run["stdout"]


def test_calls_run_in_parallel(session):
    run = run_shell(
        session, """for n in 1 2 3 4 5 6; do tools call office/meet '{"count": 6}' & done; wait"""
    )
    assert run["stdout"].split() == ["met"] * 6


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("tools call office/complain", "the sheet is locked"),
        ("tools call refuse", "status 7: no quota left"),
        ("tools call office/get_record", "Did you mean office/get_records"),
        ("tools call whoami", "Did you mean office/whoami?"),
        ("tools ls ofice", "Did you mean office?"),
        ("tools call shout '{text'", "not valid JSON"),
        ("tools call set_state", "state: Field required"),
        ("tools frobnicate", "usage: tools ls"),
    ],
)
def test_a_failure_exits_non_zero_with_its_cause(session, command, cause):
    run = run_shell(session, command)
    assert (run["status"], run["stdout"]) == ("failed", "")
    assert cause in run["stderr"]


def test_a_crashed_server_is_started_again(session):
    before = run_python(session, "call('office/whoami')['pid']")["result"]
    crashed = run_python(session, "call('office/crash')")
    assert crashed["error"]["type"] == "ToolError"
    assert "was lost" in crashed["error"]["message"]
    assert run_python(session, "call('office/whoami')['pid']")["result"] not in (before, None)


def test_interrupting_code_ends_its_call(session):
    run_python(session, "call('office/whoami')")
    run = run_python(session, "call('office/stall')", timeout_secs=2)
    assert (run["status"], run["state_lost"]) == ("timeout", False)
    assert wait_for(lambda: recorded_calls(session, run)) == [("office/stall", "cancelled")]


def test_scripts_and_skills_are_described_and_used(session):
    assert (
        run_python(session, "read('shout')['description']")["result"]
        == "Make text louder.\nTakes {text}."
    )
    assert (
        run_python(session, "read('count')['description']")["result"]
        == "Count rows.\n\nTakes {path}."
    )
    assert run_python(session, "call('shout', text='$(hi)')")["result"] == {"TEXT": "$(HI)"}
    assert run_python(session, "call('list_skills')")["result"] == [
        {"name": "charts", "description": "House style: colours"}
    ]
    assert run_python(session, "call('read_skill', name='charts')")["result"].endswith("Use blue.")
    outside = run_python(session, "call('read_skill', name='charts', file='../../mcp.json')")
    assert outside["error"]["message"] == "The skill has no file '../../mcp.json'."


def test_sessions_and_the_user_exchange_mail(tools_server, session):
    other = tools_server.session(name="reviewer")
    run_python(other, "call('set_state', state='reviewing')")
    assert (
        "reviewing"
        in run_python(session, "[s['stated_state'] for s in call('list_sessions')]")["result"]
    )
    assert (
        "Extra inputs"
        in run_python(session, "call('send_message', to='reviewer', sender='user')")["error"][
            "message"
        ]
    )
    run_shell(
        session,
        """EXEC_SESSION_ID=user AGENT_ID=user """
        """tools call send_message '{"to": "reviewer", "body": "ready"}'""",
    )
    assert notices(other.run("1")) == ["mail_waiting"]
    read = run_python(
        other, "call('send_message', to='user', subject='Merge?')\ncall('read_inbox')"
    )
    assert [(mail["sender"], mail["body"]) for mail in read["result"]] == [(session.id, "ready")]
    assert notices(read) == []

    tools_server.post(f"{other.path}/mail", body="Yes")
    assert [mail["sender"] for mail in tools_server.get(f"{other.path}/mail")["messages"]] == [
        "user",
        other.id,
    ]
    assert run_python(other, "[mail['body'] for mail in call('read_inbox')]")["result"] == ["Yes"]
    assert run_python(other, "[mail['body'] for mail in call('read_inbox', again=True)]")[
        "result"
    ] == [
        "ready",
        "Yes",
    ]
    closed = other.close()
    assert (closed["stated_state"], closed["mail_count"]) == ("reviewing", 2)


def test_the_briefing_teaches_tools_only_where_there_are_some(tools_server, server):
    assert "agent_tools" not in server.http.get("/briefing").text
    with Client(tools_server.url, tools_server.token) as client:
        briefing, replies = client.briefing(), []
        tools = {
            name: lambda tool=name, **arguments: replies.append(client.call_tool(tool, arguments))
            for name in ("execution_session_create", "execution_run")
        }
        exec(re.findall(r"```python\n(.*?)```", briefing, re.DOTALL)[-1], tools)
        client.session("tools").close()
    assert len(briefing.split()) < 1200
    assert replies[1]["stdout"].startswith("list_sessions: ")
    assert replies[2]["result"] >= 1


def test_only_allowed_servers_start_and_calls_time_out_and_shutdown_stops_them(
    start_server, tmp_path
):
    port = tmp_path / "port"
    with subprocess.Popen([sys.executable, FAKE_SERVER, port]) as remote:
        try:
            url = f"http://127.0.0.1:{wait_for(lambda: port.exists() and port.read_text())}/mcp"
            server = start_server(
                mcp_servers={
                    "mcpServers": {
                        **SERVERS,
                        "remote": {"url": url, "headers": {"X-Key": "${KEY}"}},
                    }
                },
                allowed_tools=["remote/who*", "remote/stall", "office/whoami", "send_message"],
                tool_timeout_secs=12,
                env={"KEY": "s3cret-key"},
            )
            session = server.session()
            assert run_python(session, "call('remote/whoami')")["result"] == {
                "pid": remote.pid,
                "has_key": True,
            }
            assert not any(FAKE_SERVER in process.cmdline() for process in server.descendants())
            assert run_python(session, "ls()")["result"] == [
                "send_message",
                "office/whoami",
                "remote/whoami",
                "remote/stall",
            ]
            assert not any(
                "mcp_server_time" in process.cmdline() for process in server.descendants()
            )
            run = run_shell(session, "tools call remote/crash; tools call remote/stall")
            assert recorded_calls(session, run) == [
                ("remote/crash", "refused"),
                ("remote/stall", "timeout"),
            ]
            pid = run_python(session, "call('office/whoami')['pid']")["result"]
            server.stop()
            wait_for(lambda: not psutil.pid_exists(pid))
        finally:
            remote.kill()


def test_scripts_that_code_could_write_are_not_run(start_server):
    server = start_server(tools_dir="agent-workspace/tools")
    refused = server.http.post("/sessions").json()
    assert refused["code"] == "isolation_unavailable"
    assert "move tools_dir" in refused["hint"]
