"""The process that replays a notebook for the server.

It reads a plan and a notebook from stdin, as one line of JSON each. After each cell it writes a
`Replay` as a line to stdout. It stops when stdin closes, so it does not outlive the server.
"""

import asyncio
import contextlib
import sys

from ...errors import ExecAgentError
from ...models import Refusal, Replay
from .recorded import read
from .replayer import Plan, replay


def _send(state: Replay) -> None:
    with contextlib.suppress(BrokenPipeError):
        print(state.model_dump_json(), flush=True)


async def _main() -> None:
    plan = Plan.model_validate_json(sys.stdin.buffer.readline())
    notebook = sys.stdin.buffer.readline()
    loop = asyncio.get_running_loop()
    try:
        replaying = asyncio.create_task(replay(read(notebook), plan, _send))

        def stop() -> None:
            loop.remove_reader(sys.stdin)
            replaying.cancel()

        loop.add_reader(sys.stdin, stop)  # all input has been read, so this fires when it closes
        _send(await replaying)
    except ExecAgentError as error:
        refusal = Refusal(code=error.code, message=error.message, hint=error.hint)
        _send(Replay(status="failed", error=refusal))


if __name__ == "__main__":
    with contextlib.suppress(asyncio.CancelledError, KeyboardInterrupt):
        asyncio.run(_main())
