"""Whether the server keeps answering while many sessions flood it with output."""

from concurrent.futures import ThreadPoolExecutor

from ..connection import expect
from ..environments import has_revision
from ..monitor import SAMPLE_INTERVAL_SECS, monitored
from ..processes import wait_until_idle
from ..results import Metric, Result, Target
from ..sizes import Sizes
from ..systems import OursOverRest
from ..systems.ours import FirstRelease, RestSession
from ..testbed import Testbed

_LINE_BYTES = 1000
_FLOOD = """
import time
lines, end = 0, time.monotonic() + {secs}
while time.monotonic() < end:
    print("x" * {width})
    lines += 1
lines
"""


def measure(testbed: Testbed, sizes: Sizes) -> Result:
    count = sizes.flooding_sessions
    stall = Metric(f"{count} sessions flood: the server's longest stall", "ms", {})
    taken = Metric(f"{count} sessions flood: output taken", "MB", {}, charted=False)
    kinds: list[type[OursOverRest]] = [OursOverRest]
    if FirstRelease.revision and has_revision(FirstRelease.revision):
        kinds.append(FirstRelease)
    else:
        stall.notes[FirstRelease.name] = "needs a clone with git's history"
    for kind in kinds:
        with Testbed() as own:
            (system,) = own.start([kind])
            sessions = [system.open() for _ in range(count)]
            wait_until_idle()
            with monitored(system.server) as impact, ThreadPoolExecutor(count) as threads:
                flooded = sum(threads.map(_flood, sessions, [sizes.flooding_secs] * count))
        stall.values[kind.name] = impact.stall_ms
        taken.values[kind.name] = flooded / 1e6
    names = (OursOverRest.name, FirstRelease.name)
    return Result(
        "Many floods",
        f"Each session prints lines of {_LINE_BYTES:,} bytes as fast as it can for "
        f"{sizes.flooding_secs:g} s, and every byte must be counted. Meanwhile another process "
        f"asks for `/api` every {SAMPLE_INTERVAL_SECS * 1000:g} ms. Measured once for each.",
        [stall, taken],
        [Target.of_ratio(f"{stall.title}: Ours / release 0.1.0", stall, names, "at most", 0.2)],
    )


def _flood(session: RestSession, secs: float) -> int:
    """The number of bytes that it printed."""
    printed = int(session.run(_FLOOD.format(secs=secs, width=_LINE_BYTES - 1))) * _LINE_BYTES
    run = session.last_run
    cut = (run["truncated"] or {}).get("stdout")
    expect(printed == (cut["total_bytes"] if cut else len(run["stdout"])), run["truncated"])
    return printed
