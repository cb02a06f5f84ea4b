"""The hardware and the versions that the figures were taken with."""

import os
import platform
import re
import sys
from datetime import UTC, datetime
from pathlib import Path

import psutil

from jupyter_exec_agent.record.environment import commit

from . import environments
from .contenders import OursOverRest
from .contenders.ours import API
from .stage import Stage

_NAMED = (
    "jupyter-exec-agent",
    "jupyter-mcp-server",
    "jupyter-collaboration",
    "jupyter-server-nbmodel",
    "jupyter-server",
    "tornado",
    "pyzmq",
)


def describe() -> dict[str, str]:
    load = os.getloadavg()[0]
    with Stage() as stage:
        (ours,) = stage.start([OursOverRest])
        isolation = ours.server.connect().call("GET", f"{API}/info")["isolation"]["description"]
    memory = psutil.virtual_memory().total / 2**30
    own = environments.versions(Path(sys.executable))
    facts = {
        "Hardware": f"{_processor()}, {os.cpu_count()} CPUs, {memory:.0f} GiB",
        "System": f"{platform.system()} {platform.release()}, Python {platform.python_version()}",
        "Taken": f"{datetime.now(UTC):%Y-%m-%d}, with a load average of {load:.1f} beforehand",
        "Commit": (commit(Path(__file__).parent) or "unknown")[:10],
        "Our code is": isolation,
        "Everyone's kernel": f"ipykernel {own['ipykernel']}, ipython {own['ipython']}",
        "Our environment": _named(own),
    }
    for peer in environments.NAMES:
        found = environments.versions(environments.python_of(peer))
        facts[f"{peer}'s environment"] = _named(found)
    return facts


def _named(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {versions[name]}" for name in _NAMED if name in versions)


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return found[1] if found else platform.machine()
