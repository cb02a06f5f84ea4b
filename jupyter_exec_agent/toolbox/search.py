"""Finding a tool by what it does."""

import difflib
import math
import re
from collections.abc import Iterable, Sequence

from .tool import Tool

_RESULTS = 5


def _words(text: str) -> set[str]:
    """Split at camelCase too, and cut to a rough stem, so that `files` finds `readFile`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return {re.sub(r"(?<=...)(ing|ed|es|e|s)$", "", word) for word in words}


def rank(tools: Sequence[Tool], query: str) -> list[Tool]:
    """A rare word counts for more than a common one, and a word in the name most of all."""
    texts = [(_words(tool.name), _words(tool.description)) for tool in tools]
    scores = [0.0] * len(tools)
    for word in _words(query):
        hits = [3 * (word in name) + (word in description) for name, description in texts]
        rarity = math.log(1 + len(tools) / max(1, sum(map(bool, hits))))
        scores = [score + hit * rarity for score, hit in zip(scores, hits, strict=True)]
    best = sorted(range(len(tools)), key=lambda at: (-scores[at], len(tools[at].name)))[:_RESULTS]
    # A weak match beside a strong one is noise.
    return [tools[at] for at in best if scores[at] > scores[best[0]] / 3]


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence to add to "there is no …", or nothing."""
    known = list(names)
    found = [other for other in known if other.endswith(f"/{name}")] or difflib.get_close_matches(
        name[:200], known, 3, 0.5
    )
    return f" Did you mean {' or '.join(found[:3])}?" if found else ""
