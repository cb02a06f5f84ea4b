"""Answers the server's queries, which run no cell. `protocol.Query` lists them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from . import files, packages, values
from .checkpoints import Checkpoints
from .protocol import LastRunAnswer, Query, QueryFailure, QueryName
from .signals import InterruptGate


class QueryHandler:
    """Calls the function that a query names."""

    def __init__(
        self, shell: Any, interrupts: InterruptGate, checkpoints: Checkpoints | None
    ) -> None:
        self.last_run: LastRunAnswer = {}
        self._interrupts = interrupts
        # Each takes the query's arguments.
        self._functions: dict[QueryName, Callable[[Any], Mapping[str, object]]] = {
            "variables": lambda _: values.variables(shell),
            "installed": lambda _: packages.installed(),
            "python": lambda _: packages.describe_python(),
            "last_run": lambda _: self.last_run,
            "enter_workspace": files.enter_workspace,
            "read": files.read,
            "write": files.write,
        }
        if checkpoints:
            self._functions["save"] = checkpoints.save

    def answer(self, query: Query) -> Mapping[str, object]:
        try:
            try:
                self._interrupts.allow()  # a `__repr__` or a disk can hang
                return self._functions[query["query"]](query.get("arguments", {}))
            finally:
                self._interrupts.forbid()
        except BaseException as error:
            return QueryFailure(failure=str(error) or "it was interrupted")
