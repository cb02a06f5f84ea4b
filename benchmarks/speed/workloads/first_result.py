"""The time from no session to a first result."""

import contextlib
import time
from statistics import median

from ..connection import expect
from ..processes import wait_until_idle
from ..results import Metric, Result, Target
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
    burst = Metric(f"Each in a burst of {sizes.burst}", "ms", {})
    for system in systems:
        rounds = 1 if system.peer else sizes.rounds
        means = [_mean_first_result_ms(system, sizes.burst) for _ in range(rounds)]
        burst.values[system.name] = median(means)
    clean = Metric(f"Each of {sizes.clean_calls} clean calls in a row", "ms", {})
    for system in systems:
        if isinstance(system, OursOverMcp):
            means = [_mean_clean_call_ms(system, sizes.clean_calls) for _ in range(sizes.rounds)]
            clean.values[system.name] = median(means)

    medians = Metric(
        "New session and first result", "ms", {name: median(ms) for name, ms in samples.items()}
    )
    cold_ms = medians.values[BareKernel.name]
    clean.values[BareKernel.name] = cold_ms
    clean.notes[BareKernel.name] = "a cold start"
    limits = [(medians, ours, 0.1) for ours in (OursOverRest, OursOverMcp)]
    limits += [(burst, OursOverRest, 0.25), (burst, OursOverMcp, 0.25), (clean, OursOverMcp, 0.25)]
    return Result(
        "First result",
        f"Connect, create a session and run `1+1`. The median of {sizes.starts}, taken in turns, "
        "each once all servers are idle, so that our pool of warm kernels is full. A burst of "
        "sessions, one after another, empties it, and so do calls of `execute_python` without a "
        f"session. Those figures are means, and the median of {sizes.rounds} rounds "
        "(a peer has one).",
        [medians, burst, clean],
        [
            Target.of_times(
                f"{metric.title}: {ours.name} / a bare kernel's cold start",
                metric.values[ours.name],
                cold_ms,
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
