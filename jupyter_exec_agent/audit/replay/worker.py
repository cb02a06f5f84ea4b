"""The process that replays a notebook for the server.

It reads a plan and a notebook as two lines, and writes a `Replay` as a line at each step. It stops
when its input closes, so it does not outlive the server.
"""

import asyncio
import contextlib
import sys

from ...errors import ExecAgentError
from ...models import Refusal, Replay
from .recorded import read
from .replayer import Plan, replay


def _send(found: Replay) -> None:
    with contextlib.suppress(BrokenPipeError):
        print(found.model_dump_json(), flush=True)


async def _main() -> None:
    plan = Plan.model_validate_json(sys.stdin.buffer.readline())
    notebook, loop = sys.stdin.buffer.readline(), asyncio.get_running_loop()
    try:
        replaying = asyncio.create_task(replay(read(notebook), plan, _send))

        def stop() -> None:
            loop.remove_reader(sys.stdin)
            replaying.cancel()

        loop.add_reader(sys.stdin, stop)
        _send(await replaying)
    except ExecAgentError as error:
        refusal = Refusal(code=error.code, message=error.message, hint=error.hint)
        _send(Replay(status="failed", error=refusal))


if __name__ == "__main__":
    with contextlib.suppress(asyncio.CancelledError, KeyboardInterrupt):
        asyncio.run(_main())
