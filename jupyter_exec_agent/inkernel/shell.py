"""Shell code, run by a bash child that remembers its folder, exports and functions."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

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
# It runs with builtins alone, and quietly under any `set` option that the code left on.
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
_BASHS_OWN = {"_", "PWD", "SHLVL", "SHELLOPTS", "BASHOPTS"}


class ShellExit(Exception):
    def __init__(self, status: int, what: str = "The shell code") -> None:
        super().__init__(f"{what} exited with status {status}")
        self.returncode = status


class Shell:
    def __init__(self, streams: Streams) -> None:
        self._streams = streams
        self.forget()

    def forget(self) -> None:
        self._functions = ""
        # Each holds the shell's value (None: unset) and the value that Python had at the time.
        # Once Python has another, that is the later change, and it counts.
        self.cwd: tuple[str, str] | None = None
        self._exports: dict[str, tuple[str | None, str | None]] = {}

    def run(self, code: str) -> int:
        self._exports = {n: e for n, e in self._exports.items() if e[1] == os.environ.get(n)}
        if self.cwd and (self.cwd[1] != os.getcwd() or not os.path.isdir(self.cwd[0])):
            self.cwd = None
        cwd = self.cwd[0] if self.cwd else os.getcwd()
        # Exports are made by bash itself: a broken PATH or a huge value must not stop it starting.
        exports = "".join(
            f"unset -v {name}\n" if value is None else f"export {name}={shlex.quote(value)}\n"
            for name, (value, _) in self._exports.items()
        )
        texts = {"script": code, "prelude": exports + self._functions + _SAVE, "state": ""}
        with tempfile.TemporaryDirectory(prefix="sh-") as folder:
            os.chmod(folder, 0o700)  # whatever umask the code has set
            for name, text in texts.items():
                Path(folder, name).write_bytes(os.fsencode(text))
                Path(folder, name).chmod(0o600)
            argv = ["bash", "-O", "extglob", "-c", _MAIN.format(folder=shlex.quote(folder))]
            try:
                return self.call(argv, {**os.environ, "PWD": cwd}, cwd)
            finally:
                with contextlib.suppress(OSError, ValueError):
                    self._remember(os.fsdecode(Path(folder, "state").read_bytes()))

    def call(
        self, argv: list[str], env: dict[str, str] | None = None, cwd: str | None = None
    ) -> int:
        with children_waitable():
            return self._call(argv, env, cwd)

    def _call(self, argv: list[str], env: dict[str, str] | None, cwd: str | None) -> int:
        out, err = self._streams.pipe("stdout"), self._streams.pipe("stderr")
        try:
            # A group of its own: an interrupt spares what earlier runs left in the background.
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
        return status if status >= 0 else 128 - status

    def _remember(self, state: str) -> None:
        cwd, self._functions, *pairs = state.split("\0")[:-1]
        after = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
        after.pop("__exec_agent_status", None)  # exported by `set -a`
        self._exports = {
            name: (after.get(name), os.environ.get(name))
            for name in (os.environ.keys() | after.keys()) - _BASHS_OWN
            if name.isascii() and name.isidentifier() and after.get(name) != os.environ.get(name)
        }
        self.cwd = (cwd, os.getcwd())


def _stop(child: subprocess.Popen[bytes]) -> None:
    try:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(child.pid, signal.SIGINT)
            child.wait(1)
    finally:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
