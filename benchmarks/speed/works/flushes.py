"""A loop that flushes each line, as a progress log does."""

import time
from itertools import pairwise
from statistics import median

from ..connection import PATIENCE_SECS
from ..contenders import BareKernel, OursOverMcp, OursOverRest
from ..processes import settle
from ..results import Measure, Result, Target
from ..sizes import Sizes
from ..stage import OutOfTime, Stage, time_limit

# The targets need these figures, however long they take.
_AWAITED = (BareKernel, OursOverRest, OursOverMcp)


def measure(stage: Stage, sizes: Sizes) -> Result:
    count = sizes.flushed_lines
    code = f"for i in range({count}): print(i, flush=True)"
    sessions = {contender: contender.open() for contender in stage.everyone}
    for session in sessions.values():
        session.time_sum()
    samples: dict[str, list[float]] = {}
    lost: dict[str, int] = {}
    took = Measure(f"{count:,} flushed prints", "ms", {})
    for _ in range(sizes.rounds):
        for contender, session in list(sessions.items()):
            name, limit = contender.name, sizes.limit_secs
            settle()
            began = time.perf_counter()
            try:
                with time_limit(PATIENCE_SECS if isinstance(contender, _AWAITED) else limit):
                    answer = session.run(code)
            except OutOfTime as error:
                took.notes[name] = str(error)
                samples.pop(name, None)
                contender.close()
                del sessions[contender]
                continue
            samples.setdefault(name, []).append((time.perf_counter() - began) * 1000)
            lost[name] = max(lost.get(name, 0), _lost(session.whole_output(answer), count))
            took.notes[name] = f"{lost[name]:,} lines lost" if lost[name] else "no line lost"
    for session in sessions.values():
        session.close()
    took.figures = {name: median(ms) for name, ms in samples.items()}

    targets = []
    for ours in (OursOverRest.name, OursOverMcp.name):
        title = f"Flushed prints: a bare kernel / {ours}"
        targets.append(Target.of_ratio(title, took, (BareKernel.name, ours), "at least", 10))
        title = f"Flushed prints lost: {ours}"
        targets.append(Target(title, f"of {count:,}", lost.get(ours), "at most", 0, "lines"))
    return Result(
        "Flushed prints",
        f"`{code}`, timed to its answer. The median of {sizes.rounds}, taken in turns. Each line "
        "is then checked. Our answer is bounded, so ours are read from the run's log, untimed.",
        [took],
        targets,
    )


def _lost(output: str, count: int) -> int:
    """A line that comes out of order, or twice, counts as lost too."""
    numbers = [int(word) for word in output.split() if word.isdigit()]
    missing = set(range(count)).difference(numbers)
    return len(missing) + sum(later <= earlier for earlier, later in pairwise(numbers))
