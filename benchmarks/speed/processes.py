"""The processes that the benchmark starts: their environment, their calm and their end."""

import contextlib
import json
import os
import sys
import time
from pathlib import Path

import psutil

# Our kernels keep no history file, so neither do the peers'.
KERNEL = [sys.executable, "-m", "ipykernel_launcher", "--HistoryManager.enabled=False"]
_CALM_SECS = 0.3
_SETTLE_SECS = 15


def environment(home: Path) -> dict[str, str]:
    """Nothing of the user's own Jupyter is read or written, and nothing reports home."""
    env = {name: value for name, value in os.environ.items() if "JUPYTER" not in name}
    folders = {f"JUPYTER_{name.upper()}_DIR": name for name in ("config", "data", "runtime")}
    for variable, name in (folders | {"IPYTHONDIR": "ipython", "TMPDIR": "tmp"}).items():
        (home / name).mkdir(parents=True, exist_ok=True)
        env[variable] = str(home / name)
    return env | {"OTEL_SDK_DISABLED": "true", "DO_NOT_TRACK": "1", "NO_PROXY": "127.0.0.1"}


def lend_kernel(home: Path) -> dict[str, str]:
    """The variables with which a peer starts the very kernel that we start."""
    folder = home / "lent" / "kernels" / "python3"
    folder.mkdir(parents=True, exist_ok=True)
    argv = [*KERNEL, "-f", "{connection_file}"]
    spec = {"argv": argv, "display_name": "Python 3", "language": "python"}
    (folder / "kernel.json").write_text(json.dumps(spec))
    return {"JUPYTER_PATH": str(home / "lent")}


def settle() -> None:
    """Wait until all that we started is idle. So pools fill, and nobody pays for another's work."""
    deadline, before = time.monotonic() + _SETTLE_SECS, _cpu_secs()
    while time.monotonic() < deadline:
        time.sleep(_CALM_SECS)
        used, before = (now := _cpu_secs()) - before, now
        if abs(used) < _CALM_SECS / 10:
            return


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def descendants(pid: int | None = None) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.NoSuchProcess:
        return []


def _cpu_secs() -> float:
    total = 0.0
    for process in descendants():
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:2])
    return total
