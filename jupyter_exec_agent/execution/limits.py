"""Measures a kernel's process tree, and says when it is over a limit."""

import contextlib
import sys
import time
from pathlib import Path

import psutil

from ..models import Usage
from ..settings import ExecAgentSettings, MiB


class Meter:
    """One run's use of a local kernel. `sample` and `kill_new_processes` block."""

    def __init__(
        self, kernel: psutil.Process, settings: ExecAgentSettings, profile: str | None
    ) -> None:
        self._kernel, self._settings, self._profile = kernel, settings, profile
        self._began = _clock()
        self._cpu_before = self._cpu = self._base = self._peak = 0.0
        self._children_cpu: dict[int, float] = {}
        with contextlib.suppress(psutil.Error, OSError):
            self._cpu_before = _cpu_secs(kernel)
            self._base = self._peak = kernel.memory_info().rss
            if sys.platform == "linux":  # starts the kernel's own high-water mark again
                Path(f"/proc/{kernel.pid}/clear_refs").write_text("5")

    def sample(self) -> tuple[str, str] | None:
        """The error's type and message, if a limit is passed."""
        tree, settings = self._tree(), self._settings
        if len(tree) > settings.max_processes:
            return (
                "ProcessLimit",
                f"The session has {len(tree)} processes, over max_processes ({settings.max_processes}).",
            )
        new = [process for process in tree[1:] if self._is_new(process)]
        sizes = {process: _memory(process, shared=len(tree) > 1) for process in tree}
        total = sum(sizes.values())
        self._peak = max(self._peak, total)
        self._children_cpu = {process.pid: _cpu_secs(process) for process in new}
        if total > settings.max_memory_bytes:
            return (
                "MemoryLimit",
                f"The session uses {total // MiB} MiB, over max_memory_bytes ({settings.max_memory_bytes // MiB} MiB).",
            )
        if self._profile:
            added = sum(sizes[process] for process in (tree[0], *new)) - self._base
            allowed = settings.named_profiles()[self._profile].memory_bytes
            if added > allowed:
                return (
                    "MemoryLimit",
                    f"The run added {added // MiB:.0f} MiB, over the {allowed // MiB} MiB of the profile {self._profile!r}.",
                )
        return None

    def usage(self) -> Usage:
        with contextlib.suppress(psutil.Error, OSError, IndexError):
            self._cpu = max(0, _cpu_secs(self._kernel) - self._cpu_before)
            if sys.platform == "linux":
                status = Path(f"/proc/{self._kernel.pid}/status").read_text()
                self._peak = max(self._peak, int(status.split("VmHWM:")[1].split()[0]) * 1024)
        # A child that has been waited for is in the kernel's own figure.
        running = sum(secs for pid, secs in self._children_cpu.items() if psutil.pid_exists(pid))
        return Usage(
            cpu_ms=round((self._cpu + running) * 1000), peak_memory_bytes=int(self._peak) or None
        )

    def kill_new_processes(self) -> None:
        """Those that this run started, whatever group they are in and whatever they ignore."""
        for process in self._tree()[1:]:
            if self._is_new(process):
                with contextlib.suppress(psutil.Error):
                    process.kill()

    def _tree(self) -> list[psutil.Process]:
        """The kernel first. The launcher has adopted any orphans, so they are counted."""
        with contextlib.suppress(psutil.Error):
            if launcher := self._kernel.parent():
                return [
                    self._kernel,
                    *(p for p in launcher.children(recursive=True) if p != self._kernel),
                ]
        return [self._kernel]

    def _is_new(self, process: psutil.Process) -> bool:
        try:
            return (
                process.create_time() - (psutil.boot_time() if sys.platform == "linux" else 0)
                >= self._began
            )
        except psutil.Error:
            return False


def _clock() -> float:
    """Now, on the clock of processes' start times. Linux counts those in ticks since boot."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME) // 0.01 * 0.01 - 0.001
    return time.time()


def _cpu_secs(process: psutil.Process) -> float:
    try:
        times = process.cpu_times()
    except psutil.Error:
        return 0
    return times.user + times.system + times.children_user + times.children_system


def _memory(process: psutil.Process, shared: bool) -> int:
    """With `shared`, a page that forks share is counted once."""
    with contextlib.suppress(psutil.Error):
        if shared and sys.platform == "linux":
            with contextlib.suppress(psutil.AccessDenied):
                return int(process.memory_full_info().pss)
        return int(process.memory_info().rss)
    return 0
