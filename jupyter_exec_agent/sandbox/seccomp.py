"""Builds the seccomp filter: a BPF program that refuses some system calls to confined code."""

import errno
import os
import platform
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class _Machine(NamedTuple):
    """The numbers that differ between processors."""

    architecture: int
    """AUDIT_ARCH_* in <linux/audit.h>. The other fields are numbers of system calls."""
    socket: int
    prlimit: int
    keyring: tuple[int, ...]
    """add_key, request_key and keyctl."""
    signals: tuple[int, ...]
    """kill, tkill, tgkill, rt_sigqueueinfo and rt_tgsigqueueinfo."""
    chown: tuple[int, ...]


_MACHINES = {
    "x86_64": _Machine(
        architecture=0xC000003E,
        socket=41,
        prlimit=302,
        keyring=(248, 249, 250),
        signals=(62, 200, 234, 129, 297),
        chown=(92, 93, 94, 260),
    ),
    "aarch64": _Machine(
        architecture=0xC00000B7,
        socket=198,
        prlimit=261,
        keyring=(217, 218, 219),
        signals=(129, 130, 131, 138, 240),
        chown=(54, 55),
    ),
}
_IO_URING_SETUP = 425
_PIDFD_OPEN = 434
_FIRST_X32_CALL = 0x40000000
_OWN_PROCESS = 0  # as the first argument of prlimit

# Linux's numbers. The socket module lacks some of them on other systems.
_AF_UNIX, _AF_INET, _AF_INET6, _AF_NETLINK = 1, 2, 10, 16
UNIX_SOCKETS = (_AF_UNIX,)
NAMESPACED_SOCKETS = (_AF_UNIX, _AF_INET, _AF_INET6, _AF_NETLINK)
"""The families that a network namespace contains. It does not contain vsock."""


class _Instruction(NamedTuple):
    """`struct sock_filter`. A comparison skips some of the instructions that follow it."""

    opcode: int
    skip_if_true: int = 0
    skip_if_false: int = 0
    operand: int = 0


_LOAD, _EQUAL, _AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_SECCOMP_RET_ALLOW = 0x7FFF0000
_SECCOMP_RET_ERRNO = 0x00050000

# The operands are offsets in `struct seccomp_data`.
_LOAD_CALL = _Instruction(_LOAD, operand=0)
_LOAD_ARCHITECTURE = _Instruction(_LOAD, operand=4)
_LOAD_FIRST_ARGUMENT = _Instruction(_LOAD, operand=16)


def _fail_with(error_number: int) -> _Instruction:
    return _Instruction(_RETURN, operand=_SECCOMP_RET_ERRNO | error_number)


_ALLOW = _Instruction(_RETURN, operand=_SECCOMP_RET_ALLOW)
_DENY = _fail_with(errno.EPERM)
_PRETEND_SUCCESS = _fail_with(0)  # the call is not made


def is_supported() -> bool:
    is_64_bit = struct.calcsize("P") == 8
    return platform.machine() in _MACHINES and is_64_bit


def build_filter(sockets: Sequence[int] | None, protected_pids: Sequence[int]) -> bytes:
    """`sockets` are the address families that code may open. None allows all.

    `protected_pids` are the arguments of `kill` that would reach the server. They are needed only
    where code can see the server's process.
    """
    machine = _MACHINES[platform.machine()]
    # Refuse other calling conventions, in which the same calls have other numbers.
    program = [
        _LOAD_ARCHITECTURE,
        _Instruction(_EQUAL, skip_if_true=1, operand=machine.architecture),
        _DENY,
        _LOAD_CALL,
        _Instruction(_AT_LEAST, skip_if_false=1, operand=_FIRST_X32_CALL),
        _DENY,
    ]
    for call in (_IO_URING_SETUP, *machine.keyring):  # io_uring can open sockets by itself
        program += _rule(call, {}, default=_DENY)
    if os.geteuid() == 0:
        # tar, cp -p and rsync see user 0, try to keep files' owners, and fail because confined
        # code has no capability to. Python's tarfile then silently drops modes and times too.
        for call in machine.chown:
            program += _rule(call, {}, default=_PRETEND_SUCCESS)
    if sockets is not None:
        # ZeroMQ lists the interfaces through netlink, and aborts on any other error from it.
        actions = {_AF_NETLINK: _fail_with(errno.EOPNOTSUPP)} | dict.fromkeys(sockets, _ALLOW)
        program += _rule(machine.socket, actions, default=_fail_with(errno.ENETUNREACH))
    if protected_pids:
        # Setting a CPU limit on another process is a way to kill it.
        program += _rule(machine.prlimit, {_OWN_PROCESS: _ALLOW}, default=_DENY)
        for call in (*machine.signals, _PIDFD_OPEN):
            program += _rule(call, dict.fromkeys(protected_pids, _DENY), default=_ALLOW)
    program.append(_ALLOW)
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)


def _rule(
    call: int, actions: Mapping[int, _Instruction], default: _Instruction
) -> list[_Instruction]:
    """Instructions that choose the action for one system call, by its first argument."""
    body = [_LOAD_FIRST_ARGUMENT]
    for argument, action in actions.items():
        unsigned = argument & 0xFFFFFFFF
        body += [_Instruction(_EQUAL, skip_if_false=1, operand=unsigned), action]
    body.append(default)
    return [_Instruction(_EQUAL, skip_if_false=len(body), operand=call), *body]
