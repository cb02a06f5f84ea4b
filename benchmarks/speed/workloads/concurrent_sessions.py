"""The throughput of many sessions at once."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from ..processes import wait_until_idle
from ..results import Metric, Result, Target
from ..sizes import Sizes
from ..systems import JupyterMcpServer, OursOverMcp, OursOverRest, Session, WebSocketApi
from ..testbed import Testbed


def measure(testbed: Testbed, sizes: Sizes) -> Result:
    sessions_by_system = {
        system.name: [system.open() for _ in range(sizes.concurrent_sessions)]
        for system in testbed.shared_systems
        if not isinstance(system, JupyterMcpServer)
    }
    for sessions in sessions_by_system.values():
        _runs_per_second(sessions, sizes.concurrent_secs / 10)  # to warm up
    samples: dict[str, list[float]] = {name: [] for name in sessions_by_system}
    for _ in range(sizes.rounds):
        for name, sessions in sessions_by_system.items():
            wait_until_idle()
            samples[name].append(_runs_per_second(sessions, sizes.concurrent_secs))
    for sessions in sessions_by_system.values():
        for session in sessions:
            session.close()

    title = f"{sizes.concurrent_sessions} sessions at once"
    rates = Metric(title, "runs/s", {name: median(rates) for name, rates in samples.items()})
    if JupyterMcpServer in testbed.kinds:
        rates.notes[JupyterMcpServer.name] = "has one active notebook at a time"
    return Result(
        "Sessions at once",
        f"A thread for each session runs `1+1` for {sizes.concurrent_secs:g} s. The median of "
        f"{sizes.rounds} such rounds, taken in turns.",
        [rates],
        [
            Target.of_ratio(
                f"{title}: {ours.name} / the WebSocket API",
                rates,
                (ours.name, WebSocketApi.name),
                "at least",
                limit,
            )
            for ours, limit in ((OursOverRest, 0.7), (OursOverMcp, 0.8))
        ],
    )


def _runs_per_second(sessions: list[Session], secs: float) -> float:
    began = time.perf_counter()

    def keep_running(session: Session) -> int:
        runs = 0
        while time.perf_counter() - began < secs:
            session.time_one_plus_one()
            runs += 1
        return runs

    with ThreadPoolExecutor(len(sessions)) as threads:
        return sum(threads.map(keep_running, sessions)) / (time.perf_counter() - began)
