"""Serve MCP over stdio. It uses the running Jupyter server that serves the project. If there is
none, it starts JupyterLab there, which stops when its last client disconnects."""

import argparse
import asyncio
import contextlib
import sys
from collections.abc import Callable
from pathlib import Path

from ..client import Client
from . import launch, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--toolset",
        choices=("execution", "minimal", "all"),
        default="execution",
        help="the tools to offer (default: execution)",
    )
    parser.add_argument(
        "--root-dir", type=Path, help="the project's folder (default: the current folder)"
    )
    options.add_url(parser, default="the project's server, started if needed")


def run(arguments: argparse.Namespace) -> int:
    if arguments.url:
        with Client(arguments.url) as client:
            client.tools()  # a wrong address or token gets the client's own message
            address = launch.watch_url(client)
            print(f"Watch the agent at {address}", file=sys.stderr, flush=True)
            asyncio.run(_serve(lambda: client, arguments.toolset, _watch_note(client)))
        return 0
    # Imported here because it needs POSIX, and `--url` works on Windows too.
    from .project_server import ProjectServer, project_folder

    server = ProjectServer(project_folder(arguments.root_dir))
    # The server must close first: the runner waits for its threads, and closing wakes them.
    with asyncio.Runner() as runner, contextlib.closing(server):
        note = _watch_note(server.client())
        if server.root != server.project:
            note += f" The user is working in the project's subfolder `{server.project}`."
        runner.run(_serve(server.client, arguments.toolset, note))
    return 0


async def _serve(find_server: Callable[[], Client], toolset: str, note: str) -> None:
    # The MCP SDK is slow to import, and `--help` or a wrong argument need not wait for it.
    from .bridge import Bridge

    await Bridge(find_server, toolset).serve(note)


def _watch_note(client: Client) -> str:
    address = launch.watch_url(client)
    return f"The user can watch at {address} (`jupyter server list` shows the token)."
