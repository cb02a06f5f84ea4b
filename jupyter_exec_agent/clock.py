"""The clock that deadlines and idle times are measured by."""

from collections.abc import Callable
from typing import TypeAlias

Clock: TypeAlias = Callable[[], float]
"""Returns monotonic seconds. It is `time.monotonic`, except in tests."""
