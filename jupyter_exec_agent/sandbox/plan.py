"""What a launcher is told, and what it tells a template. It imports this for its types only."""

from collections.abc import Mapping, Sequence
from typing import TypedDict


class Plan(TypedDict):
    """What to start, and how. `launch_plan.py` writes it with `marshal`."""

    argv: list[str]
    env: dict[str, str]
    server: int
    """The server's process ID."""
    lifeline: bool
    """Whether to kill the kernel when our standard input ends, as it does if the server dies.
    Until then, the server can ask there for listening sockets: see `launcher._send_listener`."""
    relays: Mapping[str, int]
    """Unix sockets to listen on, each with a TCP port in the kernel's network to forward to."""
    confined: bool
    """Whether to drop root's capabilities, and forbid gaining privileges."""
    abi: int
    """The version of Landlock to use."""
    landlock: Sequence[tuple[str, str]] | None
    """Rules, each a kind of access and a path. See `launcher._apply_landlock`."""
    programs: list[str] | None
    """The only files and folders to execute from. None allows any that can be read."""
    inodes: Mapping[str, int]
    """The paths that a person granted, each with the inode that the server found there."""
    writable: Sequence[str]
    """Those of them that were granted to write."""
    seccomp: str
    """The filter, in hexadecimal."""
    template: int | None
    """A socket that leads to a template, which forks the kernel. See `launcher._ask_template`."""


class ForkRequest(TypedDict):
    """What a template is sent, along with the launcher's standard streams and namespaces."""

    plan: Plan
    cwd: str
