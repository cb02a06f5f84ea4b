"""Starts and tracks the server's replays, each of which runs in a `worker` process."""

import asyncio
import contextlib
import json
import sys
from collections.abc import Iterator
from typing import Any

from ...errors import ExecAgentError, NotFound, TooManySessions
from ...models import Refusal, Replay, ReplayedCell
from ...outputs.bounds import shorten
from ...workers import FILES

_MAX_RUNNING = 2
_MAX_REMEMBERED = 50
_MAX_CELLS_BYTES = 32 * 1024
_MAX_ERROR_LENGTH = 1500
_MAX_WORKER_LINE_BYTES = 2**28
_WORKER_EXIT_SECS = 30


class LiveReplay:
    """One replay that the server has started. `state` is its latest progress, or its result."""

    def __init__(self, plan: dict[str, Any], notebook: Iterator[bytes]) -> None:
        self.state = Replay()
        self._task = asyncio.create_task(self._run_to_completion(plan, notebook))

    @property
    def is_running(self) -> bool:
        return self.state.status == "running"

    async def wait(self, secs: float | None) -> Replay:
        await asyncio.wait([self._task], timeout=secs)
        return self.state

    async def cancel(self) -> Replay:
        """Stop the replay, and wait until its worker has exited."""
        if not self._task.cancelling():  # a second cancellation would cut that wait short
            self._task.cancel()
        await self.wait(None)
        if self.is_running:
            self.state.status = "cancelled"
        return self.state

    async def _run_to_completion(self, plan: dict[str, Any], notebook: Iterator[bytes]) -> None:
        try:
            content = await FILES.run(b"".join, notebook)
            details = await self._run_worker(plan, content)
        except ExecAgentError as error:
            self._fail_if_running(Refusal(code=error.code, message=error.message, hint=error.hint))
            return
        except Exception as error:  # whatever goes wrong, the replay must get a final status
            details = str(error)
        message = f"The replay stopped unexpectedly. {shorten(details, _MAX_ERROR_LENGTH)}"
        hint = "Export the notebook, and try `jupyter exec-agent replay` on it."
        self._fail_if_running(Refusal(code="internal_error", message=message, hint=hint))

    def _fail_if_running(self, error: Refusal) -> None:
        if self.is_running:
            self.state.status = "failed"
            self.state.error = error

    async def _run_worker(self, plan: dict[str, Any], notebook: bytes) -> str:
        """Run the worker, and keep `state` up to date. Returns the end of the worker's stderr."""
        pipe = asyncio.subprocess.PIPE
        # With -P nothing is imported from the server's folder, which code may be able to write.
        command = [sys.executable, "-P", "-m", f"{__package__}.worker"]
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe, limit=_MAX_WORKER_LINE_BYTES
        )
        assert process.stdin is not None
        assert process.stdout is not None
        assert process.stderr is not None
        stderr = asyncio.create_task(process.stderr.read())
        latest = self.state
        try:
            process.stdin.write(json.dumps(plan).encode() + b"\n")
            process.stdin.write(notebook.replace(b"\n", b" ") + b"\n")
            async for line in process.stdout:
                latest = Replay.model_validate_json(line)
                if latest.status == "running":  # the result is shown once the worker has exited
                    self.state = latest
        finally:
            process.stdin.close()  # the worker then stops its kernel and removes its scratch folder
            exited = asyncio.gather(process.stdout.read(), process.wait())
            try:
                await asyncio.wait_for(exited, _WORKER_EXIT_SECS)
            except TimeoutError:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
        self.state = limit_cells(latest)
        return (await stderr).decode(errors="replace")[-_MAX_ERROR_LENGTH:]


class ReplayManager:
    """Holds each session's latest replay. Replays are not recorded, so a restart forgets them."""

    def __init__(self) -> None:
        self._latest: dict[str, LiveReplay] = {}

    def start(self, session_id: str, plan: dict[str, Any], notebook: Iterator[bytes]) -> LiveReplay:
        """Start a replay of a session, or return the one that is already running."""
        running_ids = [other_id for other_id, live in self._latest.items() if live.is_running]
        if session_id in running_ids:
            return self._latest[session_id]
        if len(running_ids) >= _MAX_RUNNING:
            raise TooManySessions(
                f"{len(running_ids)} sessions are being replayed: {', '.join(running_ids)}.",
                "Wait for one of those replays, or cancel it.",
            )
        for old_id in list(self._latest)[:-_MAX_REMEMBERED]:
            if old_id not in running_ids:
                del self._latest[old_id]
        self._latest.pop(session_id, None)  # so that the new one goes to the end
        self._latest[session_id] = LiveReplay(plan, notebook)
        return self._latest[session_id]

    def of(self, session_id: str) -> LiveReplay:
        """A session's latest replay."""
        if session_id not in self._latest:
            raise NotFound(f"Session {session_id} has no replay.", "Start one with POST.")
        return self._latest[session_id]

    async def stop(self) -> None:
        await asyncio.gather(*(live.cancel() for live in self._latest.values()))


def limit_cells(result: Replay) -> Replay:
    """A copy with only as many cells as fit in a reply."""
    kept = []
    bytes_left = _MAX_CELLS_BYTES
    for cell in sorted(result.cells, key=_priority):
        bytes_left -= len(cell.model_dump_json().encode())
        if bytes_left < 0:
            break
        kept.append(cell)
    kept.sort(key=lambda cell: cell.cell)
    return result.model_copy(update={"cells": kept, "cells_omitted": len(result.cells) - len(kept)})


def _priority(cell: ReplayedCell) -> int:
    """The lowest is kept first."""
    return {"differs": 0, "fails": 0, "skipped": 1, "same": 2}[cell.outcome]
