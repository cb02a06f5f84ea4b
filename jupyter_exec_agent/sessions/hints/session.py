"""A hook that gathers the evidence on each run, and picks its hint."""

import functools
import logging
import os
import re
from collections import deque
from collections.abc import Callable
from pathlib import Path

from ... import workers
from ...models import Notice, RunError
from ...outputs.bounds import valid_text
from ...record.records import RunRecord, SessionRecord
from ...runs.hooks import RunHook
from ...runs.live import LiveRun
from ...runs.outcome import RunOutcome
from ...sandbox import seccomp
from ...sandbox.backends import backend_of
from ...sandbox.confinement import Confinement
from ...sandbox.environment import is_never_passed, is_passed
from ...sandbox.policy import NO_PATHS, GrantedPaths
from ...sandbox.remedies import Remedies
from ...settings import ExecAgentSettings, Paths
from ...workspace.layout import SUPPORT
from ..network_activity import NetworkActivity
from .escapes import escaped_newlines
from .evidence import Code, Context, Disk, Evidence
from .refusals import explain_refusals
from .rules import hints

# These bound the time that the rules take, and the memory that a session holds for them.
_MAX_CODE_CHARS = 20_000
_MAX_LINE_CHARS = 1000
_MAX_HINT_CHARS = 1000
_REMEMBERED = 30
_REMEMBERED_ATTACHMENTS = 200
_REFUSED = re.compile("Permission denied|Read-only file system|this kernel cannot read it")
# The shell or the kernel sets these itself, or they describe the server's own terminal.
_IGNORED_VARIABLES = re.compile(
    r"_|HOME|PWD|OLDPWD|SHELL|SHLVL|HOSTNAME|UID|IFS|PS\d|BASH\w*|TERM|COLUMNS|LINES|TMPDIR"
    r"|\w*PAGER|\w*EDITOR|VISUAL|\w*COLOR\w*|MPLBACKEND|GIT_TERMINAL_PROMPT|PIP_NO_INPUT"
    r"|EXEC_\w+|JPY_\w+|PYDEVD_\w+"
)


