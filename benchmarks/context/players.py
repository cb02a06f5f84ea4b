"""Plays the analysis through a server, calling its tools as their descriptions tell a model to."""

import asyncio
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import mcp

from ..mcp_client import connect
from . import analysis, customers
from .analysis import Step
from .transcript import Call, Transcript

_NAME = "churn"
_JOB_TIMEOUT_SECS = 600
_WAIT_SECS = 45


class Player(ABC):
    """Stands for a model that uses one server."""

    server: ClassVar[str]
    mcp_path: ClassVar[str]
    working_folder: ClassVar[str]
    """Where the server's kernels start, relative to its root."""

    def __init__(self, client: mcp.Client, transcript: Transcript, folder: Path) -> None:
        self._client = client
        self._transcript = transcript
        self._folder = folder

    @classmethod
    async def play(cls, url: str, token: str, root: Path) -> Transcript:
        """Play every step on the Jupyter server at `url`, which serves the folder `root`."""
        folder = root / cls.working_folder
        folder.mkdir(exist_ok=True)
        customers.write(customers.generate(), folder)
        async with connect(url + cls.mcp_path, token) as client:
            tools = (await client.list_tools()).tools
            transcript = Transcript(cls.server, client.instructions or "", tools)
            player = cls(client, transcript, folder)
            await player.open()
            for step in analysis.STEPS:
                if step.is_job:
                    await player.run_job(step)
                else:
                    await player.run(step)
            await player.close()
        return transcript

    @abstractmethod
    async def open(self) -> None: ...

    @abstractmethod
    async def run(self, step: Step) -> None: ...

    @abstractmethod
    async def run_job(self, step: Step) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    async def _call(self, step: str, tool: str, /, **arguments: Any) -> str:
        """Call a tool, and add its reply to what the model reads."""
        call = Call.of(step, tool, arguments, await self._client.call_tool(tool, arguments))
        self._transcript.calls.append(call)
        return call.text


class Ours(Player):
    """Uses our default toolset, in the order that our instructions give."""

    server = "jupyter-exec-agent"
    mcp_path = "exec-agent/mcp"
    working_folder = "agent-workspace"

    async def open(self) -> None:
        await self._call("open", "execution_env_info")
        await self._call("open", "execution_session_create", name=_NAME)

    async def run(self, step: Step) -> None:
        reply = await self._submit("execution_run", step)
        # On a slow machine any run can become a job.
        while poll := _suggested_poll(reply):
            reply = await self._call(
                step.name, "execution_job_result", **poll, wait_secs=_WAIT_SECS
            )

    async def run_job(self, step: Step) -> None:
        reply = await self._submit("execution_run_background", step)
        for number in range(analysis.POLLS):
            poll = _suggested_poll(reply)
            if not poll:
                raise RuntimeError(f"The reply does not say how to follow the job:\n{reply}")
            analysis.open_gate(self._folder, number)
            if number == analysis.POLLS - 1:
                wait_secs = _WAIT_SECS
            else:
                # A model would wait out its 45 s. Once the job is at a gate, that adds no output.
                await self._wait_for_line(poll["job_id"], analysis.last_line_before(number))
                wait_secs = 0
            reply = await self._call(step.name, "execution_job_result", **poll, wait_secs=wait_secs)

    async def close(self) -> None:
        await self._call("close", "execution_session_close", session_id=_NAME)

    async def _submit(self, tool: str, step: Step) -> str:
        return await self._call(
            step.name, tool, session_id=_NAME, code=step.code, description=step.name
        )

    async def _wait_for_line(self, job_id: str, line: str) -> None:
        """These calls are the benchmark's and not the model's, so they are not counted."""
        async with asyncio.timeout(_WAIT_SECS):
            while True:
                status = await self._client.call_tool("execution_job_status", {"job_id": job_id})
                if line in str(status.content):
                    return
                await asyncio.sleep(0.05)


class JupyterMcpServer(Player):
    """Adds each step to a notebook with the one tool that both inserts and runs a cell."""

    server = "jupyter-mcp-server"
    mcp_path = "mcp"
    working_folder = "."

    async def open(self) -> None:
        await self._call(
            "open",
            "use_notebook",
            notebook_name=_NAME,
            notebook_path=f"{_NAME}.ipynb",
            mode="create",
            kernel_id="NEW",
        )

    async def run(self, step: Step) -> None:
        await self._append_cell(step)

    async def run_job(self, step: Step) -> None:
        """It has no tool for jobs. Its cheapest way is one long call, with the output once."""
        for number in range(analysis.POLLS):
            analysis.open_gate(self._folder, number)
        await self._append_cell(step, timeout=_JOB_TIMEOUT_SECS)

    async def close(self) -> None:
        await self._call("close", "unuse_notebook", notebook_name=_NAME)

    async def _append_cell(self, step: Step, **options: int) -> None:
        await self._call(
            step.name, "insert_execute_code_cell", cell_index=-1, cell_source=step.code, **options
        )


def _suggested_poll(reply: str) -> dict[str, str]:
    """The `job_id`, and any `since`, of the call that an unfinished run's reply asks for."""
    call = re.search(r"Call execution_job_result\((.*)\)", reply)
    return dict(re.findall(r'(job_id|since)="([^"]*)"', call[1])) if call else {}
