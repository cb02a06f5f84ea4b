"""The store's table of `agent_run` tasks."""

from datetime import datetime

from pydantic import BaseModel, Field

from ..models.base import now
from ..models.refusals import Refusal
from ..models.tasks import TaskResult, TaskStatus, TaskUsage
from .store import OWNED_BY_TOKEN, Store


class TaskRecord(BaseModel):
    """What is stored about a task: its request, its progress and its result."""

    task_id: str
    session_id: str
    status: TaskStatus = "running"
    task: str
    tests: str | None
    """The tests that the caller gave, if any."""
    user: str | None
    model: str
    max_iterations: int
    token_budget: int
    timeout_secs: float
    test_timeout_secs: float
    activity: str = "Starting"
    iteration: int = 0
    usage: TaskUsage = TaskUsage()
    result: TaskResult = TaskResult()
    error: Refusal | None = None
    created_at: datetime = Field(default_factory=now)
    finished_at: datetime | None = None


class TaskTable:
    """Reads and writes `TaskRecord`s."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, record: TaskRecord) -> None:
        self._store.write(
            "INSERT INTO tasks (id, session_id, status, record) VALUES (?, ?, ?, ?)",
            record.task_id,
            record.session_id,
            record.status,
            record.model_dump_json(),
        )

    def save(self, record: TaskRecord) -> None:
        self._store.write(
            "UPDATE tasks SET status = ?, record = ? WHERE id = ?",
            record.status,
            record.model_dump_json(),
            record.task_id,
        )

    def get(self, task_id: str) -> TaskRecord | None:
        return next((record for _, record in self._select("id = ?", task_id)), None)

    def running(self) -> list[TaskRecord]:
        return [record for _, record in self._select("status = 'running'")]

    def page(
        self, before: int, limit: int, session_id: str | None, token_id: str | None
    ) -> list[tuple[int, TaskRecord]]:
        """Tasks with their sequence numbers, newest first, from the one below `before`."""
        where = "seq < ? ORDER BY seq DESC LIMIT ?"
        if session_id:
            return self._select(f"session_id = ? AND {where}", session_id, before, limit)
        if token_id:
            return self._select(f"{OWNED_BY_TOKEN} AND {where}", token_id, before, limit)
        return self._select(where, before, limit)

    def _select(self, where: str, *values: object) -> list[tuple[int, TaskRecord]]:
        rows = self._store.query(f"SELECT seq, record FROM tasks WHERE {where}", *values)
        return [(seq, TaskRecord.model_validate_json(record)) for seq, record in rows]