class SessionHints(RunHook):
    """Adds `sandbox_denied`, `host_unreachable`, `escaped_newlines` and `hint` to agents' runs."""

    def __init__(
        self,
        session: SessionRecord,
        settings: ExecAgentSettings,
        paths: Paths,
        confinement: Confinement,
        network: NetworkActivity,
        get_remedies: Callable[[], Remedies],
        log: logging.Logger,
    ) -> None:
        self._session = session
        self._settings = settings
        self._paths = paths
        self._confinement = confinement
        self._network = network
        self._get_remedies = get_remedies
        self._log = log
        self._real_home = Path(os.path.expanduser("~"))
        self._session_home = paths.workspace / SUPPORT / "home"
        self._earlier_code: deque[Code] = deque(maxlen=_REMEMBERED)
        self._earlier_attachments: deque[str] = deque(maxlen=_REMEMBERED_ATTACHMENTS)
        self._hints_given: deque[str] = deque(maxlen=_REMEMBERED)

    async def after_run(self, run: LiveRun, outcome: RunOutcome) -> list[Notice]:
        if run.record.actor == "human":
            return []
        stderr = run.log_tail("stderr")
        traceback = _displayed_tracebacks(run.record)
        denial = await self._explain_replaced_path(run, outcome, f"{stderr}\n{traceback}")
        denial = denial or self._explain_denial(run, outcome, stderr, traceback)
        notices = [Notice(code="sandbox_denied", message=denial)] if denial else []
        if run.kernel and (failures := self._network.explain_failures()):
            notices.append(Notice(code="host_unreachable", message=failures))
        if run.kernel is None or outcome.status == "cancelled":
            return notices
        if run.record.fresh_kernel:  # what earlier code set up is gone
            self._earlier_code.clear()
        evidence = Evidence(
            code=Code(run.request.code[:_MAX_CODE_CHARS], run.record.language),
            earlier_code=tuple(self._earlier_code),
            status=outcome.status,
            errors=_error_text(run, outcome.error, stderr),
            traceback=traceback,
            is_denied=bool(denial),
            context=self._context(run),
            earlier_attachments=tuple(self._earlier_attachments),
        )
        self._earlier_code.appendleft(evidence.code)
        self._earlier_attachments.extendleft(file.path for file in run.record.attachments)
        try:
            if escaped := escaped_newlines(evidence):  # any other trouble follows from that
                return [*notices, Notice(code="escaped_newlines", message=escaped)]
            hint = await self._find_hint(evidence)
        except Exception:  # a fault in a rule must not change the run's outcome
            self._log.exception("Could not look for a hint for %s", run.id)
            return notices
        if hint:
            self._hints_given.append(hint)
            notices.append(Notice(code="hint", message=valid_text(hint[:_MAX_HINT_CHARS])))
        return notices

    def _cwd(self, run: LiveRun) -> Path:
        if run.record.cell:
            return (self._paths.root / run.record.cell.path).parent
        start = self._paths.root if self._session.project else self._paths.workspace
        return start / (run.record.cwd or self._session.cwd)

    async def _explain_replaced_path(
        self, run: LiveRun, outcome: RunOutcome, errors: str
    ) -> str | None:
        """Tools word their failure to open such a file in many ways, but they all name it."""
        if not (self._session.project and run.kernel and run.kernel.granted_inodes):
            return None
        if outcome.status == "failed":
            errors += run.log_tail("stdout")
        if not _REFUSED.search(errors):
            return None
        changed = await workers.RUN_OUTPUTS.run(
            self._confinement.changed_paths, run.kernel.granted_paths, run.kernel.granted_inodes
        )
        named = (path for path in changed if path.name in errors)
        return next((self._get_remedies().for_replaced(p, changed[p]) for p in named), None)

    def _explain_denial(
        self, run: LiveRun, outcome: RunOutcome, stderr: str, traceback: str
    ) -> str:
        causes: list[str | None] = []
        if run.kernel and (refusals := self._network.refusals):
            causes.append(
                explain_refusals(refusals, run.request.code[:_MAX_CODE_CHARS], self._get_remedies())
            )
        # A shell script goes on after a refused write, and so can complete.
        if outcome.status == "failed" or "Read-only file system" in stderr:
            message = outcome.error.message if outcome.error else ""
            causes.append(
                self._confinement.explain(
                    f"{stderr}\n{traceback}\n{message}",
                    self._session.isolation,
                    _granted_paths(run),
                    run.kernel.granted_inodes if run.kernel else None,
                    self._get_remedies(),
                    about_network=not self._network.used_proxy,
                    in_project=self._session.project,
                    cwd=self._cwd(run),
                )
            )
        return " ".join(filter(None, causes))

    async def _find_hint(self, evidence: Evidence) -> str | None:
        # Only an error makes rules search the disk. Without one, a thread would cost more.
        if evidence.errors:
            return await workers.RUN_OUTPUTS.run(self._choose_hint, evidence)
        return self._choose_hint(evidence)

    def _choose_hint(self, evidence: Evidence) -> str | None:
        """A run that completed is not given a hint that the session has had already."""
        for hint in hints(evidence):
            if evidence.failed or hint not in self._hints_given:
                return hint
        return None

    def _context(self, run: LiveRun) -> Context:
        session, workspace = self._session, self._paths.workspace
        backend = backend_of(session.isolation)
        is_root = os.geteuid() == 0
        has_other_home = "HOME" in self._settings.pass_env or "HOME" in session.env_names
        policy = functools.cache(
            lambda: self._confinement.session_policy(
                _granted_paths(run), in_project=session.project
            )
        )
        return Context(
            is_local=not session.remote,
            is_confined=backend.confines,
            grants_only=backend.grants_only,
            has_network=session.isolation.network,
            is_root=is_root,
            ignores_chown=is_root and backend.confines and seccomp.is_supported(),
            project=self._paths.root,
            workspace=workspace,
            cwd=self._cwd(run),
            session_home=None if has_other_home else self._session_home,
            real_home=self._real_home,
            withheld=functools.cache(lambda: self._withheld_variables(run)),
            access=lambda path: policy().access(path),
            disk=Disk(),
            remedies=self._get_remedies(),
            in_project=session.project,
        )

    def _withheld_variables(self, run: LiveRun) -> set[str]:
        """The server's environment variables that the kernel lacks, and `pass_env` could pass."""
        names = {name for name, value in os.environ.items() if value}
        names -= set(self._session.env_names)
        if run.kernel:
            names -= run.kernel.start_variable_names()
        pass_env = self._settings.pass_env
        return {
            name
            for name in names
            if not (
                _IGNORED_VARIABLES.fullmatch(name)
                or is_passed(name, pass_env)
                or is_never_passed(name)
            )
        }


def _granted_paths(run: LiveRun) -> GrantedPaths:
    return run.kernel.granted_paths if run.kernel else NO_PATHS


def _displayed_tracebacks(record: RunRecord) -> str:
    errors = (output.node for output in record.outputs if output.kind == "error" and output.node)
    return "\n".join(line for error in errors for line in error["traceback"])


def _error_text(run: LiveRun, error: RunError | None, stderr: str) -> str:
    lines = stderr.splitlines()
    if error and run.record.language == "shell" and not stderr:  # as with `2>&1`
        lines += run.log_tail("stdout").splitlines()[-15:]
    elif re.search(r"\bgit\b", run.request.code):  # code often captures git's error and prints it
        lines += re.findall(r"(?m)\bfatal: .*", run.log_tail("stdout"))
    if error:
        lines += [*error.traceback.splitlines(), *f"{error.type}: {error.message}".splitlines()]
    # A traceback indents its source lines by four spaces. They may quote any message.
    return "\n".join(line[:_MAX_LINE_CHARS] for line in lines if not line.startswith("    "))
