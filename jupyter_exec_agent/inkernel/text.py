"""Text that is valid and of bounded size."""

from __future__ import annotations

import re

_MARKER_BYTES = 40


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
