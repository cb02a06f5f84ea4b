"""The MCP server of tokens.py. Its data and its filler tools are made up, from a fixed seed.

Its one argument is the number of tools to offer.
"""

import itertools
import json
import random
import sys
from typing import Annotated

from mcp.server import MCPServer
from pydantic import Field

server = MCPServer("office")
seeded = random.Random(0)
deploy_steps = itertools.cycle(range(1, 11))


def get_sheet() -> str:
    """Return every row of the orders spreadsheet."""
    rows = [
        {
            "id": number,
            "email": f"customer{seeded.randrange(10**5)}@example.org",
            "amount": round(seeded.uniform(5, 500), 2),
            "status": seeded.choice(["paid", "shipped", "pending"]),
        }
        for number in range(10_000)
    ]
    return json.dumps(rows, separators=(",", ":"))


def deploy_status() -> str:
    """Return the state of the latest deployment."""
    step = next(deploy_steps)
    state = {"id": "deploy-4821", "service": "checkout", "step": step, "steps": 10}
    return json.dumps(state | {"state": "done" if step == 10 else "running"}, separators=(",", ":"))


def get_inbox(owner: str) -> str:
    """Return the messages in an inbox."""
    mail = [
        {
            "from": f"agent-{seeded.randrange(9)}",
            "subject": f"Review of batch {seeded.randrange(1000)}",
            "body": f"The batch for {owner} has finished. Please look at the failing checks "
            "and say whether it can be merged today, or whether it should wait "
            "for the next release.",
            "urgent": seeded.random() < 0.2,
        }
        for _ in range(20)
    ]
    return json.dumps(mail, separators=(",", ":"))


def filler(
    project: Annotated[str, Field(description="The id or the name of the project.")],
    query: Annotated[str, Field(description="Only the items whose title holds this text.")] = "",
    limit: Annotated[int, Field(description="How many items to take at most.")] = 20,
) -> str:
    return f"{project} {query} {limit}"


working_tools = (get_sheet, deploy_status, get_inbox)
for tool in working_tools:
    server.add_tool(tool, structured_output=False)
kinds = (
    "invoice ticket contact event document channel build label comment report "
    "team task branch alert note order page folder lead quote"
)
pairs = itertools.product(kinds.split(), ["list", "archive", "export", "assign", "restore"])
for kind, verb in itertools.islice(pairs, int(sys.argv[1]) - len(working_tools)):
    description = (
        f"{verb.title()} the {kind}s of a project. Returns each one's id, title and state."
    )
    server.add_tool(filler, f"{verb}_{kind}s", description=description, structured_output=False)
server.run()
