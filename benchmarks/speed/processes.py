"""Helpers for the processes that the benchmark starts."""

import contextlib
import json
import os
import sys
import time
from pathlib import Path

import psutil

# Our kernels keep no history file, so neither do the peers'.
KERNEL = [sys.executable, "-m", "ipykernel_launcher", "--HistoryManager.enabled=False"]
_IDLE_SAMPLE_SECS = 0.3
_IDLE_CPU_SHARE = 0.1
_IDLE_TIMEOUT_SECS = 15


def environment(home: Path) -> dict[str, str]:
    """Variables that keep a process away from the user's Jupyter files, with telemetry off."""
    env = {name: value for name, value in os.environ.items() if "JUPYTER" not in name}
    folders = {f"JUPYTER_{name.upper()}_DIR": name for name in ("config", "data", "runtime")}
    for variable, name in (folders | {"IPYTHONDIR": "ipython", "TMPDIR": "tmp"}).items():
        (home / name).mkdir(parents=True, exist_ok=True)
        env[variable] = str(home / name)
    return env | {"OTEL_SDK_DISABLED": "true", "DO_NOT_TRACK": "1", "NO_PROXY": "127.0.0.1"}


def share_kernelspec(home: Path) -> dict[str, str]:
    """Write a kernelspec for our kernel, and return the variables that make a peer use it."""
    folder = home / "shared" / "kernels" / "python3"
    folder.mkdir(parents=True, exist_ok=True)
    argv = [*KERNEL, "-f", "{connection_file}"]
    spec = {"argv": argv, "display_name": "Python 3", "language": "python"}
    (folder / "kernel.json").write_text(json.dumps(spec))
    return {"JUPYTER_PATH": str(home / "shared")}


def wait_until_idle() -> None:
    """Wait until our descendants are idle, so that pools are full and none slows another."""
    deadline = time.monotonic() + _IDLE_TIMEOUT_SECS
    before = _cpu_secs()
    while time.monotonic() < deadline:
        time.sleep(_IDLE_SAMPLE_SECS)
        after = _cpu_secs()
        # The total falls when a process exits.
        if abs(after - before) < _IDLE_SAMPLE_SECS * _IDLE_CPU_SHARE:
            return
        before = after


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
            times = process.cpu_times()
            total += times.user + times.system
    return total
