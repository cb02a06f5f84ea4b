"""Cursor-based paging, which every operation that returns a list uses."""

from collections.abc import Callable, Iterable
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field

from ..record.store import NEWEST
from .arguments import Arguments

Item = TypeVar("Item")

_MAX_LIMIT = 500
# A page also ends when its items reach a size budget, which grows with `limit`.
_BUDGET_BYTES_PER_ITEM = 1024
_MIN_BUDGET_BYTES = 32 * 1024


class PageArguments(Arguments):
    """Arguments that select one page of a list."""

    limit: Annotated[int, Field(ge=1), AfterValidator(lambda limit: min(limit, _MAX_LIMIT))] = 50
    """At most 500."""
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = None
    """The last page's next_cursor."""

    @property
    def before(self) -> int:
        """In a list sorted newest first, the page holds only keys below this."""
        return int(self.cursor or NEWEST)

    @property
    def after(self) -> int:
        """In a list sorted oldest first, the page holds only keys above this."""
        return int(self.cursor or 0)

    @property
    def fetch_count(self) -> int:
        """How many items to fetch. One more than the limit shows whether there is a next page."""
        return self.limit + 1

    def page(
        self, keyed_items: Iterable[tuple[int, Item]], size: Callable[[Item], int] = lambda _: 0
    ) -> tuple[list[Item], str | None]:
        """Take one page from (key, item) pairs. Returns its items and the next page's cursor."""
        items: list[Item] = []
        budget = max(_MIN_BUDGET_BYTES, self.limit * _BUDGET_BYTES_PER_ITEM)
        last_key = 0
        for key, item in keyed_items:
            budget -= size(item)
            if len(items) == self.limit or (items and budget < 0):
                return items, str(last_key)
            items.append(item)
            last_key = key
        return items, None

    def page_by_position(
        self, items: Iterable[Item], size: Callable[[Item], int] = lambda _: 0
    ) -> tuple[list[Item], str | None]:
        """Like `page`, for items that have no key. The cursor is the number of items to skip."""
        skipped = self.after
        numbered = enumerate(items, start=1)
        return self.page(((number, item) for number, item in numbered if number > skipped), size)
