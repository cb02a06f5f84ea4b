"""The parent process of a local kernel: `python -I -S launcher.pyc PLAN`.

It starts the kernel under the plan's restrictions and adopts the kernel's orphans. When the
kernel or the server ends, it kills them all.

It is copied into the sandbox and run as a script, so it is one file and uses only the standard
library. Every start waits for it, so modules that only some kernels need are imported late.
"""

from __future__ import annotations

import _thread
import ctypes
import marshal
import os
import stat
import struct
import sys

TYPE_CHECKING = False  # `typing`, `signal` and `contextlib` would double the time of our start
if TYPE_CHECKING:
    import signal
    from collections.abc import Mapping, Sequence
    from typing import NoReturn

    from .plan import ForkRequest, Plan
else:
    import _signal as signal

NAMESPACES = ("cgroup", "ipc", "uts", "net", "pid", "mnt", "user")
"""In the order in which a process can enter them."""

# The versions of Landlock's ABI that matter here.
ABI_MINIMUM = 2  # Linux 5.19. Before it, no file can be moved to another folder.
ABI_TRUNCATE = 3
ABI_DEVICE_IOCTL = 5
ABI_SCOPES = 6
ABI_UNIX_SOCKETS = 9

LISTEN_REQUEST_BYTES = 64
"""The length of a request for a listening socket: an address and a port, padded with spaces."""

ARGUMENT_ADDRESSES = slice(45, 47)
"""arg_start and arg_end: fields 48 and 49 of /proc/PID/stat, counted here from field 3."""

_IS_LINUX = sys.platform == "linux"
_MARK_VARIABLE = "EXEC_KERNEL_MARK"
_MAX_KILL_ROUNDS = 20
_RELAY_BUFFER_BYTES = 2**16
_RELAY_RETRY_SECS = 0.02
_LISTEN_BACKLOG = 1024
_EXIT_CANNOT_START = 127
_EXIT_SIGNAL_BASE = 128

# From <linux/prctl.h>, <linux/seccomp.h> and <linux/capability.h>.
_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_SECCOMP = 22
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_SECCOMP_MODE_FILTER = 2
_BPF_INSTRUCTION_BYTES = 8
_CAPABILITY_VERSION_3 = 0x20080522
_NO_CAPABILITIES = bytes(24)

# From <linux/landlock.h>, and the numbers of its three system calls.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_CREATE_RULESET_VERSION = 1
_RULE_PATH_BENEATH = 1
_SCOPE_ABSTRACT_SOCKETS = 1 << 0
_SCOPE_SIGNALS = 1 << 1
_EXECUTE = 1 << 0
_WRITE_FILE = 1 << 1
_READ_FILE = 1 << 2
_READ_DIR = 1 << 3
_REFER = 1 << 13
_TRUNCATE = 1 << 14
_IOCTL_DEV = 1 << 15
_RESOLVE_UNIX = 1 << 16
_RIGHTS_OF_ABI_1 = _REFER - 1
_RIGHTS_ADDED_BY_ABI = {
    ABI_MINIMUM: _REFER,
    ABI_TRUNCATE: _TRUNCATE,
    ABI_DEVICE_IOCTL: _IOCTL_DEV,
    ABI_UNIX_SOCKETS: _RESOLVE_UNIX,
}
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV | _RESOLVE_UNIX


class _IgnoringOsErrors:
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        return isinstance(error, OSError)


_ignoring_os_errors = _IgnoringOsErrors()


def main(plan_file: str) -> int:
    """Run the kernel to its end, and return its exit status as a shell would report it."""
    with open(plan_file, "rb") as file:
        plan: Plan = marshal.loads(file.read())
    os.unlink(plan_file)
    mark = become_launcher(plan, plan["server"])
    kernel_pid = None
    if (channel := plan.get("template")) is not None:
        kernel_pid = _ask_template(channel, plan)
    return supervise(plan, kernel_pid or _start_kernel(plan), mark)


