"""The template's own process: it imports what a kernel needs, and then forks one for each launcher.

It is not confined, so it runs nobody's code and reads only what launchers send before their
kernels exist. A fork takes on all of its launcher's restrictions before it imports or runs
anything. `template.py` is the server's side.

Under bubblewrap, a fork enters the launcher's namespaces, and the launcher adopts it. Without
namespaces, a process cannot be handed to another parent. There a fork becomes the launcher, and the
one that asked only waits for its exit status.
"""

import contextlib
import ctypes
import fcntl
import gc
import importlib
import io
import marshal
import os
import signal
import socket
import sys
import tempfile
import tokenize
import traceback
from collections.abc import Iterator, Sequence

from ..sandbox import launcher
from ..sandbox.plan import ForkRequest, Plan

# What ipykernel would import as it starts, where that is installed.
_LATE_IMPORTS = (
    *("ipykernel.debugger", "IPython.core.completerlib", "IPython.core.oinspect"),
    *("IPython.core.logger", "IPython.extensions.storemagic", "psutil"),
    *("IPython.core.debugger", "tornado.platform.asyncio"),
    "importlib.readers",
)
_STANDARD_STREAMS = 3
_MAX_DESCRIPTORS = 16
_HIGH_DESCRIPTOR = 255
_AUTHKEY_BYTES = 32

_NS_GET_USERNS = 0xB701  # from <linux/nsfs.h>
_PR_CAPBSET_DROP = 24  # from <linux/prctl.h>


def main(control_descriptor: int, code_descriptor: int) -> None:
    gc.disable()  # importing makes little garbage, and looking for it takes a third of the time
    with open("/proc/self/environ", "rb") as file:
        given_variables = set(os.fsdecode(file.read()).split("\0"))
    launcher.forbid_tracing()
    if sys.path[0] == os.getcwd():  # IPython puts the working folder in its own place
        del sys.path[0]
    kernel_app = importlib.import_module("ipykernel.kernelapp")
    for name in _LATE_IMPORTS:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    with open(code_descriptor, encoding="utf-8") as code:
        exec(code.read(), {})
    # The tokenizer compiles its patterns on first use, and IPython uses it for every request.
    list(tokenize.generate_tokens(io.StringIO("1").readline))
    own_variables = {
        name: value
        for name, value in os.environ.items()
        if f"{name}={value}" not in given_variables
    }
    _check_safe_to_fork(own_variables)
    gc.freeze()  # else a kernel's first collection would copy every page that it shares
    gc.enable()

    request = _serve(socket.socket(fileno=control_descriptor))
    if request:
        _take_on_environment(request, own_variables)
        kernel_app.launch_new_instance()


def _check_safe_to_fork(own_variables: dict[str, str]) -> None:
    """A package's .pth file or `sitecustomize` can do anything as Python starts."""
    if changed := sorted(own_variables.keys() & {"PATH", "PYTHONPATH"}):
        sys.exit(f"Something changed {changed[0]} as Python started, and each kernel has its own.")
    if len(os.listdir("/proc/self/task")) > 1:
        sys.exit("Something started a thread as Python started, and a fork would lack it.")
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
        if any(line.split()[1] in ("rw-s", "rwxs") for line in maps):
            sys.exit("Something mapped shared memory as Python started, which forks would share.")


