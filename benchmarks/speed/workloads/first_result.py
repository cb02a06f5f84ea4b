"""The time from no session to a first result."""

import contextlib
import time
from statistics import median

from ..connection import expect
from ..processes import wait_until_idle
from ..results import Metric, Result, Target, medians
from ..sizes import Sizes
from ..systems import BareKernel, OursOverMcp, OursOverRest, System
from ..testbed import Testbed


def measure(testbed: Testbed, sizes: Sizes) -> Result:
    systems = testbed.shared_systems
    for system in systems:  # `fresh_server.py` measures the very first
        _mean_first_result_ms(system, 1)
    samples: dict[str, list[float]] = {system.name: [] for system in systems}
    for _ in range(sizes.starts):
        for system in systems:
            samples[system.name].append(_mean_first_result_ms(system, 1))
    # The machine's speed drifts, so a bare kernel takes its turns in each round too.
    bursts: dict[str, list[float]] = {system.name: [] for system in systems}
    clean_calls = []
    for number in range(sizes.rounds):
        for system in systems:
            if number == 0 or not system.peer:
                bursts[system.name].append(_mean_first_result_ms(system, sizes.burst))
            if isinstance(system, OursOverMcp):
                clean_calls.append(_mean_clean_call_ms(system, sizes.clean_calls))

    first = Metric("New session and first result", "ms", medians(samples))
    burst = Metric(f"Each in a burst of {sizes.burst}", "ms", medians(bursts))
    clean = Metric(
        f"Each of {sizes.clean_calls} clean calls in a row",
        "ms",
        {BareKernel.name: burst.values[BareKernel.name], OursOverMcp.name: median(clean_calls)},
    )
    limits = [(first, OursOverRest, 0.1), (first, OursOverMcp, 0.1)]
    limits += [(burst, OursOverRest, 0.25), (burst, OursOverMcp, 0.25), (clean, OursOverMcp, 0.25)]
    return Result(
        "First result",
        f"Connect, create a session and run `1+1`. The median of {sizes.starts}, taken in turns, "
        "each once all servers are idle, so that our pool of warm kernels is full. A burst of "
        "sessions, one after another, empties it, and so do calls of `execute_python` without a "
        f"session. Those figures are means, and the median of {sizes.rounds} rounds (a peer has "
        "one). A bare kernel always starts cold.",
        [first, burst, clean],
        [
            Target.of_ratio(
                f"{metric.title}: {ours.name} / a bare kernel's cold start",
                metric,
                (ours.name, BareKernel.name),
                "at most",
                limit,
            )
            for metric, ours, limit in limits
        ],
    )


def _mean_clean_call_ms(ours: OursOverMcp, count: int) -> float:
    code = "result = 'seen' not in dir()\nseen = True"
    with contextlib.closing(ours.connect()) as mcp:
        wait_until_idle()
        began = time.perf_counter()
        for _ in range(count):
            reply = mcp.tool("execute_python", code=code)
            expect("result:\ntrue" in reply.lower(), reply)
        return (time.perf_counter() - began) * 1000 / count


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
