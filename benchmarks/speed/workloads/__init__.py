"""The workloads that are measured, by the names that `--only` takes."""

from collections.abc import Callable
from typing import NamedTuple

from ..results import Result
from ..sizes import Sizes
from ..testbed import Testbed
from . import (
    concurrent_sessions,
    export,
    first_result,
    flood,
    flooding_sessions,
    flushed_prints,
    fresh_server,
    large_record,
    long_session,
    server_memory,
    text_search,
    warm_run,
)


class Workload(NamedTuple):
    """One part of the benchmark."""

    summary: str
    measure: Callable[[Testbed, Sizes], Result]


# The order matters: `flushes` may kill one of the shared servers.
WORKLOADS = {
    "fresh": Workload(
        "a fresh server's first result, and the bridge's start", fresh_server.measure
    ),
    "first": Workload("a new session's first result", first_result.measure),
    "warm": Workload("a run in a ready session", warm_run.measure),
    "aging": Workload("a long session", long_session.measure),
    "crowd": Workload("concurrent sessions", concurrent_sessions.measure),
    "flushes": Workload("flushed prints", flushed_prints.measure),
    "flood": Workload("a flood of output", flood.measure),
    "floods": Workload("many sessions that flood", flooding_sessions.measure),
    "search": Workload("a search of many files", text_search.measure),
    "memory": Workload("the server's memory over a long session", server_memory.measure),
    "export": Workload("exporting and verifying a long session", export.measure),
    "stored": Workload("a large record", large_record.measure),
}
