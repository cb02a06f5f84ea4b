"""The system calls that confined code is refused, as a program for Linux's seccomp filter."""

import errno
import os
import platform
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class _Numbers(NamedTuple):
    architecture: int
    socket: int
    prlimit: int
    keyring: tuple[int, ...]
    signals: tuple[int, ...]
    chown: tuple[int, ...]


_MACHINES = {
    "x86_64": _Numbers(
        0xC000003E, 41, 302, (248, 249, 250), (62, 200, 234, 129, 297), (92, 93, 94, 260)
    ),
    "aarch64": _Numbers(0xC00000B7, 198, 261, (217, 218, 219), (129, 130, 131, 138, 240), (54, 55)),
}
_IO_URING_SETUP, _PIDFD_OPEN = 425, 434
_NETLINK = 16
UNIX_SOCKETS = (1,)
# Unix, IPv4, IPv6 and netlink, which a network namespace contains. It does not contain vsock.
NAMESPACED_SOCKETS = (1, 2, 10, _NETLINK)

_Step = tuple[int, int, int, int]
_LOAD, _EQUAL, _AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT = ((_LOAD, 0, 0, offset) for offset in (0, 4, 16))
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_SKIP = (_RETURN, 0, 0, 0x00050000)  # error number 0: the call is not made, and reports success
_DENY, _UNREACHABLE, _UNSUPPORTED = (
    (_RETURN, 0, 0, 0x00050000 | number)
    for number in (errno.EPERM, errno.ENETUNREACH, errno.EOPNOTSUPP)
)


def is_supported() -> bool:
    return platform.machine() in _MACHINES and struct.calcsize("P") == 8


def program(sockets: Sequence[int] | None, spared: Sequence[int]) -> bytes:
    """`sockets` are the families that code may open; None is all.

    `spared` are arguments of `kill` that reach the server, where code can see its process.
    """
    numbers = _MACHINES[platform.machine()]
    # Other calling conventions have other numbers, and io_uring can open sockets itself.
    steps = [_ARCHITECTURE, (_EQUAL, 1, 0, numbers.architecture), _DENY]
    steps += [_CALL, (_AT_LEAST, 0, 1, 0x40000000), _DENY]
    for call in (_IO_URING_SETUP, *numbers.keyring):
        steps += _decide(call, {}, otherwise=_DENY)
    if os.geteuid() == 0:
        # tar, cp -p and rsync see user 0, try to keep files' owners, and fail because confined
        # code has no capability to. Python's tarfile then silently drops modes and times too.
        for call in numbers.chown:
            steps += _decide(call, {}, otherwise=_SKIP)
    if sockets is not None:
        # ZeroMQ lists the interfaces by netlink, and aborts on any other error from that.
        verdicts = {_NETLINK: _UNSUPPORTED} | dict.fromkeys(sockets, _ALLOW)
        steps += _decide(numbers.socket, verdicts, otherwise=_UNREACHABLE)
    if spared:
        # A CPU limit that is set on another process is a way to kill it.
        steps += _decide(numbers.prlimit, {0: _ALLOW}, otherwise=_DENY)
        for call in (*numbers.signals, _PIDFD_OPEN):
            steps += _decide(call, dict.fromkeys(spared, _DENY), otherwise=_ALLOW)
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, _ALLOW])


def _decide(call: int, verdicts: Mapping[int, _Step], otherwise: _Step) -> list[_Step]:
    """Decide one call by its first argument."""
    body = [_FIRST_ARGUMENT]
    for first, verdict in verdicts.items():
        body += [(_EQUAL, 0, 1, first & 0xFFFFFFFF), verdict]
    return [(_EQUAL, 0, len(body) + 1, call), *body, otherwise]
