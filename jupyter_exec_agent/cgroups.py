"""The memory limit that Linux control groups put on this process."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple


class _Mount(NamedTuple):
    """A mounted cgroup hierarchy."""

    version: int
    group: str
    """The group that appears at the mount point. In a container it need not be the top one."""
    point: str


# Tried too, because a sandbox can provide these folders without listing them as cgroup mounts.
_USUAL_MOUNTS = (_Mount(2, "/", "/sys/fs/cgroup"), _Mount(1, "/", "/sys/fs/cgroup/memory"))


def memory_limit(root: Path = Path("/")) -> int | None:
    """The lowest limit of this process's group and its ancestors, in bytes. None if there is none.

    `root` is the folder that holds `proc` and `sys`.
    """
    groups = _own_groups(_read(root / "proc/self/cgroup"))
    limits: list[int] = []
    for mount in {*_mounts(_read(root / "proc/self/mountinfo")), *_USUAL_MOUNTS}:
        group = PurePosixPath(groups.get(mount.version, mount.group))
        if ".." in group.parts or not group.is_relative_to(mount.group):
            continue  # this mount shows other groups than ours
        nested = group.relative_to(mount.group)
        for level in (nested, *nested.parents):
            limits += _limits(root / mount.point.lstrip("/") / level, mount.version)
    return min(limits, default=None)


def _own_groups(listing: str) -> dict[int, str]:
    """The group that accounts for this process's memory, by cgroup version."""
    groups = {}
    for controllers, group in re.findall(r"(?m)^\d+:([^:]*):(.*)$", listing):
        if not controllers:
            groups[2] = group
        elif "memory" in controllers.split(","):
            groups[1] = group
    return groups


def _mounts(mountinfo: str) -> Iterator[_Mount]:
    # See /proc/PID/mountinfo in proc(5).
    lines = re.findall(r"(?m)^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) \S* (\S+)$", mountinfo)
    for group, point, filesystem, options in lines:
        if filesystem == "cgroup2":
            yield _Mount(2, _unescape(group), _unescape(point))
        elif "memory" in options.split(","):
            yield _Mount(1, _unescape(group), _unescape(point))


def _unescape(field: str) -> str:
    """mountinfo writes spaces and backslashes in octal."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _limits(folder: Path, version: int) -> list[int]:
    if version == 2:
        values = [_read(folder / "memory.max").strip()]  # "max" means no limit
    else:
        values = [_read(folder / "memory.limit_in_bytes").strip()]
        # This one includes the limits of ancestors that a container cannot see.
        statistics = _read(folder / "memory.stat")
        values += re.findall(r"(?m)^hierarchical_memory_limit (\d+)$", statistics)
    return [int(value) for value in values if value.isdecimal()]


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
