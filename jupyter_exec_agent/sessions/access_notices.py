"""A hook that tells an agent of the answers and revocations that it has not seen."""

import contextlib

from ..errors import StorageUnavailable
from ..models import Notice
from ..record.access import AccessTable
from ..runs.hooks import RunHook
from ..runs.live import LiveRun
from ..runs.outcome import RunOutcome

_MAX_MESSAGES = 10


class AccessNotices(RunHook):
    """Adds `access_decided` and `access_revoked` to an agent's runs."""

    def __init__(self, session_id: str, table: AccessTable) -> None:
        self._session_id = session_id
        self._table = table

    async def before_run(self, run: LiveRun) -> list[Notice]:
        return self._take(run)

    async def after_run(self, run: LiveRun, outcome: RunOutcome) -> list[Notice]:
        return self._take(run)

    def _take(self, run: LiveRun) -> list[Notice]:
        untold = []
        if run.record.actor == "agent" and not run.record.restore:
            with contextlib.suppress(StorageUnavailable):  # they then wait for the next run
                untold = self._table.take_untold(self._session_id)
        messages: dict[str, list[str]] = {notice.code: [] for notice in untold}
        for notice in (*run.record.notices, *untold):  # a new one replaces any with its code
            messages.get(notice.code, []).append(notice.message)
        return [
            Notice(code=code, message="\n".join(texts[-_MAX_MESSAGES:]))
            for code, texts in messages.items()
        ]
