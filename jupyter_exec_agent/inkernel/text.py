"""Text that is valid and of bounded size."""

from __future__ import annotations

import pickle
import re

_MARKER_BYTES = 40
_REASON_BYTES = 200


def valid_text(text: str) -> str:
    """Without lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def shorten(text: str, max_bytes: int) -> str:
    """The text if it fits. Else its start and its end, around a marker that gives its length."""
    data = text[: max_bytes + 1].encode("utf-8", "backslashreplace")
    if len(data) <= max_bytes:
        return data.decode()
    tail = text[-max_bytes:].encode("utf-8", "backslashreplace")[-(max_bytes // 3) :]
    head = data[: max_bytes - len(tail) - _MARKER_BYTES]
    return (
        f"{head.decode(errors='ignore')} [… {len(text):,} characters in all …] "
        f"{tail.decode(errors='ignore')}"
    )


def reason_of(error: BaseException) -> str:
    """An exception as one short line."""
    name = type(error).__name__
    try:
        message = " ".join(shorten(str(error), _REASON_BYTES).split())
    except Exception:  # its `__str__` is the user's code
        return name
    return message if isinstance(error, pickle.PickleError) else f"{name}: {message}"
