"""Many sessions at once."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from ..contenders import JupyterMcpServer, OursOverRest, Session, WebSocketApi
from ..processes import settle
from ..results import Measure, Result, Target
from ..sizes import Sizes
from ..stage import Stage


def measure(stage: Stage, sizes: Sizes) -> Result:
    crowds = {
        contender.name: [contender.open() for _ in range(sizes.crowd)]
        for contender in stage.everyone
        if not isinstance(contender, JupyterMcpServer)
    }
    for sessions in crowds.values():
        _runs_per_second(sessions, sizes.crowd_secs / 10)
    samples: dict[str, list[float]] = {name: [] for name in crowds}
    for _ in range(sizes.rounds):
        for name, sessions in crowds.items():
            settle()
            samples[name].append(_runs_per_second(sessions, sizes.crowd_secs))
    for sessions in crowds.values():
        for session in sessions:
            session.close()

    title = f"{sizes.crowd} sessions at once"
    rates = Measure(
        title,
        "runs/s",
        {name: median(rates) for name, rates in samples.items()},
        {JupyterMcpServer.name: "has one active notebook at a time"},
    )
    return Result(
        "Sessions at once",
        f"A thread for each session runs `1+1` for {sizes.crowd_secs:g} s. The median of "
        f"{sizes.rounds} such rounds, taken in turns.",
        [rates],
        [
            Target.of_ratio(
                f"{title}: Ours (REST) / the WebSocket API",
                rates,
                (OursOverRest.name, WebSocketApi.name),
                "at least",
                0.7,
            )
        ],
    )


def _runs_per_second(sessions: list[Session], secs: float) -> float:
    began = time.perf_counter()

    def keep_running(session: Session) -> int:
        runs = 0
        while time.perf_counter() - began < secs:
            session.time_sum()
            runs += 1
        return runs

    with ThreadPoolExecutor(len(sessions)) as threads:
        return sum(threads.map(keep_running, sessions)) / (time.perf_counter() - began)
