"""From no session to a first result."""

import time
from statistics import median

from ..contenders import BareKernel, Contender, OursOverMcp, OursOverRest
from ..processes import settle
from ..results import Measure, Result, Target
from ..sizes import Sizes
from ..stage import Stage


def measure(stage: Stage, sizes: Sizes) -> Result:
    contenders = stage.everyone
    very_first = {contender.name: _sessions_ms(contender, 1) for contender in contenders}
    samples: dict[str, list[float]] = {contender.name: [] for contender in contenders}
    for _ in range(sizes.starts):
        for contender in contenders:
            samples[contender.name].append(_sessions_ms(contender, 1))
    burst = {contender.name: _sessions_ms(contender, sizes.burst) for contender in contenders}

    usual = Measure(
        "New session and first result", "ms", {name: median(ms) for name, ms in samples.items()}
    )
    return Result(
        "First result",
        f"Connect, create a session and run `1+1`. The median of {sizes.starts}, taken in turns, "
        "each once all servers are idle, so that our pool of warm kernels is full. A server's "
        "very first session finds no pool, and a burst of sessions, one after another, empties it.",
        [
            usual,
            Measure("The very first on a fresh server", "ms", very_first),
            Measure(f"Each in a burst of {sizes.burst}, on average", "ms", burst),
        ],
        [
            Target.of_ratio(
                f"First result: {ours.name} / a bare kernel's cold start",
                usual,
                (ours.name, BareKernel.name),
                "at most",
                0.1,
            )
            for ours in (OursOverRest, OursOverMcp)
        ],
    )


def _sessions_ms(contender: Contender, count: int) -> float:
    settle()
    sessions, began = [], time.perf_counter()
    for _ in range(count):
        sessions.append(contender.open())
        sessions[-1].time_sum()
    secs = time.perf_counter() - began
    for session in sessions:
        session.close()
    return secs * 1000 / count
