"""All tasks of one server: starting, finding, cancelling and recovering them."""

import asyncio
import dataclasses
import importlib
import logging
import secrets
from typing import TYPE_CHECKING

from ..changes import ChangeNotifier
from ..errors import (
    ExecAgentError,
    ExtraMissing,
    ModelNotConfigured,
    NotFound,
    SessionClosed,
    StorageUnavailable,
)
from ..models.base import now
from ..record.store import Store
from ..record.tasks import TaskRecord, TaskTable
from ..sessions.manager import SessionManager
from ..sessions.session import Session
from ..settings import ExecAgentSettings
from .ending import Ending, cut_short, exhausted
from .loop import Loop
from .runner import TestRunner

if TYPE_CHECKING:
    from .model import Model


@dataclasses.dataclass(frozen=True)
class TaskRequest:
    task: str
    tests: str | None
    user: str | None
    max_iterations: int
    token_budget: int
    timeout_secs: float
    test_timeout_secs: float


@dataclasses.dataclass
class _Live:
    record: TaskRecord
    stop: asyncio.Future[Ending]
    """Gets the first reason to stop."""
    owner: asyncio.Task[None]


class TaskManager:
    def __init__(
        self,
        sessions: SessionManager,
        store: Store,
        settings: ExecAgentSettings,
        changes: ChangeNotifier,
        log: logging.Logger,
    ) -> None:
        self._sessions, self._store, self._settings = sessions, store, settings
        self._changes, self._log = changes, log
        self._table = TaskTable(store)
        self._live: dict[str, _Live] = {}
        self._unsaved: dict[str, TaskRecord] = {}

    @property
    def working(self) -> bool:
        return bool(self._live)

    def start(self) -> None:
        """End the tasks that a crash of the server cut off."""
        for record in self._table.running():
            message = "The Jupyter server stopped abruptly while the task ran."
            self._end(record, cut_short("failed", "server_crashed", message))

    async def stop(self) -> None:
        ending = cut_short("cancelled", "server_shutdown", "The Jupyter server was shut down.")
        await asyncio.gather(*(self._stop(live, ending) for live in list(self._live.values())))

    async def begin(self, order: TaskRequest) -> TaskRecord:
        settings = self._settings
        model = await asyncio.to_thread(_connect, settings)
        task_id = f"task-{secrets.token_hex(5)}"
        session = await self._sessions.create(language="python", name=task_id)
        record = TaskRecord(
            task_id=task_id,
            session_id=session.id,
            model=settings.agent_model,
            **dataclasses.asdict(order),
        )
        record.timeout_secs = min(record.timeout_secs, settings.max_wall_secs)
        try:
            self._table.add(record)
        except StorageUnavailable:
            session.stop_kernel("its task could not be recorded")
            raise
        stop: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        owner = asyncio.create_task(self._see_through(record, session, model, stop))
        self._live[task_id] = _Live(record, stop, owner)
        self._changes.session_changed(session.id)
        return record

    def get(self, task_id: str) -> TaskRecord:
        stored = self._table.get(task_id)
        if stored is None:
            raise NotFound(f"There is no agent run {task_id!r}.", "Pass the runId from agent_run.")
        return self._current(stored)

    def page(self, before: int, limit: int, session_id: str | None) -> list[tuple[int, TaskRecord]]:
        found = self._table.page(before, limit, session_id)
        return [(seq, self._current(stored)) for seq, stored in found]

    async def wait(self, task_id: str, secs: float) -> None:
        if live := self._live.get(task_id):
            await asyncio.wait([live.owner], timeout=secs)

    async def cancel(self, task_id: str) -> bool:
        """Whether this stopped it. It returns once the request and the code have stopped."""
        record = self.get(task_id)
        if task_id not in self._live:
            return False
        ending = cut_short("cancelled", "cancelled", "The task was cancelled.")
        await self._stop(self._live[task_id], ending)
        return record.status == "cancelled"

    async def cancel_in(self, session_id: str) -> None:
        """For a session that is being closed."""
        for live in list(self._live.values()):
            if live.record.session_id == session_id:
                await self._stop(live, _session_closed())

    async def _stop(self, live: _Live, ending: Ending) -> None:
        if not live.stop.done():
            live.stop.set_result(ending)
        await asyncio.wait([live.owner])

    async def _see_through(
        self, record: TaskRecord, session: Session, model: "Model", stop: asyncio.Future[Ending]
    ) -> None:
        """Whatever goes wrong on the way, the task gets one final status."""
        bench = TestRunner(self._sessions, self._store, self._settings, session, record)
        work = asyncio.create_task(Loop(record, model, bench, lambda: self._save(record)).run())
        either: list[asyncio.Future[Ending] | asyncio.Future[None]] = [work, stop]
        await asyncio.wait(either, timeout=record.timeout_secs, return_when="FIRST_COMPLETED")
        if work.done():
            ending = self._ending_of(record, work.exception())
        elif stop.done():
            ending = stop.result()
        else:
            ending = exhausted("timeout_secs", f"The time ran out after {record.timeout_secs:g} s.")
        try:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
            await bench.clear(ending.error.message if ending else "The task was completed.")
        finally:
            del self._live[record.task_id]
            self._end(record, ending)

    def _ending_of(self, record: TaskRecord, error: BaseException | None) -> Ending | None:
        if error is None or isinstance(error, Ending):
            return error
        if isinstance(error, SessionClosed):
            return _session_closed()
        if isinstance(error, ExecAgentError):
            return Ending("failed", error.code, error.message, error.hint)
        self._log.error("%s could not be seen through", record.task_id, exc_info=error)
        message = f"The server met an error of its own: {error!r}"
        return cut_short("failed", "internal_error", message)

    def _end(self, record: TaskRecord, ending: Ending | None) -> None:
        record.status = ending.status if ending else "completed"
        record.error = ending.error if ending else None
        record.activity, record.finished_at = "", now()
        self._save(record)

    def _save(self, record: TaskRecord) -> None:
        """What the store will not take is answered from memory, and tried at the next change."""
        self._unsaved[record.task_id] = record
        try:
            for waiting in list(self._unsaved.values()):
                self._table.save(waiting)
                del self._unsaved[waiting.task_id]
        except StorageUnavailable as error:
            self._log.error("%s could not be saved: %s", record.task_id, error.message)
        self._changes.session_changed(record.session_id)

    def _current(self, stored: TaskRecord) -> TaskRecord:
        live = self._live.get(stored.task_id)
        return live.record if live else self._unsaved.get(stored.task_id, stored)


def _session_closed() -> Ending:
    return cut_short("cancelled", "session_closed", "The task's session was closed.")


def _connect(settings: ExecAgentSettings) -> "Model":
    """It blocks: the client libraries take seconds to import."""
    if not settings.agent_model:
        raise ModelNotConfigured(
            "agent_run needs a model, and none is set.",
            "The server's owner sets `c.ExecAgentApp.agent_model` in jupyter_server_config.py to "
            "`anthropic:NAME`, `openai:NAME` or `ollama:NAME`, with the provider's key in the "
            "server's environment; or to a bare name, with `c.ExecAgentApp.agent_base_url` the URL "
            "of an OpenAI-compatible server. Then they restart Jupyter.",
        )
    try:
        model: Model = importlib.import_module(".model", __package__).Model(settings)
    except ImportError as error:
        raise ExtraMissing(
            f"agent_run lacks a library: {error}",
            "The server's owner runs `pip install 'jupyter-exec-agent[agent]'`.",
        ) from None
    return model
