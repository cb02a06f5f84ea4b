"""How much of each work is done."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    rounds: int
    """How often a long measurement is repeated."""
    starts: int
    burst: int
    warm_runs: int
    last_run: int
    window: int
    aging_secs: float
    """What a peer has to reach `last_run`. With 0, the peers are left out."""
    crowd: int
    crowd_secs: float
    flushed_lines: int
    flood_mb: int
    peer_flood_mb: int
    limit_secs: float
    """What a peer has for one run that prints."""
    stored_sessions: int
    stored_runs: int
    pages: int


FULL = Sizes(
    rounds=3,
    starts=5,
    burst=6,
    warm_runs=100,
    last_run=5000,
    window=60,
    aging_secs=30,
    crowd=8,
    crowd_secs=2,
    flushed_lines=20_000,
    flood_mb=500,
    peer_flood_mb=50,
    limit_secs=15,
    stored_sessions=1000,
    stored_runs=100_000,
    pages=200,
)
QUICK = Sizes(
    rounds=1,
    starts=1,
    burst=3,
    warm_runs=10,
    last_run=100,
    window=6,
    aging_secs=0,
    crowd=2,
    crowd_secs=0.3,
    flushed_lines=1000,
    flood_mb=10,
    peer_flood_mb=1,
    limit_secs=2,
    stored_sessions=20,
    stored_runs=1000,
    pages=20,
)
