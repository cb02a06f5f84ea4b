"""Gathers the evidence on each of a session's runs, and picks its hint."""

import contextlib
import functools
import os
import re
import sys
from collections import deque
from pathlib import Path

import psutil

from ...outputs.bounds import valid_text
from ...record.records import SessionRecord
from ...runs.host import Host
from ...runs.state import LiveRun
from ...sandbox import seccomp
from ...sandbox.environment import is_never_passed, is_passed
from ...workspace.workspace import SUPPORT
from .evidence import Code, Context, Disk, Evidence
from .rules import hints

# These bound the time that the rules take, and the memory that a session holds for them.
_MAX_CODE = 20_000
_MAX_LINE = 1000
_MAX_HINT = 1000
_REMEMBERED = 30
# The shell or the kernel sets these itself, or they describe the server's own terminal.
_NOT_MISSED = re.compile(
    r"_|HOME|PWD|OLDPWD|SHELL|SHLVL|HOSTNAME|UID|IFS|PS\d|BASH\w*|TERM|COLUMNS|LINES|TMPDIR"
    r"|\w*PAGER|\w*EDITOR|VISUAL|\w*COLOR\w*|MPLBACKEND|GIT_TERMINAL_PROMPT|PIP_NO_INPUT"
    r"|EXEC_\w+|JPY_\w+|PYDEVD_\w+"
)


class SessionHints:
    """Remembers a session's recent code, and the hints that it was given."""

    def __init__(self, host: Host, session: SessionRecord) -> None:
        self._host, self._session = host, session
        self._earlier: deque[Code] = deque(maxlen=_REMEMBERED)
        self._given: deque[str] = deque(maxlen=_REMEMBERED)

    def hint_for(self, run: LiveRun, stderr: str, traceback: str, is_denied: bool) -> str | None:
        """For a run with its final status. A run that completed gets no hint a second time."""
        record = run.record
        if run.kernel is None or record.status == "cancelled":
            return None
        evidence = Evidence(
            code=Code(run.request.code[:_MAX_CODE], record.language),
            earlier=tuple(self._earlier),
            status=record.status,
            errors=_errors(run, stderr),
            traceback=traceback,
            is_denied=is_denied,
            context=self._context(run),
        )
        self._earlier.appendleft(evidence.code)
        try:
            hint = next(
                (h for h in hints(evidence) if evidence.failed or h not in self._given), None
            )
        except Exception:  # a fault in a rule must not change the run's outcome
            self._host.log.exception("Could not look for a hint for %s", record.run_id)
            return None
        if hint is None:
            return None
        self._given.append(hint)
        return valid_text(hint[:_MAX_HINT])

    def _context(self, run: LiveRun) -> Context:
        host, session = self._host, self._session
        workspace, is_confined = host.paths.workspace, session.isolation.backend != "none"
        is_root = os.geteuid() == 0
        has_other_home = "HOME" in host.settings.pass_env or "HOME" in session.env_names
        policy = functools.cache(lambda: host.kernel_factory.confinement.policy(sys.executable))
        return Context(
            is_local=not session.remote,
            is_confined=is_confined,
            uses_landlock=session.isolation.backend == "landlock",
            has_network=session.isolation.network,
            is_root=is_root,
            ignores_chown=is_root and is_confined and seccomp.is_supported(),
            project=host.paths.root,
            workspace=workspace,
            cwd=workspace / (run.record.cwd or session.cwd),
            session_home=None if has_other_home else workspace / SUPPORT / "home",
            real_home=Path(os.path.expanduser("~")),
            withheld=functools.cache(lambda: self._withheld(run)),
            access=lambda path: policy().access(path),
            disk=Disk(),
        )

    def _withheld(self, run: LiveRun) -> set[str]:
        names = {name for name, value in os.environ.items() if value}
        names -= set(self._session.env_names)
        if run.kernel and run.kernel.process:  # its kernelspec or a wrapper may have set more
            with contextlib.suppress(psutil.Error, OSError):
                names -= run.kernel.process.environ().keys()
        pass_env = self._host.settings.pass_env
        return {
            name
            for name in names
            if not (
                _NOT_MISSED.fullmatch(name) or is_passed(name, pass_env) or is_never_passed(name)
            )
        }


def _errors(run: LiveRun, stderr: str) -> str:
    error = run.record.error
    lines = stderr.splitlines()
    if error and run.record.language == "shell" and not stderr:  # as with `2>&1`
        lines += run.capture.tail("stdout").splitlines()[-15:]
    if error:
        lines += [*error.traceback.splitlines(), *f"{error.type}: {error.message}".splitlines()]
    # A traceback indents its source lines by four spaces. They may quote any message.
    return "\n".join(line[:_MAX_LINE] for line in lines if not line.startswith("    "))
