"""The policy as Landlock's rules, which can only grant, and hold for all beneath a path."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import IsolationUnavailable
from .policy import Policy

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm")


def not_stopped(abi: int, workspace_is_project: bool) -> list[str]:
    gaps = [
        "Reading the project, the system's programs, and the names in hidden folders.",
        "Seeing other processes and their command lines, so keep the token off the server's.",
        "Changing the mode and times of this user's files, and using the shared /dev/shm.",
    ]
    if abi < 3:
        gaps.append("Truncating this user's files (stopped from Linux 6.2).")
    if abi < 6:
        gaps.append("Signalling this user's processes, the server too (stopped from Linux 6.12).")
    if abi < 9:
        gaps.append("Connecting to this user's Unix sockets (stopped from Landlock ABI 9).")
    if workspace_is_project:
        gaps.append("Reading and writing the project's dot entries and recorded notebooks.")
    return gaps


def rules(policy: Policy, private: Path, secrets: Sequence[Path]) -> list[tuple[str, str]]:
    """Pairs of a kind of access (`list`, `read` or `write`) and a path."""
    for secret in set(secrets) & set(policy.hidden):
        for folder in policy.write:
            if secret.is_relative_to(folder):
                raise IsolationUnavailable(
                    f"Landlock cannot hide {secret} inside the writable folder {folder}.",
                    "The owner can narrow sandbox_dir or write_paths, or install bubblewrap.",
                )
    found = [rule for path in policy.read for rule in _around(path, policy.hidden)]
    writable = [*policy.write, private, *policy.devices, *map(Path, _DEVICES)]
    return [*found, ("read", "/proc"), *(("write", str(path)) for path in writable)]


def _around(path: Path, holes: Sequence[Path]) -> Iterator[tuple[str, str]]:
    beneath = [hole for hole in holes if hole.is_relative_to(path)]
    if not beneath:
        yield "read", str(path)
    elif path not in beneath:
        yield "list", str(path)
        with contextlib.suppress(OSError):
            for child in path.iterdir():
                if not child.is_symlink():  # a rule would hold for its target
                    yield from _around(child, beneath)
