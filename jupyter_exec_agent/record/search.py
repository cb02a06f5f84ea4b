"""Finds runs by the words in their description or code."""

import itertools
import unicodedata
from collections.abc import Iterator, Sequence

from ..workers import check_cancelled
from .records import RunRecord
from .store import Store

_RUNS_PER_QUERY = 200


def search_runs(
    store: Store, query: str, before: int, limit: int, *, session_id: str, statuses: Sequence[str]
) -> list[tuple[int, RunRecord]]:
    """Like `Store.runs`, but only runs that have every word, in any case and with any accents.

    A word may be part of a longer one, or a run's id. It blocks.
    """
    words = _normalize(query).split()

    def matches(before: int) -> Iterator[tuple[int, RunRecord]]:
        while page := store.runs(before, _RUNS_PER_QUERY, session_id=session_id, statuses=statuses):
            for seq, record in page:
                check_cancelled()
                text = _normalize(f"{record.description or ''}\n{store.code(record.run_id)}")
                if all(word in text or word == record.run_id for word in words):
                    yield seq, record
            before = page[-1][0]

    return list(itertools.islice(matches(before), limit))


def _normalize(text: str) -> str:
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return "".join(character for character in decomposed if not unicodedata.combining(character))
