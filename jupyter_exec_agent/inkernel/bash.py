"""Runs shell code in a bash child process, and carries its state over to the next."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypedDict

from .signals import children_waitable
from .streams import Streams

# One line, so that bash counts the code's lines from 1. The code is read before anything that an
# earlier run left can get in the way, and `eval` keeps a temporary path out of its messages.
_MAIN = (
    '__exec_agent={folder}; __exec_agent_code=$(<"$__exec_agent/script"); '
    'source "$__exec_agent/prelude"; '
    "builtin trap '{{ __exec_agent_save; }} 2>/dev/null' EXIT; "
    'builtin eval "$__exec_agent_code"; '
    "{{ __exec_agent_status=$?; __exec_agent_save; }} 2>/dev/null; "
    "builtin exit $__exec_agent_status"
)
# Writes the folder, the functions and each export to the file "state", each followed by a NUL.
# It uses only builtins, and prints nothing under any `set` option that the code left on.
_SAVE = r"""
__exec_agent_save() {
  builtin set +euvx
  builtin local IFS=$'\n' __exec_agent_name
  builtin printf '%s\0' "$PWD"
  builtin declare -f
  builtin printf '\0'
  for __exec_agent_name in $(builtin compgen -e); do
    builtin printf '%s=%s\0' "$__exec_agent_name" "${!__exec_agent_name}"
  done
} >|"$__exec_agent/state"
"""
_SET_BY_BASH = {"_", "PWD", "SHLVL", "SHELLOPTS", "BASHOPTS"}
_INTERRUPT_GRACE_SECS = 1


class ShellExit(Exception):
    """Shell code ended with a status other than 0. Agents see this name as the error's type."""

    def __init__(self, status: int, what: str = "The shell code") -> None:
        super().__init__(f"{what} exited with status {status}")
        self.returncode = status


class _Override(NamedTuple):
    """A variable or a working directory that shell code left different from Python's.

    It holds only while Python still has `in_python`. After that, Python's change is the later one.
    """

    in_bash: str | None
    """None for a variable that was unset."""
    in_python: str | None


class BashState(TypedDict):
    """What earlier scripts have left, as JSON. Each pair is an `_Override`."""

    functions: str
    cwd: list[str | None] | None
    exports: dict[str, list[str | None]]


class Bash:
    """Runs each script in a new bash, with the folder, exports and functions that the last left."""

    def __init__(self, streams: Streams) -> None:
        self._streams = streams
        self.reset()

    def reset(self) -> None:
        """Forget what earlier scripts left."""
        self._functions = ""
        self._cwd: _Override | None = None
        self._exports: dict[str, _Override] = {}

    def state(self) -> BashState:
        return BashState(
            functions=self._functions,
            cwd=list(self._cwd) if self._cwd else None,
            exports={name: list(export) for name, export in self._exports.items()},
        )

    def set_state(self, state: BashState, moved: Callable[[str], str]) -> None:
        """`moved` turns the paths in a text into those that this kernel has."""

        def override(pair: list[str | None]) -> _Override:
            return _Override(*(text and moved(text) for text in pair))

        self._functions = state["functions"]
        self._cwd = override(state["cwd"]) if state["cwd"] else None
        self._exports = {name: override(pair) for name, pair in state["exports"].items()}

    @contextlib.contextmanager
    def in_pythons_cwd(self) -> Iterator[None]:
        """Scripts start in Python's working directory, and any `cd` is forgotten afterwards."""
        previous = self._cwd
        self._cwd = None
        try:
            yield
        finally:
            self._cwd = previous

    def run_script(self, code: str) -> int:
        """Returns its exit status."""
        prelude = self._export_commands() + self._functions + _SAVE
        cwd = self._start_folder()
        with tempfile.TemporaryDirectory(prefix="sh-") as folder:
            os.chmod(folder, 0o700)  # whatever umask the code has set
            for name, text in (("script", code), ("prelude", prelude), ("state", "")):
                Path(folder, name).write_bytes(os.fsencode(text))
                Path(folder, name).chmod(0o600)
            argv = ["bash", "-O", "extglob", "-c", _MAIN.format(folder=shlex.quote(folder))]
            try:
                return self.call(argv, {**os.environ, "PWD": cwd}, cwd)
            finally:
                with contextlib.suppress(OSError, ValueError):  # bash did not get to save it
                    self._load_state(os.fsdecode(Path(folder, "state").read_bytes()))

    def call(
        self, argv: list[str], env: dict[str, str] | None = None, cwd: str | None = None
    ) -> int:
        """Runs a program with its output captured and no stdin. Returns its exit status."""
        with children_waitable():
            return self._call(argv, env, cwd)

    def _call(self, argv: list[str], env: dict[str, str] | None, cwd: str | None) -> int:
        out = self._streams.pipe("stdout")
        err = self._streams.pipe("stderr")
        try:
            # In a process group of its own, so that an interrupt spares earlier background jobs.
            child = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=env,
                cwd=cwd,
                start_new_session=True,
            )
        finally:
            os.close(out)
            os.close(err)
        try:
            status = child.wait()
        except KeyboardInterrupt:
            _stop(child)
            raise
        return status if status >= 0 else 128 - status  # a signal, as a shell reports it

    def _export_commands(self) -> str:
        """bash makes the exports itself: a broken PATH or a huge value must not stop its start."""
        self._exports = {
            name: export
            for name, export in self._exports.items()
            if export.in_python == os.environ.get(name)
        }
        commands = []
        for name, export in self._exports.items():
            if export.in_bash is None:
                commands.append(f"unset -v {name}\n")
            else:
                commands.append(f"export {name}={shlex.quote(export.in_bash)}\n")
        return "".join(commands)

    def _start_folder(self) -> str:
        pythons = os.getcwd()
        last = self._cwd
        if last and last.in_bash and last.in_python == pythons and os.path.isdir(last.in_bash):
            return last.in_bash
        self._cwd = None
        return pythons

    def _load_state(self, state: str) -> None:
        """`state` is what `_SAVE` wrote."""
        cwd, functions, *assignments = state.split("\0")[:-1]
        exported = {}
        for assignment in assignments:
            name, _, value = assignment.partition("=")
            exported[name] = value
        exported.pop("__exec_agent_status", None)  # our own variable, which `set -a` exports

        self._functions = functions
        self._exports = {}
        for name in (os.environ.keys() | exported.keys()) - _SET_BY_BASH:
            export = _Override(in_bash=exported.get(name), in_python=os.environ.get(name))
            if name.isascii() and name.isidentifier() and export.in_bash != export.in_python:
                self._exports[name] = export
        self._cwd = _Override(in_bash=cwd, in_python=os.getcwd())


def _stop(child: subprocess.Popen[bytes]) -> None:
    """Interrupts its process group, and then kills what is left of it."""
    try:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(child.pid, signal.SIGINT)
            child.wait(_INTERRUPT_GRACE_SECS)
    finally:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
