"""Describes the hardware and the versions that the figures were measured with."""

import os
import platform
import re
import sys
from datetime import UTC, datetime
from pathlib import Path

import psutil

from jupyter_exec_agent.record.environment import git_commit

from . import environments
from .systems import OursOverRest
from .systems.ours import API
from .testbed import Testbed

_REPORTED_PACKAGES = (
    "jupyter-exec-agent",
    "jupyter-mcp-server",
    "jupyter-collaboration",
    "jupyter-server-nbmodel",
    "jupyter-server",
    "tornado",
    "pyzmq",
)


def describe(peers: list[str]) -> dict[str, str]:
    load = os.getloadavg()[0]
    with Testbed() as testbed:
        (ours,) = testbed.start([OursOverRest])
        isolation = ours.server.connect().call("GET", f"{API}/info")["isolation"]["description"]
    memory = psutil.virtual_memory().total / 2**30
    own = environments.versions(Path(sys.executable))
    facts = {
        "Hardware": f"{_processor()}, {os.cpu_count()} CPUs, {memory:.0f} GiB",
        "System": f"{platform.system()} {platform.release()}, Python {platform.python_version()}",
        "Taken": f"{datetime.now(UTC):%Y-%m-%d}, with a load average of {load:.1f} beforehand",
        "Commit": (git_commit(Path(__file__).parent) or "unknown")[:10],
        "Our code is": isolation,
        "Everyone's kernel": f"ipykernel {own['ipykernel']}, ipython {own['ipython']}",
        "Our environment": _format_versions(own),
    }
    for peer in peers:
        found = environments.versions(environments.python_of(peer))
        facts[f"{peer}'s environment"] = _format_versions(found)
    return facts


def _format_versions(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {versions[name]}" for name in _REPORTED_PACKAGES if name in versions)


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return found[1] if found else platform.machine()
