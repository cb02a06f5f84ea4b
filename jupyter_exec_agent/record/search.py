"""Finds runs by their words, status and date."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from ..workers import check_cancelled
from .records import RunRecord
from .search_terms import index_query, normalize, searched_text
from .store import OWNED_BY_TOKEN, Store

# The store is locked during a query, so each is kept short.
_RUNS_PER_QUERY = 100


@dataclass(frozen=True)
class RunSearch:
    """What the runs must have. A condition that is not given holds for all."""

    query: str = ""
    """Words in any case and with any accents. A word may be part of a longer one, or a run's id."""
    session_id: str | None = None
    statuses: Sequence[str] = ()
    created_after: datetime | None = None
    created_before: datetime | None = None
    token_id: str | None = None

    @property
    def words(self) -> list[str]:
        return normalize(self.query).split()

    def first_matching_line(self, store: Store, run: RunRecord) -> str | None:
        words = self.words
        rows = store.query("SELECT code FROM code WHERE run_id = ?", run.run_id) if words else []
        lines = (line for (code,) in rows for line in code.splitlines())
        return next((line for line in lines if any(w in normalize(line) for w in words)), None)


def search_runs(
    store: Store, search: RunSearch, before: int, limit: int
) -> list[tuple[int, RunRecord]]:
    """Runs with their sequence numbers, newest first, from the one below `before`. It blocks."""
    run_ids = [word for word in search.words if word.startswith("run-") and store.run(word)]
    words = [word for word in search.words if word not in run_ids]
    sql, values = _candidate_query(search, words, run_ids)

    def matches(before: int) -> Iterator[tuple[int, RunRecord]]:
        while candidates := store.query(sql, *values, before):
            for seq, run_id, description, code in candidates:
                check_cancelled()
                text = searched_text(description, code) if words else ""
                if all(word in text for word in words) and (record := store.run(run_id)):
                    yield seq, record
            before = candidates[-1][0]

    return list(itertools.islice(matches(before), limit))


def _candidate_query(
    search: RunSearch, words: list[str], run_ids: list[str]
) -> tuple[str, list[object]]:
    """The SQL for a batch of runs that may match, and its values. `before` is to follow them."""
    conditions: dict[str, Sequence[object]] = {}
    if words:
        conditions["run_terms MATCH ?"] = [index_query(words)]
    if run_ids:
        conditions[" AND ".join("id = ?" for _ in run_ids)] = run_ids
    if search.session_id:
        conditions["session_id = ?"] = [search.session_id]
    if search.token_id:
        conditions[OWNED_BY_TOKEN] = [search.token_id]
    if search.statuses:
        conditions[f"status IN ({', '.join('?' for _ in search.statuses)})"] = search.statuses
    if search.created_after:
        conditions["created_at >= ?"] = [search.created_after.timestamp()]
    if search.created_before:
        conditions["created_at < ?"] = [search.created_before.timestamp()]

    # The index has every column of the conditions, so the wide rows are read only for matches.
    tables = "runs" if run_ids else "runs INDEXED BY runs_for_search"
    seq = "seq"
    if words:  # CROSS JOIN fixes the order of the loops, so that rows come sorted
        tables = f"run_terms CROSS JOIN {tables} ON seq = run_terms.rowid"
        seq = "run_terms.rowid"
    where = " AND ".join([*conditions, f"{seq} < ?"])
    sql = (
        "SELECT seq, id, json_extract(record, '$.description'), "
        f"(SELECT code FROM code WHERE run_id = id) FROM {tables} "
        f"WHERE {where} ORDER BY {seq} DESC LIMIT {_RUNS_PER_QUERY}"
    )
    return sql, list(itertools.chain.from_iterable(conditions.values()))
