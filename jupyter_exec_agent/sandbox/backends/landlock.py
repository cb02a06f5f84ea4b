"""The Landlock back end: the kernel restricts itself, which needs no namespaces or privileges."""

import contextlib
import os
import platform
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from .. import launcher, seccomp
from ..filesystem import list_folder
from ..policy import Policy
from .protocol import USE_LINUX, BackendName, FindProgram, LandlockRule, Restrictions

_ALWAYS_WRITABLE = (
    *("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"),
    "/dev/shm",  # multiprocessing keeps its semaphores there
    "/proc/self/task",  # CUDA names its threads there
)
_EVERY_PROCESS = -1  # as an argument of kill(2)
_SECRET_OPTION = re.compile(
    rb"(--[\w.-]*(?:token|password|secret|key|mcp_servers)[=\0])([^\0]+)", re.IGNORECASE
)


class Landlock:
    """Landlock guards the files. A seccomp filter guards the network and the server's process."""

    name: BackendName = "landlock"
    title = "Landlock"
    confines = True
    has_own_network = False
    grants_only = True

    def missing_requirement(self, find_program: FindProgram) -> str | None:
        if sys.platform != "linux":
            return "needs Linux"
        if launcher.landlock_abi() < launcher.ABI_MINIMUM:
            return "this Linux kernel lacks it, or is older than 5.19"
        if not seccomp.is_supported():
            return f"not supported on {platform.machine()}"
        return None

    def status(self) -> str:
        return f"works, at ABI {launcher.landlock_abi()}"

    def remedy(self) -> str:
        if sys.platform != "linux":
            return USE_LINUX
        return "Use Linux 5.19 or later on x86-64 or ARM64, with landlock in its lsm= list."

    def not_stopped(self, policy: Policy, project: Path) -> list[str]:
        abi = launcher.landlock_abi()
        gaps = [
            "Reading the project, the system's programs, the names in the project's hidden "
            "folders, and a dot entry added later to a project that had none.",
            "Seeing other processes and their command lines.",
            "Changing the mode and times of this user's files, and using its shared memory.",
        ]
        if abi < launcher.ABI_TRUNCATE:
            gaps.append("Truncating this user's files (stopped from Linux 6.2).")
        if abi < launcher.ABI_SCOPES:
            gaps.append(
                "Signalling this user's other processes, and the server by a detour "
                "(stopped from Linux 6.12)."
            )
        if abi < launcher.ABI_UNIX_SOCKETS:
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

    def prepare_server(self) -> None:
        """Mask the secrets in the server's command line, which Landlock leaves readable."""
        with contextlib.suppress(OSError, ValueError, IndexError):
            original = Path("/proc/self/cmdline").read_bytes()
            masked = _SECRET_OPTION.sub(lambda match: match[1] + b"*" * len(match[2]), original)
            fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
            start, end = map(int, fields[launcher.ARGUMENT_ADDRESSES])
            if masked != original and len(masked) == end - start:
                # Python works on copies of the arguments, so it does not notice.
                with open("/proc/self/mem", "r+b", buffering=0) as memory:
                    memory.seek(start)
                    memory.write(masked)

    def command_prefix(
        self, policy: Policy, private: Path, cwd: Path, find_program: FindProgram
    ) -> list[str]:
        return []

    def read_only_prefix(self, find_program: FindProgram) -> list[str]:
        return []

    def restrictions(self, policy: Policy, private: Path) -> Restrictions:
        sockets = None if policy.network else seccomp.UNIX_SOCKETS
        return Restrictions(_rules(policy, private), seccomp.build_filter(sockets, _server_pids()))


def _rules(policy: Policy, private: Path) -> list[LandlockRule]:
    rules = [rule for path in policy.read for rule in _read_rules(path, policy.hidden)]
    rules += [("list", str(path)) for path in policy.listed]
    rules.append(("read", "/proc"))
    writable = [*policy.write, private, *policy.devices, *_ALWAYS_WRITABLE]
    rules += [("write", str(path)) for path in writable]
    return rules


def _read_rules(path: Path, hidden: Sequence[Path]) -> Iterator[LandlockRule]:
    """Grant reading `path`, except for what is hidden: a rule covers all that is beneath it."""
    hidden_here = [each for each in hidden if each.is_relative_to(path)]
    if not hidden_here:
        yield "read", str(path)
    elif path not in hidden_here:
        yield "list", str(path)
        for child in list_folder(path):
            if not child.is_symlink():  # a rule would apply to its target
                yield from _read_rules(child, hidden_here)


def _server_pids() -> list[int]:
    """The arguments with which kill(2) would reach the server."""
    group = os.getpgrp()  # 0 if its leader is outside this PID namespace
    return [os.getpid(), -group if group else _EVERY_PROCESS, _EVERY_PROCESS]
