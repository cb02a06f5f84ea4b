"""Measures a kernel's process tree, and says when it is over a limit."""

import contextlib
import os
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from ..models import Usage
from ..settings import ExecAgentSettings, MiB

_LINUX = sys.platform == "linux"
_SIZES = re.compile(rb"\n(Rss\w+|VmHWM|VmSwap|Pss_\w+|SwapPss):\s+(\d+) kB")
LimitExceeded = tuple[str, str]
"""An error's type and message."""


class ResourceMonitor:
    """One run's use of a local kernel. `sample`, `runaway` and `kill_new_processes` block."""

    def __init__(
        self, kernel: psutil.Process, settings: ExecAgentSettings, profile: str | None
    ) -> None:
        self._kernel, self._settings, self._profile = kernel, settings, profile
        self._began = _clock()
        self._cpu_before, self._cpu = _cpu_secs(kernel), 0.0
        self._base = self._peak = _memory(kernel)
        self._others: list[psutil.Process] = []
        self._has_sampled, self._next_sample = False, 0.0
        if _LINUX:
            path = f"/proc/{kernel.pid}/clear_refs"  # starts the kernel's high-water mark again
            with contextlib.suppress(OSError), open(path, "wb", buffering=0) as file:
                file.write(b"5")

    def sample(self) -> LimitExceeded | None:
        """The limit that the run has passed, if any."""
        began = time.monotonic()
        if began < self._next_sample:
            return None
        launcher, others = _family(self._kernel)
        old = [process for process in others if not self._is_new(process)]
        self._others = [*launcher, *others]  # the launcher holds the CPU time of dead orphans
        if not self._has_sampled:  # not sooner, so that a short run pays for no search
            self._has_sampled = True
            self._cpu_before += sum(map(_cpu_secs, [*launcher, *old]))
        self._add_up_cpu()
        if excess := _too_many(others, self._settings):
            return excess
        sizes = _shares(self._kernel, others)
        total = sum(sizes.values())
        self._peak = max(self._peak, total)
        # Measuring a large tree takes long, and slows it down.
        self._next_sample = began + min(5 * (time.monotonic() - began), 0.5)
        added = total - sum(sizes[process] for process in old) - self._base
        return _too_large(total, self._settings) or self._over_profile(added)

    def overrun(self) -> LimitExceeded | None:
        """The limit that a run which has ended passed after the last sample, if any."""
        held = _memory(self._kernel)
        grew = held - self._base > 16 * MiB  # a run that frees too little is not to blame
        return (_too_large(held, self._settings) if grew else None) or self._over_profile(
            held - self._base
        )

    def runaway(self) -> str | None:
        """Why the kernel must be killed now: between runs, or while it ignores an interrupt."""
        others, limit = _family(self._kernel)[1], self._settings.max_memory_bytes
        own, *rest = _shares(self._kernel, others).values()
        # An interrupted run leaves the kernel a little over, and its variables are worth keeping.
        leeway = max(limit // 4, 512 * MiB) if own > limit else 0
        excess = _too_many(others, self._settings) or _too_large(own + sum(rest), self._settings)
        if excess and (excess[0] == "ProcessLimit" or own + sum(rest) > limit + leeway):
            return excess[1]
        return None

    def usage(self) -> Usage:
        self._add_up_cpu()
        marks = _kilobytes(self._kernel, "status")
        peak = max(self._peak, marks.get("VmHWM", 0) - marks.get("RssFile", 0))
        return Usage(cpu_ms=round(self._cpu * 1000), peak_memory_bytes=peak or None)

    def kill_new_processes(self) -> None:
        """Those that this run started, whatever group they are in and whatever they ignore."""
        for _ in range(100):  # they may be starting others meanwhile
            new = [process for process in _family(self._kernel)[1] if self._is_new(process)]
            if not new:
                return
            for process in new:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            time.sleep(0.01)

    def _add_up_cpu(self) -> None:
        # A process that has been waited for has passed its time on to its parent.
        spent = sum(map(_cpu_secs, [self._kernel, *self._others])) - self._cpu_before
        self._cpu = max(self._cpu, spent)

    def _over_profile(self, added: int) -> LimitExceeded | None:
        if not self._profile:
            return None
        allowed = self._settings.named_profiles()[self._profile].memory_bytes
        if added <= allowed:
            return None
        return "MemoryLimit", (
            f"The run added {added // MiB} MiB, over the {allowed // MiB} MiB "
            f"of the profile {self._profile!r}."
        )

    def _is_new(self, process: psutil.Process) -> bool:
        try:
            if _LINUX:  # in ticks since boot, which no change of the wall clock moves
                stat = Path(f"/proc/{process.pid}/stat").read_bytes()
                return int(stat.rpartition(b")")[2].split()[19]) >= self._began
            return process.create_time() >= self._began
        except (psutil.Error, OSError, IndexError):
            return False


def _too_many(
    others: Sequence[psutil.Process], settings: ExecAgentSettings
) -> LimitExceeded | None:
    count, limit = 1 + len(others), settings.max_processes
    if count <= limit:
        return None
    return "ProcessLimit", f"The session has {count} processes, over max_processes ({limit})."


def _too_large(total: int, settings: ExecAgentSettings) -> LimitExceeded | None:
    limit = settings.max_memory_bytes
    if total <= limit:
        return None
    return "MemoryLimit", (
        f"The session uses {total // MiB} MiB, over max_memory_bytes ({limit // MiB} MiB)."
    )


def _family(kernel: psutil.Process) -> tuple[list[psutil.Process], list[psutil.Process]]:
    """The launcher, and all that lives beneath it but the kernel. It adopts any orphan."""
    with contextlib.suppress(psutil.Error, OSError):
        launcher, group = kernel.parent(), os.getpgid(kernel.pid)
        # Wrappers such as `uv run` stand between the two, in the kernel's process group.
        while launcher and os.getpgid(launcher.pid) == group and launcher.ppid() != os.getpid():
            launcher = launcher.parent()
        # If the launcher was killed, the parent is init, and every process is beneath that.
        if launcher and _descends_from_us(launcher):
            beneath = launcher.children(recursive=True)
            alive = [process for process in beneath if process != kernel and _is_alive(process)]
            return [launcher], alive
    return [], []


def _descends_from_us(process: psutil.Process) -> bool:
    parent = process.parent()
    return parent is not None and (parent.pid == os.getpid() or _descends_from_us(parent))


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.Error:
        return False


def _clock() -> float:
    """Now, on the clock of processes' start times."""
    if sys.platform == "linux":
        return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 10**7
    return time.time()


def _cpu_secs(process: psutil.Process) -> float:
    try:
        times = process.cpu_times()
    except psutil.Error:
        return 0
    return times.user + times.system + times.children_user + times.children_system


def _shares(kernel: psutil.Process, others: list[psutil.Process]) -> dict[psutil.Process, int]:
    """Each one's memory, the kernel's first. What forks share is split between them."""
    if not others:
        return {kernel: _memory(kernel)}
    first = {process: _memory(process, shared=True) for process in (kernel, *others)}
    # A fork that exits meanwhile leaves its share to the rest, and would be counted twice.
    return {process: min(size, _memory(process, shared=True)) for process, size in first.items()}


def _memory(process: psutil.Process, shared: bool = False) -> int:
    """Memory that no file backs, so a mapped data set is free. `shared` splits what forks share."""
    if shared and "Pss_Anon" in (sizes := _kilobytes(process, "smaps_rollup")):
        return sizes["Pss_Anon"] + sizes["Pss_Shmem"] + sizes["SwapPss"]
    if "RssAnon" in (sizes := _kilobytes(process, "status")):
        return sizes["RssAnon"] + sizes["RssShmem"] + sizes["VmSwap"]
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def _kilobytes(process: psutil.Process, name: str) -> dict[str, int]:
    """The sizes in one of a process's files in /proc, in bytes."""
    try:
        with open(f"/proc/{process.pid}/{name}", "rb", buffering=0) as file:
            data = file.read()
    except OSError:
        return {}
    return {key.decode(): int(size) * 1024 for key, size in _SIZES.findall(data)}
