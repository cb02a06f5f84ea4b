"""Finds the JSON that a page's script holds."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

# Each attempt may read the whole page.
_MAX_ATTEMPTS = 20


def json_values_after(pattern: str, text: str) -> Iterator[tuple[Any, int]]:
    """The JSON value that follows each match, and where it ends."""
    for found in itertools.islice(re.finditer(pattern, text), _MAX_ATTEMPTS):
        try:
            yield json.JSONDecoder().raw_decode(text, found.end())
        except (ValueError, RecursionError):  # it is JavaScript, as in a library that is inlined
            continue