def _serve(control: socket.socket) -> ForkRequest | None:
    """Returns the request in each new kernel, and None in the template once the server is done."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # children are reaped at once
    while descriptors := socket.recv_fds(control, 1, 2)[1]:
        if os.fork() == 0:
            control.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            with _exiting_on_error():
                return _become_kernel(socket.socket(fileno=descriptors[0]), descriptors[1])
        for descriptor in descriptors:
            os.close(descriptor)
    with contextlib.suppress(ChildProcessError):
        os.wait()  # until the last launcher has ended, as they end with their parent
    return None


def _become_kernel(channel: socket.socket, report: int) -> ForkRequest:
    """It forks again, and returns only in the confined kernel.

    `channel` leads to the launcher. The server reads from `report` that the kernel is a fork.
    """
    first_byte, descriptors, _, _ = socket.recv_fds(channel, 1, _MAX_DESCRIPTORS)
    if not first_byte:  # the kernel was stopped as it started
        os._exit(0)
    with channel.makefile("rb") as rest:
        request: ForkRequest = marshal.loads(first_byte + rest.read())
    streams, namespaces = descriptors[:_STANDARD_STREAMS], descriptors[_STANDARD_STREAMS:]
    if namespaces:
        _enter_namespaces(namespaces)
    os.chdir(request["cwd"])
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    if namespaces:
        _fork_for_adoption(channel)
    else:
        _fork_as_launcher(channel, request["plan"])
    os.write(report, b"\0")
    channel.close()
    os.closerange(_STANDARD_STREAMS, os.sysconf("SC_OPEN_MAX"))
    # Enlarge the table of descriptors now. Once there are threads, Linux pauses 15 ms for that.
    with contextlib.suppress(OSError):
        os.close(os.dup2(0, _HIGH_DESCRIPTOR))
    try:
        launcher.restrict(request["plan"])
    except OSError as error:
        launcher.exit_unable_to_start(request["plan"], error)
    return request


def _enter_namespaces(namespaces: Sequence[int]) -> None:
    """They are in the order of `launcher.NAMESPACES`."""
    by_name = dict(zip(launcher.NAMESPACES, namespaces, strict=True))
    # bubblewrap may nest two user namespaces. Only the outer one gives the right to enter the rest.
    steps = [("user", fcntl.ioctl(by_name["mnt"], _NS_GET_USERNS)), *by_name.items()]
    own = os.open("/proc/self/ns", os.O_PATH)  # the sandbox's /proc will not show this process
    for name, namespace in steps:
        if not os.path.samestat(os.fstat(namespace), os.stat(name, dir_fd=own)):
            launcher.libc("setns", namespace, 0)
    with contextlib.suppress(OSError):  # until there is no capability of this number
        for capability in range(64):
            launcher.libc("prctl", _PR_CAPBSET_DROP, capability)


def _fork_for_adoption(channel: socket.socket) -> None:
    """Returns in a process whose parent is the first process of the PID namespace.

    Only children begin in the PID namespace that a process has entered. And only an orphan of
    such a child goes to that namespace's first process. So this takes two forks.
    """
    if child := os.fork():
        os.waitpid(child, 0)
        os._exit(0)  # the channel now closes, which tells the launcher that the kernel is its own
    os.setsid()
    if kernel_pid := os.fork():
        channel.sendall(b"%d\n" % kernel_pid)
        os._exit(0)


def _fork_as_launcher(channel: socket.socket, plan: Plan) -> None:
    """Returns in a child, over which this process then watches as its launcher."""
    os.setsid()
    mark = launcher.become_launcher(plan, os.getppid())
    if kernel_pid := os.fork():
        with contextlib.suppress(OSError):
            channel.sendall(b"%d\n" % kernel_pid)
        exit_status = launcher.supervise(plan, kernel_pid, mark)
        with contextlib.suppress(OSError):
            channel.sendall(b"%d" % exit_status)
        os._exit(0)
    launcher.die_with_parent()


def _take_on_environment(request: ForkRequest, own_variables: dict[str, str]) -> None:
    """Make this Python what it would be if the plan's command had started it.

    `own_variables` are those that Python's start and the imports have set.
    """
    argv, env = request["plan"]["argv"], request["plan"]["env"]
    os.environ.clear()
    os.environ.update(env | own_variables)
    _set_command_line(argv)
    sys.orig_argv = argv
    sys.argv = argv[argv.index("-m") + 1 :]
    sys.pycache_prefix = env.get("PYTHONPYCACHEPREFIX")
    sys.path[:0] = [path for path in env["PYTHONPATH"].split(os.pathsep) if path not in sys.path]
    sys.path_importer_cache.clear()  # it holds listings of folders, from outside the sandbox
    for name in [name for name in sys.modules if name.partition(".")[0] == "jupyter_exec_agent"]:
        del sys.modules[name]
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    # `random` seeds itself again in a fork, but `multiprocessing` keeps its secret.
    if multiprocessing := sys.modules.get("multiprocessing"):
        multiprocessing.current_process().authkey = os.urandom(_AUTHKEY_BYTES)
    importlib.import_module("exec_agent_sockets").install()  # as our `sitecustomize` does


def _set_command_line(argv: Sequence[str]) -> None:
    """People and programs find a kernel in `ps` by its connection file."""
    with open("/proc/self/stat", "rb") as stat:
        start, end = map(int, stat.read().rpartition(b")")[2].split()[launcher.ARGUMENT_ADDRESSES])
    if size := end - start:
        line = b"\0".join(map(os.fsencode, argv))[: size - 1]
        ctypes.memmove(start, line.ljust(size, b"\0"), size)


@contextlib.contextmanager
def _exiting_on_error() -> Iterator[None]:
    """A fork that failed must not go on as a second template, nor as an unconfined kernel."""
    try:
        yield
    except BaseException:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
