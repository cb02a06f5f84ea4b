"""Keeps our reading of a notebook apart from Jupyter's saving of it.

Jupyter saves in place. A reading that meets the half-written file takes it for the remains of a
crash, moves it aside and puts the backup in its place, which loses that save.
"""

import asyncio
import contextlib
import functools
import inspect
from collections import Counter
from collections.abc import AsyncIterator
from typing import Any

# A manager's own reading may save, and must not then wait for itself for ever.
_MAX_WAIT_SECS = 30


class SaveGate:
    """Any number of saves can be under way, or any number of our readings."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._changed = asyncio.Condition()

    def watch(self, contents: Any) -> None:
        """A manager that is not asynchronous finishes each save before anything else runs."""
        save = contents.save

        @functools.wraps(save)
        async def save_in_turn(*arguments: Any, **keywords: Any) -> Any:
            async with self._counted("saves"):  # while it waits too, so that it goes first
                await self._wait_for_no("readings")
                return await save(*arguments, **keywords)

        if inspect.iscoroutinefunction(save):
            contents.save = save_in_turn

    @contextlib.asynccontextmanager
    async def reading(self) -> AsyncIterator[None]:
        await self._wait_for_no("saves")
        async with self._counted("readings"):
            yield

    async def _wait_for_no(self, kind: str) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_MAX_WAIT_SECS), self._changed:
                await self._changed.wait_for(lambda: not self._counts[kind])

    @contextlib.asynccontextmanager
    async def _counted(self, kind: str) -> AsyncIterator[None]:
        self._counts[kind] += 1
        try:
            yield
        finally:
            self._counts[kind] -= 1
            async with self._changed:
                self._changed.notify_all()
