"""Shell code, run by a bash child that remembers its folder, exports and functions."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

from .streams import Streams

# It runs with builtins alone, and quietly under any `set` option that the code left on.
_WRAPPER = """
__exec_agent_save() {{
  set +euvx
  local IFS=$'\\n' __exec_agent_name
  builtin printf '%s\\0' "$PWD"
  builtin declare -f
  builtin printf '\\0'
  for __exec_agent_name in $(builtin compgen -e); do
    builtin printf '%s=%s\\0' "$__exec_agent_name" "${{!__exec_agent_name}}"
  done
}}
trap '{{ __exec_agent_save >|{state}; }} 2>/dev/null' EXIT
source {script}
{{ __exec_agent_status=$?; __exec_agent_save >|{state}; }} 2>/dev/null
exit $__exec_agent_status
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
        self.cwd: str | None = None
        self._functions = ""
        # Only what shell code changed, so that Python's later changes still show. None: unset.
        self._exports: dict[str, str | None] = {}

    def run(self, code: str) -> int:
        merged = {**os.environ, **self._exports}
        env = {name: value for name, value in merged.items() if value is not None}
        cwd = self.cwd if self.cwd and os.path.isdir(self.cwd) else os.getcwd()
        with tempfile.TemporaryDirectory(prefix="sh-") as folder:
            script, state, main = (Path(folder, name) for name in ("script", "state", "main"))
            script.write_text(code + "\n", "utf-8", "surrogateescape")
            quoted = {"script": shlex.quote(str(script)), "state": shlex.quote(str(state))}
            main.write_text(self._functions + _WRAPPER.format(**quoted), "utf-8", "surrogateescape")
            try:
                return self.call(["bash", "-O", "extglob", str(main)], {**env, "PWD": cwd}, cwd)
            finally:
                with contextlib.suppress(OSError, ValueError):
                    self._remember(os.fsdecode(state.read_bytes()), env, cwd)

    def call(
        self, argv: list[str], env: dict[str, str] | None = None, cwd: str | None = None
    ) -> int:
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

    def _remember(self, state: str, env: dict[str, str], started_in: str) -> None:
        cwd, self._functions, *pairs = state.split("\0")[:-1]
        if cwd != started_in:
            self.cwd = cwd
        after = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
        for name in (env.keys() | after.keys()) - _BASHS_OWN:
            if name.isidentifier() and env.get(name) != after.get(name):
                self._exports[name] = after.get(name)


def _stop(child: subprocess.Popen[bytes]) -> None:
    try:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(child.pid, signal.SIGINT)
            child.wait(1)
    finally:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
