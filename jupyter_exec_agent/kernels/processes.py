"""Finds and measures the processes of a local kernel. Any of them may exit at any moment."""

import contextlib
import math
import os
import re
import sys
import threading
import time
from typing import NamedTuple

import psutil

_IS_LINUX = sys.platform == "linux"
_MEMORY_FIELD = re.compile(rb"\n(Rss\w+|VmHWM|VmSwap|Pss_\w+|SwapPss):\s+(\d+) kB")
_MAX_PROC_FILE_BYTES = 2**16
_NANOSECONDS_PER_TICK = 10**7
# In /proc/PID/stat, counted from the field after the command's name.
_PARENT_FIELD = 1
_START_TIME_FIELD = 19
_CPU_TIME_FIELDS = slice(11, 15)
_RESET_PEAK_MEMORY = b"5"
"""A command of /proc/PID/clear_refs."""


class ProcessTree(NamedTuple):
    """The processes around a kernel."""

    launcher: psutil.Process | None
    others: list[psutil.Process]
    """All that lives beneath the launcher, except the kernel. The launcher adopts any orphan."""


class _ProcessList:
    """All of the machine's processes. Listing them is slow, so many sessions share one list."""

    def __init__(self) -> None:
        self._children: dict[int, list[int]] = {}
        self._listed_at = -math.inf
        self._lock = threading.Lock()

    def descendants(self, ancestor: psutil.Process, max_age_secs: float) -> list[psutil.Process]:
        asked_at = time.monotonic()
        with self._lock:
            if self._listed_at < asked_at - max_age_secs:
                self._listed_at = time.monotonic()
                self._children = _children_by_parent()
            children = dict(self._children)
        found = [ancestor]
        for parent in found:
            for pid in children.pop(parent.pid, ()):  # reused IDs could otherwise make a circle
                with contextlib.suppress(psutil.Error):
                    child = psutil.Process(pid)
                    # Else the ID has gone to a stranger. An orphan has moved to the ancestor.
                    if child.ppid() in (parent.pid, ancestor.pid):
                        found.append(child)
        return found[1:]


def _children_by_parent() -> dict[int, list[int]]:
    children: dict[int, list[int]] = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, IndexError):
            parent = _stat_fields(pid)[_PARENT_FIELD] if _IS_LINUX else psutil.Process(pid).ppid()
            children.setdefault(int(parent), []).append(pid)
    return children


_process_list = _ProcessList()


def process_tree(kernel: psutil.Process, max_age_secs: float = 0) -> ProcessTree:
    """It is empty if the kernel or its launcher is gone.

    It may lack processes that started within `max_age_secs`.
    """
    with contextlib.suppress(psutil.Error, OSError):
        launcher = kernel.parent()
        group = os.getpgid(kernel.pid)
        # Wrappers such as `uv run` stand between the two, in the kernel's process group.
        while launcher and os.getpgid(launcher.pid) == group and launcher.ppid() != os.getpid():
            launcher = launcher.parent()
        # If the launcher was killed, the parent is init, and every process is beneath that.
        if launcher and _descends_from_server(launcher):
            descendants = _process_list.descendants(launcher, max_age_secs)
            others = [other for other in descendants if other != kernel and _is_alive(other)]
            return ProcessTree(launcher, others)
    return ProcessTree(None, [])


def _descends_from_server(process: psutil.Process) -> bool:
    parent = process.parent()
    return parent is not None and (parent.pid == os.getpid() or _descends_from_server(parent))


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A process shows as a zombie once its main thread has exited, even if others run.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.Error:
        return False


def has_exited(process: psutil.Process) -> bool:
    if _IS_LINUX:
        return _stat_fields(process.pid)[:1] in ([], [b"Z"])
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start_time_now() -> float:
    """The start time that a process would get now, for `started_since`.

    On Linux it is in ticks since boot, which no change of the wall clock moves.
    """
    if sys.platform == "linux":
        return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // _NANOSECONDS_PER_TICK
    return time.time()


def started_since(process: psutil.Process, start_time: float) -> bool:
    try:
        if _IS_LINUX:
            return int(_stat_fields(process.pid)[_START_TIME_FIELD]) >= start_time
        return process.create_time() >= start_time
    except (psutil.Error, OSError, IndexError):
        return False


def cpu_secs(process: psutil.Process) -> float:
    """Its own CPU time, and that of the children that it has waited for."""
    if _IS_LINUX:  # every run asks twice, and psutil takes several times as long
        ticks = sum(map(int, _stat_fields(process.pid)[_CPU_TIME_FIELDS]))
        return ticks * _NANOSECONDS_PER_TICK / 1e9
    try:
        times = process.cpu_times()
    except psutil.Error:
        return 0
    return times.user + times.system + times.children_user + times.children_system


def memory_bytes(process: psutil.Process) -> int:
    """Its memory that no file backs, so that a memory-mapped data set does not count."""
    sizes = _memory_fields(process, "status")
    if "RssAnon" in sizes:
        return sizes["RssAnon"] + sizes["RssShmem"] + sizes["VmSwap"]
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def proportional_memory_bytes(process: psutil.Process) -> int:
    """The same, with each shared page divided among the processes that share it (PSS)."""
    sizes = _memory_fields(process, "smaps_rollup")
    if "Pss_Anon" in sizes:
        return sizes["Pss_Anon"] + sizes["Pss_Shmem"] + sizes["SwapPss"]
    return memory_bytes(process)


def memory_by_process(
    kernel: psutil.Process, others: list[psutil.Process]
) -> dict[psutil.Process, int]:
    """Sizes that can be added up: memory that forks share is counted once."""
    if not others:
        return {kernel: memory_bytes(kernel)}
    first = {process: proportional_memory_bytes(process) for process in (kernel, *others)}
    # A fork that exits meanwhile leaves its share to the rest, and would be counted twice. So
    # measure again, and take the smaller size.
    return {
        process: min(size, proportional_memory_bytes(process)) for process, size in first.items()
    }


def peak_memory_bytes(process: psutil.Process) -> int:
    """Its high-water mark, less the memory that files back. 0 where it is not known."""
    sizes = _memory_fields(process, "status")
    return sizes.get("VmHWM", 0) - sizes.get("RssFile", 0)


def reset_peak_memory(process: psutil.Process) -> None:
    if _IS_LINUX:
        path = f"/proc/{process.pid}/clear_refs"
        with contextlib.suppress(OSError), open(path, "wb", buffering=0) as file:
            file.write(_RESET_PEAK_MEMORY)


def _memory_fields(process: psutil.Process, file_name: str) -> dict[str, int]:
    """The sizes in one of a process's files in /proc, in bytes."""
    found = _MEMORY_FIELD.findall(_read_proc_file(process.pid, file_name))
    return {name.decode(): int(kibibytes) * 1024 for name, kibibytes in found}


def _stat_fields(pid: int) -> list[bytes]:
    return _read_proc_file(pid, "stat").rpartition(b")")[2].split()


def _read_proc_file(pid: int, file_name: str) -> bytes:
    """Empty if the process is gone."""
    try:
        with open(f"/proc/{pid}/{file_name}", "rb", buffering=0) as file:
            return file.read(_MAX_PROC_FILE_BYTES)
    except OSError:
        return b""
