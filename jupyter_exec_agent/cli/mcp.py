"""Serve MCP over stdio. It uses the running Jupyter server that serves the project. If there is
none, it starts JupyterLab there, which stops when its last client disconnects."""

import argparse
import contextlib
import sys
from collections.abc import Callable
from pathlib import Path

from ..address import Address, watch_url
from . import options
from .bridge import Bridge
from .upstream import Upstream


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
        with contextlib.closing(Upstream(Address.parse(arguments.url))) as upstream:
            upstream.call("GET", "/tools")  # a wrong address or token gets a message of its own
            print(f"Watch the agent at {watch_url(upstream.url)}", file=sys.stderr, flush=True)
            _serve(lambda: upstream, arguments.toolset, _watch_note(upstream))
        return 0
    # Imported here because it needs POSIX, and `--url` works on Windows too.
    from .project_server import ProjectServer, project_folder

    with contextlib.closing(ProjectServer(project_folder(arguments.root_dir))) as server:
        note = _watch_note(server.upstream())
        if server.root != server.project:
            note += f" The user is working in the project's subfolder `{server.project}`."
        _serve(server.upstream, arguments.toolset, note)
    return 0


def _serve(find_server: Callable[[], Upstream], toolset: str, note: str) -> None:
    # Not `sys.stdout`, whose lock a thread that is still writing would hold as Python exits.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        Bridge(find_server, toolset, output).serve(sys.stdin.buffer, note)


def _watch_note(upstream: Upstream) -> str:
    address = watch_url(upstream.url)
    return f"The user can watch at {address} (`jupyter server list` shows the token)."
