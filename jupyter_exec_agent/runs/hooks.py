"""Hooks: work that is done before and after each run."""

from ..models import Notice
from .live import LiveRun
from .outcome import RunOutcome


class RunHook:
    """The base class of hooks. `RunExecutor` calls a session's hooks in order. A replay has none.

    To add a hook:

    1. Override either method. A hook reads the run and returns notices for it, and never writes
       its record. A notice replaces any earlier one with the same code.
    2. Add an instance to the list in `sessions/factory.py`.
    3. Add any new code to `docs/reference/notices.md`.

    No timeout applies to a hook, so it must bound its own work. An exception in a hook fails the
    run with an `InternalError`, and stops the kernel if a person's code is running in it. To refuse
    an agent's run under another name, raise an exception from `errors.py` in `before_run`.
    """

    async def before_run(self, run: LiveRun) -> list[Notice]:
        """Called once the run has a kernel, before an agent's code is sent.

        A person's code is running already. A run that is stopped in the queue gets no call.
        """
        return []

    async def after_run(self, run: LiveRun, outcome: RunOutcome) -> list[Notice]:
        """Called once the output is collected, before anyone can see the final status.

        If the code was never sent, `run.kernel` is None, and `before_run` may not have been called.
        """
        return []
