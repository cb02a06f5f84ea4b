import json
import re
from concurrent.futures import ThreadPoolExecutor

import jsonschema

from jupyter_exec_agent.client import Client

from ..support.server import notices


def python(server, code, **arguments):
    return server.post("/tools/execute_python", code=code, **arguments)


def test_three_formats_describe_the_same_flat_tools(server):
    mcp, openai, anthropic = (
        server.get("/tools", format=name, toolset="all")["tools"]
        for name in ("mcp", "openai", "anthropic")
    )
    described = [(tool["name"], tool["description"], tool["inputSchema"]) for tool in mcp]
    assert described == [(t["name"], t["description"], t["input_schema"]) for t in anthropic]
    assert described == [tuple(tool["function"].values()) for tool in openai]
    assert not re.search(r'"(anyOf|oneOf|allOf|\$ref|\$defs)"', json.dumps(mcp))
    for name, _, schema in described:
        jsonschema.Draft202012Validator.check_schema(schema)
        assert all(isinstance(field["type"], str) for field in schema["properties"].values())
        assert server.http.post(f"/tools/{name}", json={"no_such": 1}).status_code == 400


def test_execute_python_keeps_variables_by_name_alone(server):
    first = python(server, "x = 20\nprint('set')\nresult = {'x': x}", sessionId="by name")
    assert (first["output"], first["result"], first["error"]) == ("set\n", {"x": 20}, None)
    second = python(server, "x + 1", sessionId="by name")
    assert (second["output"], second["result"]) == ("21\n", None)
    python(server, "y = 1")
    for name in "xy":
        clean = python(server, name)
        assert clean["status"] == "failed"
        assert f"NameError: name '{name}' is not defined" in clean["error"]
        assert "fresh_kernel" not in notices(clean)
    assert server.get(f"/runs/{clean['run_id']}/outputs")["code"] == "y"

    server.call("DELETE", "/sessions/by name")
    assert "NameError" in python(server, "x", sessionId="by name")["error"]
    server.call("DELETE", "/sessions/by name")


def test_first_calls_may_come_together(start_server):
    server = start_server()
    with ThreadPoolExecutor(6) as pool:
        named = [
            pool.submit(python, server, "n = globals().get('n', 0) + 1; result = n", sessionId="a")
            for _ in range(3)
        ]
        clean = [
            pool.submit(python, server, f"assert 'm' not in dir(); result = m = {n}")
            for n in range(3)
        ]
    assert sorted(call.result()["result"] for call in named) == [1, 2, 3]
    assert [call.result()["result"] for call in clean] == [0, 1, 2]


def test_execute_code_starts_from_a_clean_shell_unless_named(server):
    def shell(code, **arguments):
        return server.post("/tools/execute_code", code=code, **arguments)

    setup, probe = "export A=1; f() { :; }; cd /usr", 'echo "$A $(type -t f) $PWD"; exit 3'
    shell(setup)
    clean = shell(probe)
    assert (clean["stdout"], clean["exit_code"]) == (f"  {server.workspace}\n", 3)
    shell(setup, session_id="a shell")
    assert shell(probe, session_id="a shell")["stdout"] == "1 function /usr\n"
    assert shell("6 * 7", language="Python3", session_id="a shell")["result"] == 42
    assert shell("sleep 99", timeout_secs="0.3")["status"] == "timeout"
    server.call("DELETE", "/sessions/a shell")


def test_the_briefing_is_short_and_has_the_live_numbers(start_server):
    server = start_server(
        default_wait_secs=17,
        max_output_bytes=5120,
        artifact_max_files_per_run=23,
        artifact_max_file_bytes=3 * 2**20,
        artifact_max_total_bytes_per_run=7 * 2**20,
        summary_max_bytes=9216,
        preview_max_bytes=11264,
        max_sessions=13,
    )
    briefing = server.http.get("/briefing").text
    assert len(briefing.split()) < 1200
    for fact in ("17 s", "5 KiB", "23 attachments", "3 MiB", "7 MiB", "9 KiB", "11 KiB", "only 13"):
        assert fact in briefing


def test_the_briefing_names_only_what_exists(server, session):
    briefing = server.http.get("/briefing").text
    offered = {tool["name"] for tool in server.get("/tools")["tools"]}
    named = set(re.findall(r"\b(?:execut\w+_\w+|\w+_(?:files?|text))(?=[`(])", briefing)) - {
        "write_text"
    }
    assert len(named) > 10
    assert named <= offered
    variables = set(re.findall(r"\b[A-Z]+_[A-Z_]+\b", briefing))
    assert variables >= {"EXEC_OUTPUT_DIR", "EXEC_TASK_SUMMARY", "EXEC_SESSION_SUMMARY"}
    assert variables <= set(session.run("import os; list(os.environ)")["result"])


def test_the_briefings_examples_run(server):
    replies = []
    with Client(server.url, server.token) as client:

        def tool(name):
            return lambda **arguments: (
                replies.append(client.call_tool(name, arguments)) or replies[-1]
            )

        tools = {entry["name"]: tool(entry["name"]) for entry in client.tools()}
        for example in re.findall(r"```python\n(.*?)```", client.briefing(), re.DOTALL):
            exec(example, tools)
    *_, job, report, closed = replies
    assert not any(reply.get("error") for reply in replies)
    assert job["stdout"].endswith("step 2\n")
    assert "Orders by month" in report["attachments"][0]["summary"]
    assert (
        "<strong>30</strong>"
        in server.get(f"/sessions/{closed['session_id']}/summary")["sections"][0]["html"]
    )
