"""The time from no session to a first result."""

import time
from statistics import median

from ..processes import wait_until_idle
from ..results import Metric, Result, Target
from ..sizes import Sizes
from ..systems import BareKernel, OursOverMcp, OursOverRest, System
from ..testbed import Testbed


def measure(testbed: Testbed, sizes: Sizes) -> Result:
    systems = testbed.shared_systems
    very_first = {system.name: _mean_first_result_ms(system, 1) for system in systems}
    samples: dict[str, list[float]] = {system.name: [] for system in systems}
    for _ in range(sizes.starts):
        for system in systems:
            samples[system.name].append(_mean_first_result_ms(system, 1))
    burst = {system.name: _mean_first_result_ms(system, sizes.burst) for system in systems}

    medians = Metric(
        "New session and first result", "ms", {name: median(ms) for name, ms in samples.items()}
    )
    return Result(
        "First result",
        f"Connect, create a session and run `1+1`. The median of {sizes.starts}, taken in turns, "
        "each once all servers are idle, so that our pool of warm kernels is full. A server's "
        "very first session finds no pool, and a burst of sessions, one after another, empties it.",
        [
            medians,
            Metric("The very first on a fresh server", "ms", very_first),
            Metric(f"Each in a burst of {sizes.burst}, on average", "ms", burst),
        ],
        [
            Target.of_ratio(
                f"First result: {ours.name} / a bare kernel's cold start",
                medians,
                (ours.name, BareKernel.name),
                "at most",
                0.1,
            )
            for ours in (OursOverRest, OursOverMcp)
        ],
    )


def _mean_first_result_ms(system: System, count: int) -> float:
    wait_until_idle()
    sessions = []
    began = time.perf_counter()
    for _ in range(count):
        sessions.append(system.open())
        sessions[-1].time_one_plus_one()
    secs = time.perf_counter() - began
    for session in sessions:
        session.close()
    return secs * 1000 / count
