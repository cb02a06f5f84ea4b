"""The parent of a local kernel: `python -I -S launcher.py PLAN`.

It starts the kernel under the plan's restrictions and adopts the kernel's orphans. When the
kernel or the server ends, it kills them all. It runs as a script, with the standard library alone,
and imports what only some kernels need when they need it, since every start waits for it.
"""

import _thread
import contextlib
import ctypes
import json
import os
import signal
import stat
import struct
import sys
from typing import Any

LINUX = sys.platform == "linux"
_MARK = "EXEC_KERNEL_MARK"
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_SECCOMP = 1, 4, 22
_PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 36, 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_REFER, _TRUNCATE, _IOCTL_DEV, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV | _RESOLVE_UNIX


def _call(function: str, *arguments: int | bytes | None) -> int:
    typed = (ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*typed)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def landlock_abi() -> int:
    try:
        return _call("syscall", _CREATE_RULESET, None, 0, 1) if LINUX else 0
    except OSError:
        return 0


def _landlock(abi: int, rules: list[list[str]], programs: list[str] | None) -> None:
    newer = ((2, _REFER), (3, _TRUNCATE), (5, _IOCTL_DEV), (9, _RESOLVE_UNIX))
    handled = (1 << 13) - 1 + sum(right for since, right in newer if abi >= since)
    run = _EXECUTE if programs is None else 0
    rights = {
        "list": _READ_DIR,
        "read": _READ_DIR | _READ_FILE | run,
        "write": handled & ~_EXECUTE | run,
        "mounted": handled & ~_EXECUTE & ~_RESOLVE_UNIX | run,
        "run": _EXECUTE | _READ_FILE,
    }
    scopes = 0b11 if abi >= 6 else 0  # signals and abstract sockets stay among the kernel's own
    attributes = struct.pack("QQQ", handled, 0, scopes)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for kind, path in [*rules, *(["run", path] for path in programs or [])]:
        try:
            # The policy's paths hold no links. One that does now was changed under us.
            target = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue
        allowed = rights[kind]
        if not stat.S_ISDIR(os.fstat(target).st_mode):
            allowed &= _FILE_RIGHTS
        with contextlib.suppress(OSError):  # a rule that is left out grants nothing
            _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, target), 0)
        os.close(target)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _seccomp(program: bytes) -> None:
    code = ctypes.create_string_buffer(program)
    _call("prctl", _PR_SET_SECCOMP, 2, struct.pack("HP", len(program) // 8, ctypes.addressof(code)))


def _become_kernel(plan: dict[str, Any]) -> None:
    os.setpgid(0, 0)  # an interrupt goes to the kernel and its children, and not to us
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    if plan["lifeline"]:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if LINUX:
        _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL)
        _call("prctl", _PR_SET_DUMPABLE, 1)
        # When memory runs out, Linux should take this process and not the server.
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
    if plan["confined"]:
        _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))  # root becomes a plain user
    if plan["landlock"]:
        _landlock(plan["abi"], plan["landlock"], plan["programs"])
    if plan["seccomp"]:
        _seccomp(bytes.fromhex(plan["seccomp"]))
    with contextlib.suppress(OSError):
        os.makedirs(plan["env"]["HOME"], exist_ok=True)
    os.execvpe(plan["argv"][0], plan["argv"], plan["env"])


def _adopt_orphans() -> bool:
    """Become the parent of the kernel's orphans, if the system allows it."""
    if LINUX and os.getpid() != 1:  # bubblewrap's first process adopts them anyway
        try:
            _call("prctl", _PR_SET_CHILD_SUBREAPER, 1)
        except OSError:
            return False
    return LINUX


def _kill_adopted() -> None:
    """Each orphan becomes our child, so killing children until none is left reaches them all."""
    while True:
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    os.kill(int(pid), signal.SIGKILL)
        try:
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return


def _kill_marked(mark: str) -> None:
    """Without adoption: kill what descends from us, or has the mark among its variables."""
    import subprocess

    killed: set[int] = set()
    for _ in range(20):  # they may be starting others meanwhile
        try:
            # `e` adds each process's variables to its command.
            listing = ["ps", "axeww", "-o", "pid=", "-o", "ppid=", "-o", "command="]
            with subprocess.Popen(listing, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL) as ps:
                rows = [line.split() for line in ps.communicate()[0].splitlines()]
        except OSError:
            return
        rows = [row for row in rows if len(row) > 2 and row[0].isdigit() and row[1].isdigit()]
        ours = {os.getpid(), *(int(row[0]) for row in rows if mark.encode() in row)}
        while children := {int(row[0]) for row in rows if int(row[1]) in ours} - ours:
            ours |= children
        if not (new := ours - killed - {os.getpid(), ps.pid}):
            return
        killed |= new
        for pid in new:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def _relay(path: str, port: int) -> None:
    """Lead each connection to a Unix socket on to a TCP port in the kernel's own network."""
    import socket
    import time

    def copy(source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data)
        with contextlib.suppress(OSError):  # this ends the copy in the other direction too
            target.shutdown(socket.SHUT_RDWR)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        while True:
            client, kernel = listener.accept()[0], socket.socket()
            while kernel.connect_ex(("127.0.0.1", port)):  # it is still starting
                time.sleep(0.02)
            kernel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            _thread.start_new_thread(copy, (client, kernel))
            _thread.start_new_thread(copy, (kernel, client))


def main(plan_file: str) -> int:
    with open(plan_file, encoding="utf-8") as file:
        plan = json.load(file)
    os.unlink(plan_file)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    if LINUX:
        _call("prctl", _PR_SET_DUMPABLE, 0)  # the kernel cannot trace us, its less confined parent
    adopts, mark = _adopt_orphans(), os.urandom(8).hex()
    if not adopts:
        plan["env"][_MARK] = mark
    if LINUX and os.getpid() != 1:  # bubblewrap does this for its first process
        _call("prctl", _PR_SET_PDEATHSIG, signal.SIGTERM)
        if os.getppid() != plan["server"]:
            return 1
    kernel = os.fork()
    if kernel == 0:
        try:
            signal.pthread_sigmask(signal.SIG_SETMASK, [])
            _become_kernel(plan)
        except OSError as error:
            print(f"Cannot start {plan['argv'][0]}: {error.strerror}", file=sys.stderr, flush=True)
        finally:
            os._exit(127)

    searching = _thread.RLock()

    def end_kernel(*_: object) -> None:
        if not adopts:  # now, while the kernel's children can still be told by their parent
            with searching:
                _kill_marked(f"{_MARK}={mark}")
        with contextlib.suppress(OSError):
            os.kill(kernel, signal.SIGKILL)

    def watch_lifeline() -> None:
        """Our standard input ends when the server closes it or dies, at whatever moment."""
        while os.read(0, 1):
            pass
        end_kernel()

    if plan["lifeline"]:
        _thread.start_new_thread(watch_lifeline, ())
    for relay in plan.get("relays", {}).items():
        _thread.start_new_thread(_relay, relay)
    signal.signal(signal.SIGTERM, end_kernel)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    while (exited := os.waitpid(-1 if adopts else kernel, 0))[0] != kernel:
        pass
    with contextlib.suppress(OSError):
        os.killpg(kernel, signal.SIGKILL)
    if adopts:
        _kill_adopted()
    else:
        with searching:
            _kill_marked(f"{_MARK}={mark}")
    code = os.waitstatus_to_exitcode(exited[1])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    os._exit(main(sys.argv[1]))  # the lifeline's thread may still be reading
