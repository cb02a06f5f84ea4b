"""What the client's classes share."""

from typing import Any

# The longest that one request waits for a run. A longer wait is a series of requests.
POLL_WAIT_SECS = 30


def given(**arguments: Any) -> dict[str, Any]:
    """Without those that are unused, as an older server refuses a name that it does not know."""
    return {name: value for name, value in arguments.items() if value}
