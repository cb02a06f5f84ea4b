"""Keeps a template: a process that has imported ipykernel, and of which new kernels are forks.

Most of a kernel's start is imports, which a fork skips. `template_process.py` is the other side.
"""

import contextlib
import logging
import os
import site
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..sandbox.command import KernelCommand
from ..sandbox.confinement import Confinement
from . import bootstrap

_KERNEL_MODULE = ["-m", "ipykernel_launcher"]
_TEMPLATE_MODULE = f"{__package__}.template_process"
# `python -m` imports from its working folder. Nobody can put a module in this one.
_START_FOLDER = "/proc/sys"
# A fork overwrites its command line with a kernel's, which is longer.
_PADDING = " " * 200
_MAX_ERROR_BYTES = 1000
_SENDER = struct.Struct("iII")  # struct ucred


@dataclass(frozen=True)
class _TemplateConfig:
    """All that makes one template differ from another."""

    python: list[str]
    """The interpreter and its options."""
    env: dict[str, str]
    package_folder_times: list[int]
    """A package that is installed or upgraded changes them, and the next kernel must have it."""


class _Template:
    """One template process. It exits once it is closed and its children have ended."""

    def __init__(self, config: _TemplateConfig, confinement: Confinement) -> None:
        self.config = config
        self.has_forked = False
        with contextlib.ExitStack() as kept, contextlib.ExitStack() as for_start:
            self._control, templates_end = socket.socketpair()
            kept.enter_context(self._control).setblocking(False)
            for_start.enter_context(templates_end)
            self._errors = kept.enter_context(tempfile.TemporaryFile())
            code = for_start.enter_context(tempfile.TemporaryFile())
            code.write(bootstrap.load_code().encode())
            code.seek(0)
            python = os.path.realpath(sys.executable)
            if prefix := confinement.read_only_prefix():
                view = for_start.enter_context(_read_only_view(prefix))
                # This keeps the mounts, on which Python looks for its libraries as it starts.
                kept.callback(os.close, os.open(f"{view}/ns/mnt", os.O_RDONLY))
                python = f"{view}/root{python}"
            descriptors = [templates_end.fileno(), code.fileno()]
            self._process = subprocess.Popen(
                [*config.python, "-m", _TEMPLATE_MODULE, *map(str, descriptors), _PADDING],
                executable=python,
                cwd=_START_FOLDER,
                env=config.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
                pass_fds=descriptors,
                start_new_session=True,
            )
            self._resources = kept.pop_all()

    @property
    def has_exited(self) -> bool:
        return self._process.poll() is not None

    @property
    def last_error(self) -> str:
        if self._errors.closed:
            return ""
        size = os.fstat(self._errors.fileno()).st_size
        tail = os.pread(self._errors.fileno(), _MAX_ERROR_BYTES, max(0, size - _MAX_ERROR_BYTES))
        return tail.decode(errors="replace").strip().rpartition("\n")[2]

    def send(self, descriptors: Sequence[int]) -> None:
        with contextlib.suppress(OSError):  # the launcher then starts the kernel itself
            socket.send_fds(self._control, [b"\0"], descriptors)

    def close(self) -> None:
        self._resources.close()
        threading.Thread(target=self._process.wait, daemon=True).start()


