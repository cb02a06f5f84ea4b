"""The owner's scripts as tools: arguments as JSON on stdin, and the result on stdout."""

import asyncio
import contextlib
import functools
import inspect
import itertools
import json
import os
import re
import signal
from pathlib import Path
from typing import Any

from .tool import MAX_MESSAGE_BYTES, Tool, ToolFailure, json_or_text

_DOCSTRING = re.compile(r"""r?("{3}|'{3})(.*?)\1""", re.DOTALL)
_HEADER_BYTES = 8192
_MAX_STDERR_LENGTH = 2000


def script_tools(folder: Path, warnings: list[str]) -> list[Tool]:
    """A tool for each executable file in the folder. It reads their headers, which blocks."""
    tools = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.endswith("~") or not path.is_file():
            continue
        if os.access(path, os.X_OK):
            description = _description(_read_start(path))
            call = functools.partial(_run_script, path)
            tools.append(Tool(path.stem, description, {"type": "object"}, call))
        elif os.access(path, os.R_OK) and _read_start(path).startswith("#!"):
            warnings.append(f"{path.name} in tools_dir is not used: it needs chmod +x.")
    return tools


def _read_start(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES).decode("utf-8-sig", "replace")


def _description(text: str) -> str:
    """The docstring or the block of comments with which a script starts."""
    lines = text.splitlines()
    rest = list(itertools.dropwhile(lambda line: line.startswith("#!") or not line.strip(), lines))
    if docstring := _DOCSTRING.match("\n".join(rest)):
        return inspect.cleandoc(docstring[2])
    comments = itertools.takewhile(lambda line: line.startswith(("#", "//")), rest)
    return "\n".join(line.lstrip("#/").removeprefix(" ") for line in comments).strip()


async def _run_script(path: Path, session_id: str, arguments: dict[str, Any]) -> Any:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            path,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=path.parent,
            env={**os.environ, "EXEC_SESSION_ID": session_id},
            start_new_session=True,
        )
    except OSError as error:
        raise ToolFailure(
            f"{path.name} could not be started: {error.strerror}. "
            "Check its #! line, and that it has Unix line ends."
        ) from None
    assert process.stdin and process.stdout and process.stderr  # noqa: PT018
    try:
        process.stdin.write(json.dumps(arguments).encode())
        process.stdin.close()
        stdout, stderr = await asyncio.gather(
            _read_output(process.stdout), _read_output(process.stderr)
        )
        status = await process.wait()
    finally:
        if process.returncode is None:  # the call was cancelled, or the output is too long
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if status != 0:
        reason = stderr[-_MAX_STDERR_LENGTH:].strip()
        raise ToolFailure(f"{path.name} exited with status {status}: {reason}")
    return json_or_text(stdout)


async def _read_output(stream: asyncio.StreamReader) -> str:
    try:
        await stream.readexactly(MAX_MESSAGE_BYTES)
    except asyncio.IncompleteReadError as end_of_output:
        return end_of_output.partial.decode(errors="replace")
    raise ToolFailure(f"The script wrote more than {MAX_MESSAGE_BYTES:,} bytes.")
