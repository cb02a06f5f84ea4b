"""Counts the tokens that a model reads and writes, calling tools directly and in code mode.

Run it from the checkout: python -m benchmarks.tokens
"""

import asyncio
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import mcp

from tests.support.server import Server

from .mcp_client import connect
from .tokenizer import compact_json, count_tokens

MCP_SERVER = str(Path(__file__).with_name("tokens_server.py"))
OWNERS = ("build", "review", "release")


class Scenario(NamedTuple):
    """One piece of work, done both ways."""

    tool_count: int
    direct_calls: list[tuple[str, dict[str, Any]]]
    """With none, the model reads the tools' definitions."""
    script: str


SCENARIOS = {
    "5 tools: list the names": Scenario(5, [], "tools ls office"),
    "100 tools: list the names": Scenario(100, [], "tools ls office"),
    "100 tools: find one": Scenario(100, [], "tools search orders spreadsheet"),
    "Filter 10,000 rows": Scenario(
        5,
        [("get_sheet", {})],
        """tools call office/get_sheet | jq '[.[] | select(.status == "pending")] | length'""",
    ),
    "Poll ten times": Scenario(
        5,
        [("deploy_status", {})] * 10,
        "until tools call office/deploy_status | grep -q done; do sleep .1; done; echo done",
    ),
    "Summarize three inboxes": Scenario(
        5,
        [("get_inbox", {"owner": owner}) for owner in OWNERS],
        f"for o in {' '.join(OWNERS)}; do echo $o $(tools call office/get_inbox "
        """'{"owner":"'$o'"}' | jq 'map(select(.urgent)) | length') urgent; done""",
    ),
}


async def call_directly(count: int, calls: list[tuple[str, dict[str, Any]]]) -> tuple[str, str]:
    """What the model reads, and what it writes."""
    office = mcp.StdioServerParameters(command=sys.executable, args=[MCP_SERVER, str(count)])
    async with mcp.Client(office) as client:
        if not calls:
            tools = (await client.list_tools()).tools
            return compact_json([t.model_dump(by_alias=True, exclude_none=True) for t in tools]), ""
        read = [(await client.call_tool(*call)).content[0].text for call in calls]
    return "".join(read), "".join(compact_json({"name": n, "arguments": a}) for n, a in calls)


async def call_in_code_mode(server: Server, script: str) -> tuple[str, str]:
    """What the model reads, and what it writes."""
    async with connect(f"{server.url}exec-agent/mcp?toolset=minimal", server.token) as client:
        result = await client.call_tool("execute_code", {"code": script})
    assert not result.is_error, result
    return result.content[0].text, compact_json(
        {"name": "execute_code", "arguments": {"code": script}}
    )


def start_up_ms(server: Server) -> float:
    """The median time of one `tools call`, which is mostly the start of its process."""
    code = (
        "import subprocess, timeit\n"
        "timeit.repeat(lambda: subprocess.run(['tools', 'call', 'read_inbox', '{}'], "
        "capture_output=True, check=True), number=1, repeat=50)"
    )
    return statistics.median(server.session().run(code)["result"]) * 1000


def main() -> None:
    print(
        "| Job | Direct: read + written | Code mode: read + written "
        "| Saved, reply | Saved, with the script |"
    )
    print("| --- | --- | --- | --- | --- |")
    for tools in (5, 100):
        with tempfile.TemporaryDirectory() as home:
            office = {"command": sys.executable, "args": [MCP_SERVER, str(tools)]}
            server = Server(Path(home), mcp_servers={"office": office}).start()
            try:
                for title, (size, calls, script) in SCENARIOS.items():
                    if size != tools:
                        continue
                    read, wrote = map(count_tokens, asyncio.run(call_directly(size, calls)))
                    reply, sent = map(count_tokens, asyncio.run(call_in_code_mode(server, script)))
                    saved = f"{1 - reply / read:.2%} | {1 - (reply + sent) / (read + wrote):.2%}"
                    print(f"| {title} | {read:,} + {wrote} | {reply} + {sent} | {saved} |")
                start_up = start_up_ms(server)
                definitions = count_tokens(compact_json(server.get("/tools", toolset="minimal")))
            finally:
                server.stop()
    print(f"\nThe minimal toolset: {definitions} tokens. One `tools call`: {start_up:.0f} ms.")


if __name__ == "__main__":
    main()
