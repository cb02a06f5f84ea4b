"""The owner's scripts as tools: arguments as JSON on stdin, and the answer on stdout."""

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

from .tool import MAX_BYTES, Tool, ToolFailure, data_or_text

_DOCSTRING = re.compile(r"""r?("{3}|'{3})(.*?)\1""", re.DOTALL)


def script_tools(folder: Path, warnings: list[str]) -> list[Tool]:
    """It reads each script's header, which blocks."""
    tools = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.endswith("~") or not path.is_file():
            continue
        if os.access(path, os.X_OK):
            header = _header(_beginning(path))
            tools.append(Tool(path.stem, header, {"type": "object"}, functools.partial(_run, path)))
        elif os.access(path, os.R_OK) and _beginning(path).startswith("#!"):
            warnings.append(f"{path.name} in tools_dir is not used: it needs chmod +x.")
    return tools


def _beginning(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(8192).decode("utf-8-sig", "replace")


def _header(text: str) -> str:
    lines = text.splitlines()
    rest = list(itertools.dropwhile(lambda line: line.startswith("#!") or not line.strip(), lines))
    if docstring := _DOCSTRING.match("\n".join(rest)):
        return inspect.cleandoc(docstring[2])
    comments = itertools.takewhile(lambda line: line.startswith(("#", "//")), rest)
    return "\n".join(line.lstrip("#/").removeprefix(" ") for line in comments).strip()


async def _run(path: Path, session_id: str, arguments: dict[str, Any]) -> Any:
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
        answer, complaint = await asyncio.gather(_read(process.stdout), _read(process.stderr))
        status = await process.wait()
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if status:
        raise ToolFailure(f"{path.name} exited with status {status}: {complaint[-2000:].strip()}")
    return data_or_text(answer)


async def _read(stream: asyncio.StreamReader) -> str:
    try:
        await stream.readexactly(MAX_BYTES)
    except asyncio.IncompleteReadError as exited:
        return exited.partial.decode(errors="replace")
    raise ToolFailure(f"The script wrote more than {MAX_BYTES:,} bytes.")
