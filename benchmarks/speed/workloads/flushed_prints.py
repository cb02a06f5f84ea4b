"""The time of a loop that flushes each line, as a progress log does."""

import time
from itertools import pairwise
from statistics import median

from ..connection import TIMEOUT_SECS
from ..processes import wait_until_idle
from ..results import Metric, Result, Target
from ..sizes import Sizes
from ..systems import BareKernel, OursOverMcp, OursOverRest
from ..testbed import Testbed
from ..time_limit import TimeLimitExceeded, time_limit

# The targets need these figures, however long they take.
_NEEDED = (BareKernel, OursOverRest, OursOverMcp)


def measure(testbed: Testbed, sizes: Sizes) -> Result:
    count = sizes.flushed_lines
    code = f"for i in range({count}): print(i, flush=True)"
    sessions = {system: system.open() for system in testbed.shared_systems}
    for session in sessions.values():
        session.time_one_plus_one()
    samples: dict[str, list[float]] = {}
    lost: dict[str, int] = {}
    duration = Metric(f"{count:,} flushed prints", "ms", {})
    for _ in range(sizes.rounds):
        for system, session in list(sessions.items()):
            name = system.name
            limit = TIMEOUT_SECS if isinstance(system, _NEEDED) else sizes.peer_timeout_secs
            wait_until_idle()
            began = time.perf_counter()
            try:
                with time_limit(limit):
                    answer = session.run(code)
            except TimeLimitExceeded as error:
                duration.notes[name] = str(error)
                samples.pop(name, None)
                system.close()
                del sessions[system]
                continue
            samples.setdefault(name, []).append((time.perf_counter() - began) * 1000)
            lost[name] = max(
                lost.get(name, 0), _count_lost_lines(session.full_output(answer), count)
            )
            duration.notes[name] = f"{lost[name]:,} lines lost" if lost[name] else "no line lost"
    for session in sessions.values():
        session.close()
    duration.values = {name: median(ms) for name, ms in samples.items()}

    targets = []
    for ours in (OursOverRest.name, OursOverMcp.name):
        title = f"Flushed prints: a bare kernel / {ours}"
        targets.append(Target.of_ratio(title, duration, (BareKernel.name, ours), "at least", 10))
        title = f"Flushed prints lost: {ours}"
        targets.append(Target(title, f"of {count:,}", lost.get(ours), "at most", 0, "lines"))
    return Result(
        "Flushed prints",
        f"`{code}`, timed to its answer. The median of {sizes.rounds}, taken in turns. Each line "
        "is then checked. Our answer is bounded, so ours are read from the run's log, untimed.",
        [duration],
        targets,
    )


def _count_lost_lines(output: str, count: int) -> int:
    """A line that comes out of order, or twice, counts as lost too."""
    numbers = [int(word) for word in output.split() if word.isdigit()]
    missing = set(range(count)).difference(numbers)
    return len(missing) + sum(later <= earlier for earlier, later in pairwise(numbers))
