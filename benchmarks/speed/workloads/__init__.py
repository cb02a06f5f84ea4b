"""The workloads that are measured, by the names that `--only` takes."""

from collections.abc import Callable
from typing import NamedTuple

from ..results import Result
from ..sizes import Sizes
from ..testbed import Testbed
from . import (
    concurrent_sessions,
    first_result,
    flood,
    flushed_prints,
    large_record,
    long_session,
    warm_run,
)


class Workload(NamedTuple):
    """One part of the benchmark."""

    summary: str
    measure: Callable[[Testbed, Sizes], Result]


# The order matters: `first` needs the shared servers fresh, and `flushes` may kill one of them.
WORKLOADS = {
    "first": Workload("a new session's first result", first_result.measure),
    "warm": Workload("a run in a ready session", warm_run.measure),
    "aging": Workload("a long session", long_session.measure),
    "crowd": Workload("concurrent sessions", concurrent_sessions.measure),
    "flushes": Workload("flushed prints", flushed_prints.measure),
    "flood": Workload("a flood of output", flood.measure),
    "stored": Workload("a large record", large_record.measure),
}
