"""Hooks: work that is done before and after each run."""

from ..models import Notice
from .live import LiveRun
from .outcome import RunOutcome


class RunHook:
    """The base class of hooks. `RunExecutor` calls its hooks in order, for every run.

    To add a hook, override either method and add an instance to the list in
    `sessions/factory.py`. A hook reads the run and returns notices for it, and never writes its
    record. An exception in a hook fails the run with an `InternalError`.
    """

    async def before_run(self, run: LiveRun) -> list[Notice]:
        """Called once the run has a kernel, before an agent's code is sent.

        A person's code is running already. A run that is stopped in the queue gets no call.
        """
        return []

    async def after_run(self, run: LiveRun, outcome: RunOutcome) -> list[Notice]:
        """Called once the output is collected, before anyone can see the final status."""
        return []
