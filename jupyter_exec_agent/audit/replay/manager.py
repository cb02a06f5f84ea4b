"""The server's replays, each in a process of its own."""

import asyncio
import contextlib
import json
import sys
from collections.abc import Iterator
from typing import Any

from ...errors import ExecAgentError, NotFound, TooManySessions
from ...models import Refusal, Replay
from ...outputs.bounds import shorten
from ...workers import FILES

_AT_ONCE, _KEPT, _REPLY_BYTES = 2, 50, 32 * 1024


class LiveReplay:
    def __init__(self, plan: dict[str, Any], notebook: Iterator[bytes]) -> None:
        self.state = Replay()
        self._task = asyncio.create_task(self._see_through(plan, notebook))

    async def wait(self, secs: float | None) -> Replay:
        await asyncio.wait([self._task], timeout=secs)
        return self.state

    async def cancel(self) -> Replay:
        if not self._task.cancelling():
            self._task.cancel()
        await self.wait(None)
        self._end_as(Replay(status="cancelled"))
        return self.state

    def _end_as(self, ending: Replay) -> None:
        if self.state.status == "running":
            self.state.status, self.state.error = ending.status, ending.error

    async def _see_through(self, plan: dict[str, Any], notebook: Iterator[bytes]) -> None:
        try:
            words = await self._follow(plan, await FILES.run(b"".join, notebook))
        except ExecAgentError as error:
            refusal = Refusal(code=error.code, message=error.message, hint=error.hint)
            self._end_as(Replay(status="failed", error=refusal))
            return
        except Exception as error:  # whatever goes wrong here, the replay ends
            words = str(error)
        message = f"The replay broke off. {shorten(words, 1500)}"
        hint = "Export the notebook, and try `jupyter exec-agent replay` on it."
        refusal = Refusal(code="internal_error", message=message, hint=hint)
        self._end_as(Replay(status="failed", error=refusal))

    async def _follow(self, plan: dict[str, Any], notebook: bytes) -> str:
        """Returns the process's last words."""
        pipe = asyncio.subprocess.PIPE
        # -P: the server's folder may be one that code writes to, so nothing is imported from it.
        command = [sys.executable, "-P", "-m", f"{__package__}.worker"]
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe, limit=2**28
        )
        assert process.stdin is not None
        assert process.stdout is not None
        assert process.stderr is not None
        words, state = asyncio.create_task(process.stderr.read()), self.state
        try:
            process.stdin.write(json.dumps(plan).encode() + b"\n")
            process.stdin.write(notebook.replace(b"\n", b" ") + b"\n")
            async for line in process.stdout:
                state = Replay.model_validate_json(line)
                self.state = state if state.status == "running" else self.state
        finally:
            process.stdin.close()  # it stops its kernel and removes its scratch folder
            try:
                await asyncio.wait_for(asyncio.gather(process.stdout.read(), process.wait()), 30)
            except TimeoutError:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
        self.state = bounded(state)
        return (await words).decode(errors="replace")[-1500:]


def bounded(found: Replay) -> Replay:
    """With as many cells as fit a reply. Those that differ or fail go first."""
    kept, room = [], _REPLY_BYTES
    for cell in sorted(found.cells, key=lambda c: (c.outcome == "same", c.outcome == "skipped")):
        room -= len(cell.model_dump_json().encode())
        if room < 0:
            break
        kept.append(cell)
    kept.sort(key=lambda cell: cell.cell)
    return found.model_copy(update={"cells": kept, "cells_omitted": len(found.cells) - len(kept)})


class ReplayManager:
    """Each session's latest. They are not part of the record, and a restart forgets them."""

    def __init__(self) -> None:
        self._latest: dict[str, LiveReplay] = {}

    def start(self, session_id: str, plan: dict[str, Any], notebook: Iterator[bytes]) -> LiveReplay:
        running = [key for key, live in self._latest.items() if live.state.status == "running"]
        if session_id not in running:
            if len(running) >= _AT_ONCE:
                raise TooManySessions(
                    f"{len(running)} sessions are being replayed: {', '.join(running)}.",
                    "Wait for one of those replays, or cancel it.",
                )
            for old in {*list(self._latest)[:-_KEPT], session_id} - set(running):
                self._latest.pop(old, None)
            self._latest[session_id] = LiveReplay(plan, notebook)
        return self._latest[session_id]

    def of(self, session_id: str) -> LiveReplay:
        if session_id not in self._latest:
            raise NotFound(f"Session {session_id} has no replay.", "Start one with POST.")
        return self._latest[session_id]

    async def stop(self) -> None:
        await asyncio.gather(*(live.cancel() for live in self._latest.values()))
