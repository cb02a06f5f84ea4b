"""What a flood of output does to the server."""

import time

from ..connection import PATIENCE_SECS
from ..contenders import JupyterMcpServer, Nbmodel, OursOverRest, Session, WebSocketApi
from ..contenders.contract import Served
from ..contenders.ours import RestSession
from ..processes import settle
from ..results import Measure, Result, Target
from ..sizes import Sizes
from ..stage import OutOfTime, Stage, time_limit
from ..watch import PAUSE_SECS, watched

_LINE_BYTES = 1000
# Ours takes the large flood, and then the peers' for comparison.
_KINDS: list[type[Served]] = [OursOverRest, OursOverRest, WebSocketApi, Nbmodel, JupyterMcpServer]


def measure(stage: Stage, sizes: Sizes) -> Result:
    contenders = stage.start(_KINDS)
    growth = Measure("Flood: the server's growth", "MB", {})
    stall = Measure("Flood: the server's longest stall", "ms", {})
    took = Measure("Flood: time to the answer", "s", {})
    for contender in contenders:
        mb = sizes.flood_mb if contender is contenders[0] else sizes.peer_flood_mb
        limit = PATIENCE_SECS if isinstance(contender, OursOverRest) else sizes.limit_secs
        name, lines = f"{contender.name}, {mb} MB", mb * 10**6 // _LINE_BYTES
        session = contender.open()
        session.time_sum()
        settle()
        with watched(contender.server) as strain:
            began = time.perf_counter()
            try:
                with time_limit(limit):
                    answer = session.run(f"for _ in range({lines}): print('x' * {_LINE_BYTES - 1})")
            except OutOfTime as error:
                took.notes[name] = growth.notes[name] = stall.notes[name] = str(error)
            else:
                took.figures[name] = time.perf_counter() - began
                if lost := lines - _lines_received(session, answer):
                    took.notes[name] = f"{lost:,} of {lines:,} lines lost"
                time.sleep(1)  # a notebook may be written after the answer
        growth.figures[name], stall.figures[name] = strain.growth_mb, strain.stall_ms
        contender.close()

    ours, title = next(iter(growth.figures)), f"{sizes.flood_mb} MB of prints"
    is_whole = ours not in took.notes
    return Result(
        "A flood",
        f"Lines of {_LINE_BYTES:,} bytes are printed, once for each fresh server. Meanwhile "
        f"another process asks for `/api`, and reads the server's resident memory, every "
        f"{PAUSE_SECS * 1000:g} ms. A peer hands the client all of the output. We hand it a "
        "bounded answer, count every line, and keep a log of up to `max_log_bytes`.",
        [growth, stall, took],
        [
            Target(
                f"{title}: our server's {what}",
                took.notes.get(ours) or f"in {took.shown(ours)}",
                found.figures[ours] if is_whole else None,
                "at most",
                limit,
                found.unit,
            )
            for what, found, limit in (("growth", growth, 100), ("longest stall", stall, 250))
        ],
    )


def _lines_received(session: Session, answer: str) -> int:
    if isinstance(session, RestSession):
        return int(session.last_run["truncated"]["stdout"]["total_bytes"]) // _LINE_BYTES
    return answer.count("x") // (_LINE_BYTES - 1)
