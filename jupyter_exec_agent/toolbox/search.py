"""Finds tools by keywords, and suggests a name for one that is misspelt."""

import difflib
import math
import re
from collections.abc import Iterable, Sequence

from .tool import Tool

_MAX_MATCHES = 5
_NAME_WEIGHT = 3
_DESCRIPTION_WEIGHT = 1
# A tool is left out if the best one scores this many times as much.
_WEAK_MATCH_RATIO = 3
_MAX_SUGGESTIONS = 3
_MIN_SIMILARITY = 0.5
_MAX_COMPARED_LENGTH = 200


def best_matches(tools: Sequence[Tool], query: str) -> list[Tool]:
    """The tools that match a query, best first.

    A rare word counts for more than a common one, and a word in a tool's name always counts for
    more than the same word in a description. BM25, as in SQLite's FTS5, does not guarantee that:
    it discounts a tool with a long description, and gives no weight to a word in half of the
    tools, as the name of the only MCP server often is.
    """
    stems = [(_stems(tool.name), _stems(tool.description)) for tool in tools]
    scores = [0.0] * len(tools)
    for word in _stems(query):
        weights = [_weight(word, name, description) for name, description in stems]
        matching = [index for index, weight in enumerate(weights) if weight]
        for index in matching:
            inverse_document_frequency = math.log(1 + len(tools) / len(matching))
            scores[index] += weights[index] * inverse_document_frequency
    threshold = max(scores, default=0) / _WEAK_MATCH_RATIO
    strong = [index for index, score in enumerate(scores) if score > threshold]
    strong.sort(key=lambda index: (-scores[index], len(tools[index].name)))
    return [tools[index] for index in strong[:_MAX_MATCHES]]


def _stems(text: str) -> set[str]:
    """The words, split at camelCase too and roughly stemmed, so that `files` finds `readFile`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    words = re.findall(r"[^\W_]+", spaced.lower())
    return {re.sub(r"(?<=...)(ing|ed|es|e|s)$", "", word) for word in words}


def _weight(word: str, name: set[str], description: set[str]) -> int:
    weight = 0
    if word in name:
        weight += _NAME_WEIGHT
    if word in description:
        weight += _DESCRIPTION_WEIGHT
    return weight


def did_you_mean(name: str, names: Iterable[str]) -> str:
    """A sentence, with a leading space, that suggests similar names. Empty if there are none."""
    known = list(names)
    similar = [other for other in known if other.endswith(f"/{name}")]  # its server was left out
    if not similar:
        similar = difflib.get_close_matches(
            name[:_MAX_COMPARED_LENGTH], known, _MAX_SUGGESTIONS, _MIN_SIMILARITY
        )
    return f" Did you mean {' or '.join(similar[:_MAX_SUGGESTIONS])}?" if similar else ""
