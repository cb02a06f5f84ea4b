"""The sizes of the workloads, for a full run and for a quick one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    """How much each workload does."""

    rounds: int
    """How often a long measurement is repeated."""
    starts: int
    """How often a session or a server is started."""
    burst: int
    """How many sessions are opened one straight after another."""
    clean_calls: int
    thinking_secs: float
    """How long a model takes from the list of tools to its first call."""
    warm_runs: int
    last_run: int
    """How many runs the long session makes."""
    window: int
    """How many of the long session's runs are timed."""
    peer_long_session_secs: float
    """How long a peer has to reach `last_run`. With 0, only our systems are measured."""
    concurrent_sessions: int
    concurrent_secs: float
    flushed_lines: int
    flood_mb: int
    peer_flood_mb: int
    peer_timeout_secs: float
    """How long a peer has for one run that prints."""
    flooding_sessions: int
    flooding_secs: float
    searched_files: int
    memory_runs: int
    exported_runs: int
    """Of the larger session. The smaller has a tenth."""
    stored_sessions: int
    stored_runs: int
    pages: int
    """How often each list of the large record is fetched."""


FULL = Sizes(
    rounds=3,
    starts=5,
    burst=6,
    clean_calls=20,
    thinking_secs=3,
    warm_runs=100,
    last_run=5000,
    window=60,
    peer_long_session_secs=15,
    concurrent_sessions=8,
    concurrent_secs=2,
    flushed_lines=20_000,
    flood_mb=500,
    peer_flood_mb=50,
    peer_timeout_secs=15,
    flooding_sessions=32,
    flooding_secs=5,
    searched_files=20_000,
    memory_runs=50_000,
    exported_runs=10_000,
    stored_sessions=1000,
    stored_runs=100_000,
    pages=200,
)
QUICK = Sizes(
    rounds=1,
    starts=1,
    burst=3,
    clean_calls=3,
    thinking_secs=1,
    warm_runs=10,
    last_run=100,
    window=6,
    peer_long_session_secs=0,
    concurrent_sessions=2,
    concurrent_secs=0.3,
    flushed_lines=1000,
    flood_mb=10,
    peer_flood_mb=1,
    peer_timeout_secs=2,
    flooding_sessions=3,
    flooding_secs=1,
    searched_files=500,
    memory_runs=300,
    exported_runs=200,
    stored_sessions=20,
    stored_runs=1000,
    pages=20,
)
