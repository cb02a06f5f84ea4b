"""The execute request in progress: who sent it, and what has happened in it so far."""

from __future__ import annotations

from collections import deque
from typing import Any

from .bash import ShellExit
from .protocol import ErrorReport, Query, RunSetup
from .subshells import Subshells
from .values import AssignmentWatch

_MAX_SHOWN_ERRORS = 4


class RequestState:
    """What is known of one execute request on the main thread."""

    def __init__(self, metadata: Any = None, code: str = "") -> None:
        """`metadata` is the request's, under our key. A person's request has none."""
        self.code = code
        self.transformed_code: str | None = None
        """The code as plain Python, once IPython has translated its magics."""
        is_query = bool(metadata) and "query" in metadata
        self.query: Query | None = metadata if is_query else None
        self.setup: RunSetup | None = None if is_query else metadata
        self.reply_metadata: object = {}
        """A `RunReport`, or a query's answer."""
        self.cell_depth = 0
        """More than 1 while a magic such as `%%capture` runs a cell within the cell."""
        self.error: BaseException | None = None
        """The exception that ended the cell."""
        self.value: Any = None
        """The value of the cell's last expression."""
        self.value_table: tuple[Any, str] | None = None
        """The last data frame that was formatted as part of that value, and its dense form."""
        self.tables: dict[str, str | None] = {}
        """The dense form, if it is known, for the text of each frame that the code formatted."""
        self.used_own_loop = False
        """Whether the code ran an event loop of its own."""
        self.watch: AssignmentWatch | None = None
        """Of the run's result variable, if it has one."""
        self.failed_command: ShellExit | None = None
        """The last `!` command that failed."""
        self.failed_repr: BaseException | None = None
        """An exception that was raised while the value was formatted."""
        self.shown_errors: deque[tuple[BaseException, ErrorReport]] = deque(
            maxlen=_MAX_SHOWN_ERRORS
        )
        """The latest exceptions whose tracebacks were sent as output."""


class CurrentRequest:
    """Tells code on any thread which request it is running for."""

    def __init__(self, subshells: Subshells) -> None:
        self.state = RequestState()
        """Of the main thread's latest request. The runner replaces it as each one arrives."""
        self._subshells = subshells

    @property
    def is_from_server(self) -> bool:
        """True in a run or a query. False in a person's code, on the main thread or a subshell."""
        return bool(self.state.setup or self.state.query) and not self._subshells.request_id

    @property
    def setup(self) -> RunSetup | None:
        """The setup of the run that is calling, if a run is."""
        return None if self._subshells.request_id else self.state.setup
