"""Decides whether a local kernel is over a limit on memory or on processes."""

import contextlib
import time
from collections.abc import Sequence
from typing import NamedTuple

import psutil

from ..models import Usage
from ..settings import ExecAgentSettings, MiB
from . import processes

# Measuring a large tree takes long and slows it down, so a slow sample delays the next one.
_SAMPLE_INTERVAL_PER_DURATION = 5
_MAX_SAMPLE_INTERVAL_SECS = 0.5
_MAX_LIST_AGE_SECS = 0.08  # less than the time between two samples of one run
_NEGLIGIBLE_GROWTH_BYTES = 16 * MiB
_MIN_LEEWAY_BYTES = 512 * MiB
_MAX_KILL_ROUNDS = 100
_KILL_ROUND_PAUSE_SECS = 0.01


class LimitExceeded(NamedTuple):
    """The error of a run that has passed a limit."""

    error_type: str
    """`MemoryLimit` or `ProcessLimit`."""
    message: str


class ResourceMonitor:
    """Measures one run on a local kernel, from the moment when the monitor is made.

    `sample`, `reason_to_kill` and `kill_new_processes` search the process tree, so call them in
    a thread.
    """

    def __init__(
        self, kernel: psutil.Process, settings: ExecAgentSettings, profile: str | None
    ) -> None:
        self._kernel = kernel
        self._settings = settings
        self._profile = profile
        self._start_time = processes.start_time_now()
        self._cpu_secs_before = processes.cpu_secs(kernel)
        self._cpu_secs = 0.0
        self._memory_before = processes.memory_bytes(kernel)
        self._peak_memory = self._memory_before
        self._last_sampled: list[psutil.Process] = []
        """The processes of the last sample, apart from the kernel."""
        self._has_sampled = False
        self._next_sample_at = 0.0
        processes.reset_peak_memory(kernel)

    def sample(self) -> LimitExceeded | None:
        """Measure a run in progress, and return the limit that it has passed, if any."""
        began = time.monotonic()
        if began < self._next_sample_at:
            return None
        launcher, others = processes.process_tree(self._kernel, _MAX_LIST_AGE_SECS)
        from_earlier_runs = [process for process in others if not self._is_new(process)]
        launchers = [launcher] if launcher else []  # it holds the CPU time of dead orphans
        self._last_sampled = [*launchers, *others]
        if not self._has_sampled:  # not in the constructor, so that a short run pays for no search
            self._has_sampled = True
            self._cpu_secs_before += sum(map(processes.cpu_secs, [*launchers, *from_earlier_runs]))
        self._update_cpu_secs()
        if exceeded := self._check_process_count(others):
            return exceeded
        sizes = processes.memory_by_process(self._kernel, others)
        total = sum(sizes.values())
        self._peak_memory = max(self._peak_memory, total)
        interval = _SAMPLE_INTERVAL_PER_DURATION * (time.monotonic() - began)
        self._next_sample_at = began + min(interval, _MAX_SAMPLE_INTERVAL_SECS)
        added = total - self._memory_before - sum(sizes[process] for process in from_earlier_runs)
        return self._check_session_memory(total) or self._check_profile(added)

    def check_at_end(self) -> LimitExceeded | None:
        """For a run that has ended: the limit that it passed after the last sample, if any."""
        memory = processes.memory_bytes(self._kernel)
        added = memory - self._memory_before
        # A run that found the kernel over the limit, and freed too little, is not to blame.
        if added > _NEGLIGIBLE_GROWTH_BYTES and (exceeded := self._check_session_memory(memory)):
            return exceeded
        return self._check_profile(added)

    def reason_to_kill(self) -> str | None:
        """Why the kernel must be killed now: between runs, or while it ignores an interrupt."""
        others = processes.process_tree(self._kernel, _MAX_LIST_AGE_SECS).others
        if exceeded := self._check_process_count(others):
            return exceeded.message
        sizes = processes.memory_by_process(self._kernel, others)
        total = sum(sizes.values())
        limit = self._settings.max_memory_bytes
        # An interrupted run leaves the kernel a little over, and its variables are worth keeping.
        leeway = max(limit // 4, _MIN_LEEWAY_BYTES) if sizes[self._kernel] > limit else 0
        if total > limit + leeway and (exceeded := self._check_session_memory(total)):
            return exceeded.message
        return None

    def usage(self) -> Usage:
        """What the run has used so far."""
        self._update_cpu_secs()
        peak = max(self._peak_memory, processes.peak_memory_bytes(self._kernel))
        return Usage(cpu_ms=round(self._cpu_secs * 1000), peak_memory_bytes=peak or None)

    def kill_new_processes(self) -> None:
        """Kill those that this run started, whatever group they are in and whatever they ignore."""
        for _ in range(_MAX_KILL_ROUNDS):  # they may be starting others meanwhile
            others = processes.process_tree(self._kernel).others
            new = [process for process in others if self._is_new(process)]
            if not new:
                return
            for process in new:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            time.sleep(_KILL_ROUND_PAUSE_SECS)

    def _is_new(self, process: psutil.Process) -> bool:
        return processes.started_since(process, self._start_time)

    def _update_cpu_secs(self) -> None:
        # A process that has been waited for has passed its time on to its parent.
        total = sum(map(processes.cpu_secs, [self._kernel, *self._last_sampled]))
        self._cpu_secs = max(self._cpu_secs, total - self._cpu_secs_before)

    def _check_process_count(self, others: Sequence[psutil.Process]) -> LimitExceeded | None:
        count = 1 + len(others)
        limit = self._settings.max_processes
        if count <= limit:
            return None
        return LimitExceeded(
            "ProcessLimit", f"The session has {count} processes, over max_processes ({limit})."
        )

    def _check_session_memory(self, total: int) -> LimitExceeded | None:
        limit = self._settings.max_memory_bytes
        if total <= limit:
            return None
        return LimitExceeded(
            "MemoryLimit",
            f"The session uses {total // MiB} MiB, over max_memory_bytes ({limit // MiB} MiB).",
        )

    def _check_profile(self, added: int) -> LimitExceeded | None:
        if not self._profile:
            return None
        allowed = self._settings.named_profiles()[self._profile].memory_bytes
        if added <= allowed:
            return None
        return LimitExceeded(
            "MemoryLimit",
            f"The run added {added // MiB} MiB, over the {allowed // MiB} MiB "
            f"of the profile {self._profile!r}.",
        )
