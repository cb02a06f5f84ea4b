"""Whether the server's memory grows with the runs of an open session."""

import time
from statistics import median

import psutil

from ..results import Metric, Result, Target, format_quantity
from ..sizes import Sizes
from ..systems import OursOverRest
from ..testbed import Testbed

_STRETCHES = 10
_SAMPLES_PER_STRETCH = 30
_MIB = 2**20
# Resident memory moves by about this much, as the allocator takes and returns pages.
_FLAT_MIB = 4


def measure(testbed: Testbed, sizes: Sizes) -> Result:
    stretch = sizes.memory_runs // _STRETCHES
    memory = Metric("Ours: the server's memory", "MiB", {})
    with Testbed() as own:
        (ours,) = own.start([OursOverRest])
        server = psutil.Process(ours.server.process.pid)
        session = ours.open()
        began = time.monotonic()
        for first in range(0, sizes.memory_runs, stretch):
            samples = []
            for number in range(stretch):
                session.time_one_plus_one()
                if number % max(1, stretch // _SAMPLES_PER_STRETCH) == 0:
                    samples.append(server.memory_info().rss / _MIB)
            memory.values[f"runs {first + 1:,} to {first + stretch:,}"] = median(samples)
        secs = time.monotonic() - began
    early, *_, late = memory.values.values()
    title = f"The server's growth over {sizes.memory_runs:,} runs"
    basis = f"from {format_quantity(early, 'MiB')} to {format_quantity(late, 'MiB')}"
    return Result(
        "Memory",
        f"One session runs `1+1` {sizes.memory_runs:,} times, which took {secs:.0f} s. Each figure "
        "is the median of the server's resident memory during a tenth of them. The growth is from "
        "the first tenth to the last.",
        [memory],
        [Target(title, basis, late - early, "at most", _FLAT_MIB, "MiB")],
    )
