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
from .connection import PATIENCE_SECS, Connection

# Where the record is by default, but under a name that is known before the server starts.
STATE = "data/exec-agent/record"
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
    """It is launched at once and awaited when first used, so that several start side by side."""

    def __init__(self, home: Path, peer: str | None = None) -> None:
        self.home, self.root, self.token = home, home / "project", secrets.token_hex(16)
        self.root.mkdir(parents=True, exist_ok=True)
        env = processes.environment(home) | {"JUPYTER_TOKEN": self.token}
        env |= processes.lend_kernel(home) if peer else {}
        config = _CONFIG | (
            _PEER_CONFIG if peer else {"ExecAgentApp": {"state_dir": str(home / STATE)}}
        )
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
                start_new_session=True,  # Ctrl-C is for us, who then end it with its kernels
            )

    @cached_property
    def port(self) -> int:
        announcement = self.home / f"runtime/jpserver-{self.process.pid}.json"
        deadline = time.monotonic() + PATIENCE_SECS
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
        self.process.wait(PATIENCE_SECS)

    def close(self) -> None:
        """It does not ask, as a flooded server would not hear."""
        if self.process.poll() is None:
            family = processes.descendants(self.process.pid)
            self.process.kill()
            processes.kill(family)
            self.process.wait()
