"""Finds this user's running Jupyter servers, from their runtime files (`jpserver-*.json`)."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil
from jupyter_core.paths import jupyter_runtime_dir

from .address import TOKEN_REMEDY
from .errors import Forbidden, ServerUnreachable

# The extension adds this key to the runtime file, because a contents manager can serve a folder
# other than the root_dir that Jupyter writes there.
PROJECT_KEY = "exec_agent_project_dir"
# Process start times are imprecise, so one may seem slightly later than the file's own time.
_CLOCK_TOLERANCE_SECS = 5


class RunningServer(NamedTuple):
    """The contents of one runtime file. After a restart, the new value differs from the old one."""

    url: str
    token: str
    root: Path
    """The folder that it serves, with symlinks resolved."""
    pid: int
    port: int | None
    """None if it listens on a Unix socket."""
    announced_at: float
    """When the runtime file was written."""

    def contains(self, folder: Path) -> bool:
        """Whether `folder`, whose symlinks must be resolved, is in the served folder."""
        return folder.is_relative_to(self.root)

    def has_exited(self) -> bool:
        try:
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    def is_listening(self) -> bool:
        """False if the process is not the server that the file describes, or not yet ready."""
        try:
            sockets = psutil.Process(self.pid).net_connections("tcp")
        except psutil.Error:
            return False
        ports = {s.laddr.port for s in sockets if s.laddr and s.status == psutil.CONN_LISTEN}
        return self.port is None or self.port in ports

    def token_required_error(self) -> Forbidden:
        """The error to raise if the runtime file has no token and the server refuses requests."""
        return Forbidden(
            f"The Jupyter at {self.url}, which serves {self.root}, has a password or another "
            "login, and no token. Programs can connect only with a token.",
            TOKEN_REMEDY,
        )


def running_servers() -> list[RunningServer]:
    """Sorted by the depth of the served folder, deepest first, and then newest first."""
    servers = []
    for file in Path(jupyter_runtime_dir()).glob("jpserver-*.json"):
        try:
            info = json.loads(file.read_text("utf-8"))
            written = file.stat().st_mtime
            # A crash leaves the file behind, and another process may get the id.
            process = psutil.Process(info["pid"])
            is_pid_reused = process.create_time() > written + _CLOCK_TOLERANCE_SECS
            if is_pid_reused or process.status() == psutil.STATUS_ZOMBIE:
                continue
            server = RunningServer(
                url=str(info["url"]),
                token=str(info["token"] or ""),
                root=Path(info.get(PROJECT_KEY) or info["root_dir"]).resolve(),
                pid=process.pid,
                port=None if info.get("sock") else info.get("port", 0),
                announced_at=written,
            )
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, psutil.Error):
            continue  # being written, damaged, or left by a process that has ended
        servers.append(server)
    return sorted(servers, key=lambda s: (len(s.root.parts), s.announced_at), reverse=True)


def server_for(folder: Path, servers: Sequence[RunningServer]) -> RunningServer:
    """The closest server that contains the folder, or else the newest one."""
    if not servers:
        raise ServerUnreachable(
            "No Jupyter server is running.", "Start one with `jupyter lab`, or give its URL."
        )
    for server in servers:
        if server.contains(folder):
            return server
    usable = [server for server in servers if server.token] or servers
    return max(usable, key=lambda server: server.announced_at)