@contextlib.contextmanager
def _read_only_view(prefix: list[str]) -> Iterator[str]:
    """The folder in /proc of a process that sees every file on a read-only mount.

    A fork's /proc/self/exe stays on the mount from which the template was started. On a writable
    one, code could change the mode of the server's Python through it, past the sandbox's mounts.
    """
    command = [*prefix, "/bin/sh", "-c", "echo $$; read _"]
    with subprocess.Popen(command, env={}, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as view:
        assert view.stdout
        if not (pid := view.stdout.readline().strip().decode()):
            raise OSError("the sandbox gives no read-only view of Python")
        yield f"/proc/{pid}"


class Fork:
    """The way by which one launcher asks the template for its kernel.

    If no kernel comes of that, for whatever reason, the launcher starts one in the usual way.
    """

    def __init__(self, template: _Template) -> None:
        self.template = template
        self.launchers_end, self._templates_end = socket.socketpair()
        self._report, self._templates_report = socket.socketpair()
        self._report.setblocking(False)
        # Linux then adds the sender's process ID to the report, as this namespace numbers it.
        self._report.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        self._kernel_pid: int | None = None

    @property
    def kernel_pid(self) -> int | None:
        """None unless the kernel has been forked."""
        if self._kernel_pid is None:
            with contextlib.suppress(OSError):
                report, ancillary, _, _ = self._report.recvmsg(1, socket.CMSG_SPACE(_SENDER.size))
                if report:
                    self._kernel_pid, _, _ = _SENDER.unpack(ancillary[0][2])
        return self._kernel_pid

    def request(self) -> None:
        """Call this once the launcher has been started."""
        self.template.send([self._templates_end.fileno(), self._templates_report.fileno()])
        for end in (self.launchers_end, self._templates_end, self._templates_report):
            end.close()

    def close(self) -> None:
        for end in (self.launchers_end, self._templates_end, self._templates_report, self._report):
            end.close()


class KernelTemplate:
    """Starts the template on first need, and replaces it when it is out of date or has died."""

    def __init__(self, confinement: Confinement, log: logging.Logger) -> None:
        self._confinement = confinement
        self._log = log
        self._current: _Template | None = None
        self._failed_config: _TemplateConfig | None = None
        self._lock = threading.Lock()

    def fork_for(self, command: KernelCommand, argv: list[str]) -> Fork | None:
        """None if the kernel that `argv` would start cannot be a fork. It blocks."""
        config = _config_for(command, argv)
        with self._lock:
            if config is None or config == self._failed_config:
                return None
            if self._current and (self._current.config != config or self._current.has_exited):
                self._close_current()
            if self._current is None and not self._imports_what_code_can_change(config):
                try:
                    self._current = _Template(config, self._confinement)
                except OSError as error:
                    self._give_up(config, str(error))
            return Fork(self._current) if self._current else None

    def note_outcome(self, fork: Fork) -> None:
        """Call this once the kernel has answered. A template that never works is given up."""
        template = fork.template
        if fork.kernel_pid:
            template.has_forked = True
        elif not template.has_forked and template is self._current:
            self._give_up(template.config, template.last_error or "the template has ended")
            self.close()

    def close(self) -> None:
        """Its kernels go on, and the next `fork_for` starts another."""
        with self._lock:
            self._close_current()

    def _close_current(self) -> None:
        template, self._current = self._current, None
        if template:
            template.close()

    def _give_up(self, config: _TemplateConfig, reason: str) -> None:
        self._failed_config = config
        self._log.warning("Kernels cannot be forked here, and so start more slowly: %s", reason)

    def _imports_what_code_can_change(self, config: _TemplateConfig) -> bool:
        """The template is not confined, so it must load nothing that code could have written."""
        # Unless Python is told otherwise, the first is the server's own script or working folder.
        folders = sys.path if sys.flags.safe_path else sys.path[1:]
        folders = [*folders, site.getusersitepackages()]
        for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
            if config.env.get(name):
                folders += config.env[name].split(os.pathsep)
        return any(
            not os.path.isabs(folder) or self._confinement.code_can_change(Path(folder))
            for folder in folders
        )


def _config_for(command: KernelCommand, argv: list[str]) -> _TemplateConfig | None:
    """Only for the server's own Python, with nothing that a kernelspec or a project adds."""
    if sys.platform != "linux" or not command.is_default_python or "-m" not in argv:
        return None
    start = argv.index("-m")
    # With a random seed, all forks would still share one.
    if argv[start : start + 2] != _KERNEL_MODULE or not command.env["PYTHONHASHSEED"].isdecimal():
        return None
    # Code may be able to write where the kernel's own values of these two lead.
    env = {**command.env, "PATH": os.defpath}
    env.pop("PYTHONPYCACHEPREFIX", None)
    times = []
    for folder in (*site.getsitepackages(), site.getusersitepackages()):
        with contextlib.suppress(OSError):
            times.append(os.stat(folder).st_mtime_ns)
    return _TemplateConfig(argv[:start], env, times)
