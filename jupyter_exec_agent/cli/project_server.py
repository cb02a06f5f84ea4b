"""Chooses the Jupyter server that the stdio bridge forwards to, and follows it over restarts."""

import contextlib
import itertools
import os
import sys
import tempfile
import threading
import time
from pathlib import Path

from .. import discovery
from ..address import Address, ExtensionMissing, watch_url
from ..discovery import RunningServer
from ..errors import ExecAgentError, Forbidden, InvalidArgument, ServerUnreachable
from ..workspace.layout import is_private_entry
from . import launch, shared_server
from .upstream import Upstream

# Jupyter writes its runtime file a moment before it listens.
_LISTEN_DELAY_SECS = 5
_POLL_SECS = 0.1


def project_folder(root_dir: Path | None) -> Path:
    """The folder that `--root-dir` names, or else the current one."""
    folder = Path(os.path.realpath(os.path.expanduser(root_dir or ".")))
    if not folder.is_dir():
        raise InvalidArgument(
            f"--root-dir: {folder} is not a folder.", "Name the project's folder."
        )
    if root_dir is None and Path.home().resolve().is_relative_to(folder):
        raise InvalidArgument(
            f"The bridge was started in {folder}, which is not accepted as a project: the agent "
            "could read your whole home folder.",
            "Add `--root-dir /path/to/project` to its arguments in the MCP client's "
            "configuration, or name a server with `--url`.",
        )
    return folder


def can_read_project(root: Path, project: Path) -> bool:
    """Whether code on a server with this root can read the project."""
    if not project.is_relative_to(root):
        return False
    return project == root or not is_private_entry(project.relative_to(root).parts[0])


class ProjectServer:
    """Finds or starts one project's server. Its methods block, and any thread may call them."""

    def __init__(self, project: Path) -> None:
        self.project = project
        self._current: tuple[RunningServer, Upstream] | None = None
        self._resources = contextlib.ExitStack()  # the current server's lease and connections
        self._may_start = True
        self._last_root = project
        self._rejected: set[RunningServer] = set()
        self._lock = threading.Lock()
        self._closed = threading.Event()

    @property
    def root(self) -> Path | None:
        """The folder that the current server serves: the project, or a folder above it."""
        return self._current[0].root if self._current else None

    def upstream(self) -> Upstream:
        """The server in use if it still runs, else the one that has replaced it."""
        with self._lock:
            if self._current:
                server, upstream = self._current
                # A killed server's connections close only once its last thread has ended.
                if upstream.has_open_connection() and not server.has_exited():
                    return upstream
            # Check the runtime file and not the port, which another project's server may now have.
            if self._current is None or self._current[0] not in discovery.running_servers():
                self._current = None
                self._resources.close()
                self._current = self._connect()
            return self._current[1]

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._resources.close()

    def _connect(self) -> tuple[RunningServer, Upstream]:
        # A bridge replaces only a server that a bridge started. A replacement for the owner's
        # would lack their settings, and would hold the record's lock when theirs comes back.
        may_start = self._may_start
        self._may_start = False  # stays so if `_find` raises, as a server exists then
        found = self._find()
        own_token = None
        if found is None and may_start:
            self._may_start = True
            found, own_token = self._start_or_join()
        if found is None:
            raise ServerUnreachable(
                f"The Jupyter server of {self._last_root} is not running, so nothing was done.",
                "Ask the user to start it again, with `jupyter lab` in that folder. "
                "The next call will connect to it.",
            )
        server, upstream = found
        self._last_root = server.root
        is_own = server.token == own_token
        self._may_start = is_own or self._is_shared(server)
        # A server that is already running in a parent folder has other sessions and settings, so
        # never fall back to it.
        depth = len(server.root.parts)
        self._rejected |= {s for s in self._candidates() if len(s.root.parts) < depth}
        token = f"&token={server.token}" if is_own else ""
        print(f"Watch the agent at {watch_url(upstream.url)}{token}", file=sys.stderr, flush=True)
        return found

    def _is_shared(self, server: RunningServer) -> bool:
        """Whether another bridge started it. With two on the project's folder, that is unclear."""
        here = [each for each in discovery.running_servers() if each.root == self.project]
        return here == [server] and shared_server.exists(self.project)

    def _candidates(self) -> list[RunningServer]:
        return [s for s in discovery.running_servers() if can_read_project(s.root, self.project)]

    def _find(self) -> tuple[RunningServer, Upstream] | None:
        """The closest server that can read the project. Raises if that one cannot be used."""
        servers = [server for server in self._candidates() if server not in self._rejected]
        for _, group in itertools.groupby(servers, lambda server: server.root):
            same_folder = list(group)
            refusals = []
            for server in same_folder:
                try:
                    if upstream := self._attach(server, shares_folder=len(same_folder) > 1):
                        return server, upstream
                except ExecAgentError as refusal:
                    refusals.append(refusal)
            if refusals:
                raise refusals[0]
        return None

    def _attach(self, server: RunningServer, shares_folder: bool) -> Upstream | None:
        """None if the runtime file is stale, or the server cannot run this project's code."""
        with contextlib.ExitStack() as stack:
            if shared_server.exists(server.root):
                stack.enter_context(shared_server.lease(server.root))
            if not self._wait_until_ready(server):
                return None
            try:
                upstream = stack.enter_context(contextlib.closing(_upstream_for(server)))
                served = Path(upstream.call("GET", "/info")["project_dir"])
                if shares_folder:
                    # Of two servers on one folder, the one without the record's lock refuses this.
                    upstream.call("GET", "/jobs?limit=1")
            except ExtensionMissing:
                print(f"The Jupyter at {server.url} lacks this extension.", file=sys.stderr)
                served = None
            except ExecAgentError as error:
                if not server.is_listening():
                    return None
                if isinstance(error, Forbidden) and not server.token:
                    raise server.token_required_error() from None
                raise
            if served is None or not can_read_project(served, self.project):
                self._rejected.add(server)
                return None
            self._resources.push(stack.pop_all())
            return upstream

    def _wait_until_ready(self, server: RunningServer) -> bool:
        """False if the server has exited, as a shared one has if taking its lease blocked."""
        while server in discovery.running_servers() and not self._closed.is_set():
            is_just_started = 0 <= time.time() - server.announced_at < _LISTEN_DELAY_SECS
            if not is_just_started or server.is_listening():
                return True
            self._closed.wait(_POLL_SECS)
        return False

    def _start_or_join(self) -> tuple[tuple[RunningServer, Upstream], str | None]:
        """The project's shared server, and the token of the one that this bridge started."""
        deadline = time.monotonic() + launch.START_TIMEOUT_SECS
        token = None
        with shared_server.lease(self.project), tempfile.TemporaryFile() as log:
            while time.monotonic() < deadline:
                if found := self._find():
                    return found, token
                if token is None:
                    token = shared_server.start(self.project, log)
                elif self._failed_to_start(token):
                    break
                if self._closed.wait(_POLL_SECS):
                    break
            raise launch.start_failure(log)

    def _failed_to_start(self, token: str) -> bool:
        """Whether the server with this token has exited, or runs but cannot be used."""
        return not shared_server.exists(self.project) or any(
            server.token == token and (server in self._rejected or server.root != self.project)
            for server in discovery.running_servers()
        )


def _upstream_for(server: RunningServer) -> Upstream:
    if server.port is None:
        raise ServerUnreachable(
            f"The Jupyter that serves {server.root} listens on a Unix socket.",
            "Restart it on a port, without `--sock`.",
        )
    return Upstream(Address.parse(server.url, server.token))
