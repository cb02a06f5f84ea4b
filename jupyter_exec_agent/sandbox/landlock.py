"""The policy as Landlock's rules, which can only grant, and hold for all beneath a path."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import IsolationUnavailable
from .policy import Policy, entries

_SHARED = (
    *("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"),
    "/dev/shm",  # multiprocessing keeps its semaphores there
    "/proc/self/task",  # CUDA names its threads there
)


def not_stopped(abi: int, policy: Policy, project: Path) -> list[str]:
    gaps = [
        "Reading the project, the system's programs, the names in the project's hidden folders, "
        "and a dot entry added later to a project that had none.",
        "Seeing other processes and their command lines.",
        "Changing the mode and times of this user's files, and using its shared memory.",
    ]
    if abi < 3:
        gaps.append("Truncating this user's files (stopped from Linux 6.2).")
    if abi < 6:
        gaps.append(
            "Signalling this user's other processes, and the server by a detour "
            "(stopped from Linux 6.12)."
        )
    if abi < 9:
        gaps.append(
            "Connecting to this user's Unix sockets: another session's, and those of D-Bus or "
            "Docker, which can start unconfined programs (stopped from Landlock ABI 9)."
        )
    if policy.access(project) == "write":
        gaps.append(
            "Reading and changing everything in the project: its dot entries, a Python "
            "environment and the recorded notebooks too."
        )
    return gaps


def check(policy: Policy, secrets: Sequence[Path]) -> None:
    for secret in secrets:
        for folder in policy.write:
            if secret.is_relative_to(folder):
                raise IsolationUnavailable(
                    f"Landlock cannot hide {secret} inside the writable folder {folder}.",
                    "The owner can narrow sandbox_dir or write_paths, or install bubblewrap.",
                )


def rules(policy: Policy, private: Path) -> list[tuple[str, str]]:
    """Pairs of a kind of access (`list`, `read` or `write`) and a path."""
    found = [rule for path in policy.read for rule in _around(path, policy.hidden)]
    found += [("list", str(path)) for path in policy.listed]
    writable = [*policy.write, private, *policy.devices, *_SHARED]
    return [*found, ("read", "/proc"), *(("write", str(path)) for path in writable)]


def rules_within_bubblewrap(policy: Policy, private: Path) -> list[tuple[str, str]]:
    """Mounts decide about files there. A read-only mount does not stop a connection, though."""
    # A rule holds for all that is mounted beneath its folder, such as a project in /tmp.
    own = [
        folder
        for folder in (Path("/tmp"), Path("/dev"))
        if not any(path.is_relative_to(folder) for path in policy.read)
    ]
    writable = [*policy.write, private, *own]
    return [("mounted", "/"), *(("write", str(path)) for path in writable)]


def _around(path: Path, holes: Sequence[Path]) -> Iterator[tuple[str, str]]:
    beneath = [hole for hole in holes if hole.is_relative_to(path)]
    if not beneath:
        yield "read", str(path)
    elif path not in beneath:
        yield "list", str(path)
        for child in entries(path):
            if not child.is_symlink():  # a rule would hold for its target
                yield from _around(child, beneath)
