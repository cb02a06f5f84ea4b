"""Counts the tokens that a model reads and writes, calling tools directly and in code mode.

Run it from the checkout: python -m benchmarks.tokens
"""

import asyncio
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import mcp
from tokenizers import Tokenizer

from tests.api.test_mcp import connect
from tests.support.server import Server

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
OFFICE = str(Path(__file__).with_name("tokens_server.py"))
OWNERS = ("build", "review", "release")
# A job: how many tools there are, the direct calls (none: read the definitions), and the script.
JOBS: dict[str, tuple[int, list[tuple[str, dict[str, Any]]], str]] = {
    "5 tools: list the names": (5, [], "tools ls office"),
    "100 tools: list the names": (100, [], "tools ls office"),
    "100 tools: find one": (100, [], "tools search orders spreadsheet"),
    "Filter 10,000 rows": (
        5,
        [("get_sheet", {})],
        """tools call office/get_sheet | jq '[.[] | select(.status == "pending")] | length'""",
    ),
    "Poll ten times": (
        5,
        [("deploy_status", {})] * 10,
        "until tools call office/deploy_status | grep -q done; do sleep .1; done; echo done",
    ),
    "Summarize three inboxes": (
        5,
        [("get_inbox", {"owner": owner}) for owner in OWNERS],
        f"for o in {' '.join(OWNERS)}; do echo $o $(tools call office/get_inbox "
        """'{"owner":"'$o'"}' | jq 'map(select(.urgent)) | length') urgent; done""",
    ),
}


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


async def directly(count: int, calls: list[tuple[str, dict[str, Any]]]) -> tuple[str, str]:
    """What the model reads, and what it writes."""
    office = mcp.StdioServerParameters(command=sys.executable, args=[OFFICE, str(count)])
    async with mcp.Client(office) as client:
        if not calls:
            tools = (await client.list_tools()).tools
            return compact([t.model_dump(by_alias=True, exclude_none=True) for t in tools]), ""
        read = [(await client.call_tool(*call)).content[0].text for call in calls]
    return "".join(read), "".join(compact({"name": n, "arguments": a}) for n, a in calls)


async def in_code(server: Server, script: str) -> tuple[str, str]:
    async with connect(server, toolset="minimal") as client:
        result = await client.call_tool("execute_code", {"code": script})
    assert not result.is_error, result
    return result.content[0].text, compact({"name": "execute_code", "arguments": {"code": script}})


def start_up_ms(server: Server) -> float:
    code = (
        "import subprocess, timeit\n"
        "timeit.repeat(lambda: subprocess.run(['tools', 'call', 'read_inbox', '{}'], "
        "capture_output=True, check=True), number=1, repeat=50)"
    )
    return statistics.median(server.session().run(code)["result"]) * 1000


def main() -> None:
    tokenizer = Tokenizer.from_pretrained(TOKENIZER).compile()

    def count(*texts: str) -> list[int]:
        return [len(tokenizer.encode(text).ids) for text in texts]

    print(
        "| Job | Direct: read + written | Code mode: read + written "
        "| Saved, reply | Saved, with the script |"
    )
    print("| --- | --- | --- | --- | --- |")
    for tools in (5, 100):
        with tempfile.TemporaryDirectory() as home:
            office = {"command": sys.executable, "args": [OFFICE, str(tools)]}
            server = Server(Path(home), mcp_servers={"office": office}).start()
            try:
                for job, (size, calls, script) in JOBS.items():
                    if size != tools:
                        continue
                    read, wrote = count(*asyncio.run(directly(size, calls)))
                    reply, sent = count(*asyncio.run(in_code(server, script)))
                    saved = f"{1 - reply / read:.2%} | {1 - (reply + sent) / (read + wrote):.2%}"
                    print(f"| {job} | {read:,} + {wrote} | {reply} + {sent} | {saved} |")
                start_up = start_up_ms(server)
                [definitions] = count(compact(server.get("/tools", toolset="minimal")))
            finally:
                server.stop()
    print(f"\nThe minimal toolset: {definitions} tokens. One `tools call`: {start_up:.0f} ms.")


if __name__ == "__main__":
    main()
