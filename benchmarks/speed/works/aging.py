"""Whether a run costs more for the runs before it."""

import time
from statistics import median

from ..connection import PATIENCE_SECS
from ..contenders import ALL, Contender, OursOverMcp, OursOverRest
from ..processes import settle
from ..results import Measure, Result, Target, quantity
from ..sizes import Sizes
from ..stage import Stage

_OURS = (OursOverRest, OursOverMcp)


def measure(stage: Stage, sizes: Sizes) -> Result:
    early = min(50, sizes.last_run // 20)
    growth, targets = Measure(f"A late run / run {early}", "x", {}), []
    for kind in ALL if sizes.aging_secs else _OURS:
        secs = PATIENCE_SECS if kind in _OURS else sizes.aging_secs
        with Stage() as own:
            reached, old_ms, young_ms = _compare(own.start([kind, kind]), sizes, early, secs)
        figures = f"{quantity(old_ms, 'ms')} / {quantity(young_ms, 'ms')}"
        growth.figures[kind.name] = old_ms / young_ms
        growth.notes[kind.name] = f"run {reached:,}: {figures}"
        if kind in _OURS:
            title = f"Run {sizes.last_run:,} / run {early}: {kind.name}"
            ratio = old_ms / young_ms if reached == sizes.last_run else None
            targets.append(Target(title, figures, ratio, "at most", 1.15))
    return Result(
        "A long session",
        f"A session runs `1+1` up to run {sizes.last_run:,}, or as far as a peer gets in "
        f"{sizes.aging_secs:g} s. Then it takes turns with a young session on a server of its own, "
        f"so that the machine's drift cancels out. Each figure is the median of {sizes.window} "
        "runs around the one named.",
        [growth],
        targets,
    )


def _compare(
    twins: list[Contender], sizes: Sizes, early: int, secs: float
) -> tuple[int, float, float]:
    """The run that the old session reached, its milliseconds there, and the young one's."""
    old, young = (twin.open() for twin in twins)
    reached, deadline = sizes.window // 2, time.monotonic() + secs
    while reached < sizes.last_run and time.monotonic() < deadline:
        old.time_sum()
        reached += 1
    settle()
    for _ in range(early - sizes.window // 2):
        young.time_sum()
    turns = [(old.time_sum(), young.time_sum()) for _ in range(sizes.window)]
    old_ms, young_ms = (median(samples) * 1000 for samples in zip(*turns, strict=True))
    return reached, old_ms, young_ms
