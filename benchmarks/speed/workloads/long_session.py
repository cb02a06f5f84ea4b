"""Whether a run gets slower as its session's history grows."""

import time
from statistics import median

from ..connection import TIMEOUT_SECS
from ..processes import wait_until_idle
from ..results import Metric, Result, Target, format_quantity
from ..sizes import Sizes
from ..systems import OursOverMcp, OursOverRest, System
from ..testbed import Testbed

_OURS = (OursOverRest, OursOverMcp)


def measure(testbed: Testbed, sizes: Sizes) -> Result:
    early = min(50, sizes.last_run // 20)
    growth = Metric(f"A late run / run {early}", "x", {})
    targets = []
    for kind in testbed.kinds if sizes.peer_long_session_secs else _OURS:
        secs = TIMEOUT_SECS if kind in _OURS else sizes.peer_long_session_secs
        with Testbed() as own:
            reached, old_ms, young_ms = _compare(own.start([kind, kind]), sizes, early, secs)
        figures = f"{format_quantity(old_ms, 'ms')} / {format_quantity(young_ms, 'ms')}"
        growth.values[kind.name] = old_ms / young_ms
        growth.notes[kind.name] = f"run {reached:,}: {figures}"
        if kind in _OURS:
            title = f"Run {sizes.last_run:,} / run {early}: {kind.name}"
            ratio = old_ms / young_ms if reached == sizes.last_run else None
            targets.append(Target(title, figures, ratio, "at most", 1.15))
    return Result(
        "A long session",
        f"A session runs `1+1` up to run {sizes.last_run:,}, or as far as a peer gets in "
        f"{sizes.peer_long_session_secs:g} s. Then it takes turns with a young session on a "
        "server of its own, so that the machine's drift cancels out. Each figure is the median of "
        f"{sizes.window} runs around the one named.",
        [growth],
        targets,
    )


def _compare(pair: list[System], sizes: Sizes, early: int, secs: float) -> tuple[int, float, float]:
    """The run that the old session reached, and a run's median ms in it and in the young one."""
    old, young = (system.open() for system in pair)
    reached = sizes.window // 2  # the run in the middle of the timed window
    deadline = time.monotonic() + secs
    while reached < sizes.last_run and time.monotonic() < deadline:
        old.time_one_plus_one()
        reached += 1
    wait_until_idle()
    for _ in range(early - sizes.window // 2):
        young.time_one_plus_one()
    turns = [(old.time_one_plus_one(), young.time_one_plus_one()) for _ in range(sizes.window)]
    old_ms, young_ms = (median(samples) * 1000 for samples in zip(*turns, strict=True))
    return reached, old_ms, young_ms
