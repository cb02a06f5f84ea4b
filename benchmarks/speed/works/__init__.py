"""The works that are measured, by the names that `--only` takes."""

from collections.abc import Callable

from ..results import Result
from ..sizes import Sizes
from ..stage import Stage
from . import aging, crowd, first, flood, flushes, stored, warm

# In this order, `first` finds the shared servers fresh, and no work needs one that `flushes` ends.
WORKS: dict[str, Callable[[Stage, Sizes], Result]] = {
    "first": first.measure,
    "warm": warm.measure,
    "aging": aging.measure,
    "crowd": crowd.measure,
    "flushes": flushes.measure,
    "flood": flood.measure,
    "stored": stored.measure,
}
