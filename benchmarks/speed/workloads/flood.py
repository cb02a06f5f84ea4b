"""What a flood of output does to the server."""

import time

from ..connection import TIMEOUT_SECS
from ..monitor import SAMPLE_INTERVAL_SECS, monitored
from ..processes import wait_until_idle
from ..results import Metric, Result, Target
from ..sizes import Sizes
from ..systems import JupyterMcpServer, Nbmodel, OursOverRest, Session, WebSocketApi
from ..systems.base import ServerSystem
from ..systems.ours import RestSession
from ..testbed import Testbed
from ..time_limit import TimeLimitExceeded, time_limit

_LINE_BYTES = 1000
# Ours is measured twice: with the large flood, and with the peers' smaller one for comparison.
_KINDS: list[type[ServerSystem]] = [
    OursOverRest,
    OursOverRest,
    WebSocketApi,
    Nbmodel,
    JupyterMcpServer,
]


def measure(testbed: Testbed, sizes: Sizes) -> Result:
    systems = testbed.start([kind for kind in _KINDS if kind in testbed.kinds])
    growth = Metric("Flood: the server's growth", "MB", {})
    stall = Metric("Flood: the server's longest stall", "ms", {})
    duration = Metric("Flood: time to the answer", "s", {})
    for system in systems:
        mb = sizes.flood_mb if system is systems[0] else sizes.peer_flood_mb
        limit = TIMEOUT_SECS if isinstance(system, OursOverRest) else sizes.peer_timeout_secs
        name = f"{system.name}, {mb} MB"
        lines = mb * 10**6 // _LINE_BYTES
        session = system.open()
        session.time_one_plus_one()
        wait_until_idle()
        with monitored(system.server) as impact:
            began = time.perf_counter()
            try:
                with time_limit(limit):
                    answer = session.run(f"for _ in range({lines}): print('x' * {_LINE_BYTES - 1})")
            except TimeLimitExceeded as error:
                duration.notes[name] = growth.notes[name] = stall.notes[name] = str(error)
            else:
                duration.values[name] = time.perf_counter() - began
                if lost := lines - _lines_received(session, answer):
                    duration.notes[name] = f"{lost:,} of {lines:,} lines lost"
                time.sleep(1)  # a notebook may be written after the answer
        growth.values[name] = impact.growth_mb
        stall.values[name] = impact.stall_ms
        system.close()

    ours = next(iter(growth.values))
    title = f"{sizes.flood_mb} MB of prints"
    is_complete = ours not in duration.notes
    return Result(
        "A flood",
        f"Lines of {_LINE_BYTES:,} bytes are printed, once for each fresh server. Meanwhile "
        f"another process asks for `/api`, and reads the server's resident memory, every "
        f"{SAMPLE_INTERVAL_SECS * 1000:g} ms. A peer hands the client all of the output. We hand "
        "it a bounded answer, count every line, and keep a log of up to `max_log_bytes`.",
        [growth, stall, duration],
        [
            Target(
                f"{title}: our server's {what}",
                duration.notes.get(ours) or f"in {duration.format_value(ours)}",
                metric.values[ours] if is_complete else None,
                "at most",
                limit,
                metric.unit,
            )
            for what, metric, limit in (("growth", growth, 100), ("longest stall", stall, 250))
        ],
    )


def _lines_received(session: Session, answer: str) -> int:
    if isinstance(session, RestSession):
        return int(session.last_run["truncated"]["stdout"]["total_bytes"]) // _LINE_BYTES
    return answer.count("x") // (_LINE_BYTES - 1)
