"""A Jupyter server on loopback, ours or a peer's."""

import contextlib
import json
import secrets
import subprocess
import sys
import time
from functools import cached_property
from pathlib import Path

from . import environments, processes
from .connection import TIMEOUT_SECS, Connection

# In the default place, but under a name that is known before the server starts.
STATE_DIR = "data/exec-agent/record"
_CONFIG = {
    "LabApp": {
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "extension_manager": "readonly",
        "news_url": None,
    }
}
# By default the WebSocket API drops output that comes fast. A peer is measured at its best.
_PEER_CONFIG = {"ZMQChannelsWebsocketConnection": {"limit_rate": False}}


class Server:
    """A server process. Only `port` waits for it to be up, so several can start side by side."""

    def __init__(self, home: Path, peer: str | None = None, revision: str | None = None) -> None:
        self.home = home
        self.root = home / "project"
        self.token = secrets.token_hex(16)
        self.root.mkdir(parents=True, exist_ok=True)
        env = processes.environment(home) | {"JUPYTER_TOKEN": self.token}
        config: dict[str, object] = dict(_CONFIG)
        if peer:
            env |= processes.share_kernelspec(home)
            config |= _PEER_CONFIG
        else:
            config["ExecAgentApp"] = {"state_dir": str(home / STATE_DIR)}
        if revision:
            env["PYTHONPATH"] = str(environments.check_out(revision, home / "source"))
        (home / "config/jupyter_server_config.json").write_text(json.dumps(config))
        python = environments.python_of(peer) if peer else sys.executable
        options = ["--allow-root", "--no-browser", "--ip=127.0.0.1", "--port=0"]
        with (home / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                [python, "-m", "jupyter_server", *options],
                cwd=self.root,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C reaches only the benchmark, which then cleans up
            )

    @cached_property
    def port(self) -> int:
        announcement = self.home / f"runtime/jpserver-{self.process.pid}.json"
        deadline = time.monotonic() + TIMEOUT_SECS
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError, ValueError):
                port = int(json.loads(announcement.read_text())["port"])
                with contextlib.closing(Connection(port, self.token)) as http:
                    http.send("GET", "/api")
                return port
            time.sleep(0.005)
        raise RuntimeError(f"A server did not start:\n{(self.home / 'server.log').read_text()}")

    def connect(self) -> Connection:
        return Connection(self.port, self.token)

    def shut_down(self) -> None:
        self.process.terminate()
        self.process.wait(TIMEOUT_SECS)

    def close(self) -> None:
        """Kill it and its kernels. A flooded server would not react to SIGTERM."""
        if self.process.poll() is None:
            descendants = processes.descendants(self.process.pid)
            self.process.kill()
            processes.kill(descendants)
            self.process.wait()