def become_launcher(plan: Plan, parent_pid: int) -> str | None:
    """Where orphans cannot be adopted, this returns a mark by which to find them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])  # until there is a kernel to kill
    forbid_tracing()
    if _IS_LINUX and os.getpid() != 1:  # bubblewrap does this for its first process
        libc("prctl", _PR_SET_PDEATHSIG, signal.SIGTERM)
        if os.getppid() != parent_pid:  # it has died already
            os._exit(1)
    if _become_subreaper():
        return None
    mark = plan["env"][_MARK_VARIABLE] = os.urandom(8).hex()
    return mark


def forbid_tracing() -> None:
    """A kernel must not trace this process, which is less confined."""
    if _IS_LINUX:
        libc("prctl", _PR_SET_DUMPABLE, 0)


def supervise(plan: Plan, kernel_pid: int, mark: str | None) -> int:
    """Wait for the kernel, or kill it when told to. Then kill all that it has started."""
    adopts_orphans = mark is None
    search_lock = _thread.RLock()

    def kill_marked() -> None:
        with search_lock:
            _kill_marked(f"{_MARK_VARIABLE}={mark}")

    def kill_kernel(*_: object) -> None:
        if not adopts_orphans:  # first, while the kernel's children can be found by their parent
            kill_marked()
        with _ignoring_os_errors:
            os.kill(kernel_pid, signal.SIGKILL)

    def watch_lifeline() -> None:
        """Our standard input ends when the server closes it or dies, at whatever moment."""
        with _ignoring_os_errors:
            while request := os.read(0, LISTEN_REQUEST_BYTES):
                _send_listener(request)
        kill_kernel()

    if plan["lifeline"]:
        _thread.start_new_thread(watch_lifeline, ())
    for path, port in plan.get("relays", {}).items():
        _thread.start_new_thread(_relay, (path, port))
    signal.signal(signal.SIGTERM, kill_kernel)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

    exit_code = _wait_for_kernel(kernel_pid, reap_orphans=adopts_orphans)
    with _ignoring_os_errors:
        os.killpg(kernel_pid, signal.SIGKILL)
    if adopts_orphans:
        _kill_adopted()
    else:
        kill_marked()
    return exit_code if exit_code >= 0 else _EXIT_SIGNAL_BASE - exit_code


# Starting and restricting the kernel.


def _start_kernel(plan: Plan) -> int:
    pid = os.fork()
    if pid == 0:
        try:
            die_with_parent()
            restrict(plan)
            os.execvpe(plan["argv"][0], plan["argv"], plan["env"])
        except OSError as error:
            exit_unable_to_start(plan, error)
        finally:
            os._exit(_EXIT_CANNOT_START)
    return pid


def _ask_template(descriptor: int, plan: Plan) -> int | None:
    """Have the kernel forked from the template. Returns its process ID, or None if it was not.

    Without namespaces, the fork has a launcher of its own, and this one exits with that.
    """
    import _socket  # `socket` would take several times as long to import
    import select

    has_namespaces = os.getpid() == 1
    request: ForkRequest = {"plan": plan, "cwd": os.getcwd()}
    encoded = marshal.dumps(request)  # type: ignore[arg-type]
    channel = _socket.socket(fileno=descriptor)
    namespaces: list[int] = []
    try:
        for name in NAMESPACES if has_namespaces else ():
            namespaces.append(os.open(f"/proc/self/ns/{name}", os.O_RDONLY))
        rights = struct.pack(f"{3 + len(namespaces)}i", 0, 1, 2, *namespaces)
        channel.sendmsg([encoded[:1]], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
        channel.sendall(encoded[1:])
        channel.shutdown(_socket.SHUT_WR)
        if descriptor not in select.select([descriptor, 0], [], [])[0]:  # the lifeline has closed
            os._exit(_EXIT_SIGNAL_BASE + signal.SIGKILL)
        reply = b"".join(iter(lambda: channel.recv(64), b"")).split()
    except OSError:
        return None
    finally:
        channel.close()
        for namespace in namespaces:
            os.close(namespace)
    if reply and not has_namespaces:
        os._exit(int(reply[1]) if reply[1:] else _EXIT_SIGNAL_BASE + signal.SIGKILL)
    return int(reply[0]) if reply else None


def exit_unable_to_start(plan: Plan, error: OSError) -> NoReturn:
    print(f"Cannot start {plan['argv'][0]}: {error.strerror}", file=sys.stderr, flush=True)
    os._exit(_EXIT_CANNOT_START)


def die_with_parent() -> None:
    if _IS_LINUX:
        libc("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL)


def restrict(plan: Plan) -> None:
    """Give this process, which is to be the kernel, all of the plan's restrictions."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.setpgid(0, 0)  # an interrupt goes to the kernel and its children, and not to the launcher
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    if plan["lifeline"]:
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
    if _IS_LINUX:
        libc("prctl", _PR_SET_DUMPABLE, 1)
        # When memory runs out, Linux should kill this process and not the server.
        with _ignoring_os_errors, open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
    granted = {path: _open_granted(path, plan) for path in plan.get("inodes", ())}
    if plan["confined"]:
        libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        # Root becomes an ordinary user.
        libc("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), _NO_CAPABILITIES)
    if plan["landlock"]:
        _apply_landlock(plan["abi"], plan["landlock"], plan["programs"], granted)
    for descriptor in granted.values():
        os.close(descriptor)
    if plan["seccomp"]:
        _apply_seccomp(bytes.fromhex(plan["seccomp"]))
    with _ignoring_os_errors:
        os.makedirs(plan["env"]["HOME"], exist_ok=True)


def _open_granted(path: str, plan: Plan) -> int:
    """Refuse to start if a symlink has led a mount, or would lead a rule, to some other place."""
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    is_mounted_elsewhere = path in plan["writable"] and not os.access(path, os.W_OK)
    if os.fstat(descriptor).st_ino != plan["inodes"][path] or is_mounted_elsewhere:
        raise OSError(0, f"{path} was replaced as the kernel started")
    return descriptor


def landlock_abi() -> int:
    """The version of Landlock that this system has, or 0."""
    if not _IS_LINUX:
        return 0
    try:
        return libc("syscall", _CREATE_RULESET, None, 0, _CREATE_RULESET_VERSION)
    except OSError:
        return 0


def _apply_landlock(
    abi: int,
    rules: Sequence[tuple[str, str]],
    programs: list[str] | None,
    granted: Mapping[str, int],
) -> None:
    all_rights = _RIGHTS_OF_ABI_1
    for first_abi, right in _RIGHTS_ADDED_BY_ABI.items():
        if abi >= first_abi:
            all_rights |= right
    execute = _EXECUTE if programs is None else 0
    rights_by_kind = {
        "list": _READ_DIR,
        "read": _READ_DIR | _READ_FILE | execute,
        "write": (all_rights & ~_EXECUTE) | execute,
        # Mounts decide about the files. Landlock only keeps code from the sockets among them.
        "mounted": (all_rights & ~_EXECUTE & ~_RESOLVE_UNIX) | execute,
        "run": _EXECUTE | _READ_FILE,
    }
    # Signals and abstract sockets then reach only the kernel's own processes.
    scopes = _SCOPE_ABSTRACT_SOCKETS | _SCOPE_SIGNALS if abi >= ABI_SCOPES else 0
    network_rights = 0
    attributes = struct.pack("QQQ", all_rights, network_rights, scopes)
    ruleset = libc("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for kind, path in rules:
        _add_landlock_rule(ruleset, path, rights_by_kind[kind], granted.get(path))
    for path in programs or []:
        _add_landlock_rule(ruleset, path, rights_by_kind["run"])
    libc("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _add_landlock_rule(ruleset: int, path: str, rights: int, opened: int | None = None) -> None:
    """Errors are ignored, which is safe: a rule that is left out grants nothing."""
    try:
        # The policy's paths hold no symlinks. If one does now, it has been swapped since.
        target = os.open(path, os.O_PATH | os.O_NOFOLLOW) if opened is None else os.dup(opened)
    except OSError:
        return
    if not stat.S_ISDIR(os.fstat(target).st_mode):
        rights &= _FILE_RIGHTS
    with _ignoring_os_errors:
        rule = struct.pack("=Qi", rights, target)
        libc("syscall", _ADD_RULE, ruleset, _RULE_PATH_BENEATH, rule, 0)
    os.close(target)


def _apply_seccomp(program: bytes) -> None:
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // _BPF_INSTRUCTION_BYTES, ctypes.addressof(buffer))
    libc("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, header)


def libc(function: str, *arguments: int | bytes | None) -> int:
    """Call a function of the C library, and raise `OSError` if it fails."""
    converted = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*converted)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


# Cleaning up the kernel's processes.


def _become_subreaper() -> bool:
    """Become the parent of the kernel's orphans. Return whether the system allows it."""
    if _IS_LINUX and os.getpid() != 1:  # bubblewrap's first process adopts them anyway
        try:
            libc("prctl", _PR_SET_CHILD_SUBREAPER, 1)
        except OSError:
            return False
    return _IS_LINUX


def _wait_for_kernel(kernel_pid: int, reap_orphans: bool) -> int:
    """The kernel's exit code, which is negative if a signal ended it."""
    any_child = -1
    while True:
        pid, status = os.waitpid(any_child if reap_orphans else kernel_pid, 0)
        if pid == kernel_pid:
            return os.waitstatus_to_exitcode(status)


def _kill_adopted() -> None:
    """Each orphan becomes our child, so killing children until none is left reaches them all."""
    while True:
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with _ignoring_os_errors, open(f"/proc/{pid}/stat", "rb") as file:
                fields_after_name = file.read().rpartition(b")")[2].split()
                parent_pid = int(fields_after_name[1])
                if parent_pid == os.getpid():
                    os.kill(int(pid), signal.SIGKILL)
        try:
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return


def _kill_marked(mark: str) -> None:
    """Where orphans cannot be adopted: kill our descendants, and all with the mark's variable."""
    killed: set[int] = set()
    for _ in range(_MAX_KILL_ROUNDS):  # they may be starting others meanwhile
        remaining = _find_marked(mark) - killed
        if not remaining:
            return
        killed |= remaining
        for pid in remaining:
            with _ignoring_os_errors:
                os.kill(pid, signal.SIGKILL)


def _find_marked(mark: str) -> set[int]:
    import subprocess

    # `e` adds each process's environment variables to its command.
    argv = ["ps", "axeww", "-o", "pid=", "-o", "ppid=", "-o", "command="]
    try:
        with subprocess.Popen(argv, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL) as ps:
            listing, _ = ps.communicate()
    except OSError:
        return set()
    parent_pids = {}
    found = {os.getpid()}
    for words in map(bytes.split, listing.splitlines()):
        if len(words) > 2 and words[0].isdigit() and words[1].isdigit():
            pid = int(words[0])
            parent_pids[pid] = int(words[1])
            if mark.encode() in words:
                found.add(pid)
    while children := {pid for pid, parent in parent_pids.items() if parent in found} - found:
        found |= children
    return found - {os.getpid(), ps.pid}


# Crossing the border of a kernel's own network.


def _send_listener(request: bytes) -> None:
    """Listen on an address in here, and hand the socket to the server, which accepts on it.

    The reply is one byte: 0 with the socket, or else the number of the error.
    """
    import _socket  # `socket` would take several times as long to import

    address, port = request.decode().split()
    server = _socket.socket(fileno=os.dup(0))
    try:
        listener = _socket.socket(_socket.AF_INET6 if ":" in address else _socket.AF_INET)
        try:
            listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
            listener.bind((address, int(port)))
            listener.listen(_LISTEN_BACKLOG)
            descriptor = struct.pack("i", listener.fileno())
            server.sendmsg([bytes(1)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
        finally:
            listener.close()
    except OSError as error:
        server.send(bytes([error.errno or 1]))
    finally:
        server.close()


def _relay(path: str, port: int) -> None:
    """Forward each connection to the Unix socket at `path` to a kernel that has only TCP."""
    import socket
    import time

    def copy(source: socket.socket, target: socket.socket) -> None:
        with _ignoring_os_errors:
            while data := source.recv(_RELAY_BUFFER_BYTES):
                target.sendall(data)
        with _ignoring_os_errors:  # this ends the copy in the other direction too
            target.shutdown(socket.SHUT_RDWR)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        while True:
            client, _ = listener.accept()
            kernel = socket.socket()
            while kernel.connect_ex(("127.0.0.1", port)):  # it is still starting
                time.sleep(_RELAY_RETRY_SECS)
            kernel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            _thread.start_new_thread(copy, (client, kernel))
            _thread.start_new_thread(copy, (kernel, client))


if __name__ == "__main__":
    os._exit(main(sys.argv[1]))  # the lifeline's thread may still be reading
