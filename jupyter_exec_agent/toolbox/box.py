"""Answers each kernel on a socket of its own. The socket, not the request, says who calls."""

import asyncio
import contextlib
import functools
import json
import logging
import time
from typing import Any, Literal

from pydantic import BaseModel, Field

from .. import models
from ..changes import ChangeNotifier
from ..errors import ExecAgentError
from ..kernels.kernel import Kernel
from ..models.base import now
from ..outputs.bounds import one_line
from ..record.store import NEWEST, Store
from ..record.toolbox import ToolCallTable
from ..sessions.manager import SessionManager
from ..settings import ExecAgentSettings, Paths
from .builtin import Builtins
from .catalog import Catalog
from .search import rank
from .tool import MAX_BYTES, ToolFailure

_CALLS_AT_ONCE = 16


class _Request(BaseModel):
    verb: Literal["ls", "search", "read", "call"]
    name: str | None = Field(max_length=1000)
    arguments: dict[str, Any] = {}


class Toolbox:
    def __init__(
        self,
        sessions: SessionManager,
        store: Store,
        settings: ExecAgentSettings,
        paths: Paths,
        changes: ChangeNotifier,
        log: logging.Logger,
    ) -> None:
        """It reads the `mcp_servers` file, which blocks."""
        self._store, self._settings, self._log = store, settings, log
        self.ledger = ToolCallTable(store)
        self.builtins = Builtins(
            sessions, store, changes, self.ledger, paths.named(settings.skills_dir)
        )
        self._sessions = sessions
        self._catalog = Catalog(settings, paths, self.builtins.tools, log)

    async def serve(self, session_id: str, kernel: Kernel) -> None:
        """Listen for as long as the kernel lives."""
        if kernel.local:
            answer = functools.partial(self._answer, session_id, asyncio.Semaphore(_CALLS_AT_ONCE))
            server = await asyncio.start_unix_server(
                answer, kernel.local.launch.private / "tools", backlog=1024
            )
            kernel.exited.add_done_callback(lambda _: server.close())

    async def stop(self) -> None:
        await self._catalog.stop()

    async def _answer(
        self,
        session_id: str,
        turns: asyncio.Semaphore,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            async with turns:
                line = bytearray()
                while (
                    not line.endswith(b"\n")
                    and len(line) <= MAX_BYTES
                    and (block := await reader.read(2**20))
                ):
                    line += block
                # Code that is interrupted hangs up, and that stops its call.
                work = asyncio.create_task(self._reply(session_id, line))
                hung_up = asyncio.create_task(reader.read(1))
                await asyncio.wait([work, hung_up], return_when="FIRST_COMPLETED")
                for task in (work, hung_up):
                    task.cancel()
                reply, _ = await asyncio.gather(work, hung_up, return_exceptions=True)
                if isinstance(reply, bytes):
                    writer.write(reply)
                    await writer.drain()
                elif isinstance(reply, Exception):
                    self._log.error("A tool's call failed", exc_info=reply)

    async def _reply(self, session_id: str, line: bytearray) -> bytes:
        warnings: list[str] = []
        try:
            try:
                request = _Request.model_validate_json(line)
            except ValueError:
                raise ToolFailure(
                    f"The request must be valid JSON of at most {MAX_BYTES:,} bytes."
                ) from None
            if request.verb == "call":
                return b'{"value":%b}' % await self._call(session_id, request, len(line))
            reply = {"value": await self._look_up(request, warnings), "warnings": warnings}
        except (ToolFailure, ExecAgentError) as failure:
            reply = {"error": str(failure)}
        return json.dumps(reply).encode()

    async def _look_up(self, request: _Request, warnings: list[str]) -> Any:
        catalog, name = self._catalog, request.name or ""
        if request.verb == "ls":
            return [
                tool.name
                for tool in await (catalog.of_server(name) if name else catalog.all(warnings))
            ]
        if request.verb == "search":
            return [
                {
                    "name": tool.name,
                    "summary": one_line(
                        tool.description.strip().partition("\n")[0].partition(". ")[0], 100
                    ),
                }
                for tool in rank(await catalog.all(warnings), name)
            ]
        self._check_allowed(name)
        tool = await catalog.find(name)
        return {
            "name": tool.name,
            "description": tool.description,
            "input_schema": tool.input_schema,
        }

    def _check_allowed(self, name: str) -> None:
        if not self._catalog.allows(name):
            raise ToolFailure(f"{name} is not in allowed_tools, which the server's owner sets.")

    async def _call(self, session_id: str, request: _Request, sent_bytes: int) -> bytes:
        name, secs = request.name or "", self._settings.tool_timeout_secs
        run_id, started = self._run_of(session_id), time.monotonic()
        call = models.ToolCall(
            name=one_line(name),
            started_at=now(),
            duration_ms=0,
            sent_bytes=sent_bytes,
            received_bytes=0,
            outcome="refused",
        )
        try:
            self._check_allowed(name)
            call.outcome = "failed"
            tool = await self._catalog.find(name)
            async with asyncio.timeout(secs):
                answer = json.dumps(await tool.call(session_id, request.arguments)).encode()
            call.outcome, call.received_bytes = "ok", len(answer)
        except TimeoutError:
            call.outcome = "timeout"
            raise ToolFailure(
                f"{name} did not answer within tool_timeout_secs ({secs:g} s)."
            ) from None
        except asyncio.CancelledError:
            call.outcome = "cancelled"
            raise
        finally:
            call.duration_ms = round((time.monotonic() - started) * 1000)
            if run_id:
                self._record(run_id, call)
        return answer

    def _run_of(self, session_id: str) -> str | None:
        """The run that is active, or the last one, which left the caller in the background."""
        session = self._sessions.live.get(session_id)
        if session and session.active:
            return session.active.record.run_id
        latest = self._store.runs(NEWEST, 1, session_id=session_id)
        return latest[0][1].run_id if latest else None

    def _record(self, run_id: str, call: models.ToolCall) -> None:
        self.ledger.add_call(run_id, call)
        self._sessions.count_tool_call(run_id, call)
