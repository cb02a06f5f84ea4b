"""The briefing is short, has the server's own limits, and its examples work."""

import re

from jupyter_exec_agent.client import Client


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
    named = set(re.findall(r"\b(?:execut\w+_\w+|\w+_(?:files?|text))(?=[`(])", briefing))
    named.discard("write_text")  # pathlib's, in an example
    assert len(named) > 10
    assert named <= offered
    variables = set(re.findall(r"\b[A-Z]+_[A-Z_]+\b", briefing))
    assert variables >= {"EXEC_OUTPUT_DIR", "EXEC_TASK_SUMMARY", "EXEC_SESSION_SUMMARY"}
    assert variables <= set(session.run("import os; list(os.environ)")["result"])


def test_the_briefings_examples_run(server):
    replies = []
    with Client(server.url, server.token) as client:

        def tool(name):
            def call(**arguments):
                replies.append(client.call_tool(name, arguments))
                return replies[-1]

            return call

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
