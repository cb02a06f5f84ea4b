"""Makes text and JSON valid, and cuts them to a size limit."""

import math
import re
from collections.abc import Callable
from typing import Any

_SURROGATES = re.compile("[\ud800-\udfff]")
_MAX_JSON_DEPTH = 100


def valid_text(text: str) -> str:
    """Without lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def strict_json(value: Any, depth: int = 0) -> Any:
    """The value, with text in place of NaN and infinity, and without lone surrogates."""
    if isinstance(value, str):
        return valid_text(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, dict | list) and depth > _MAX_JSON_DEPTH:
        return "… nested too deeply"
    if isinstance(value, dict):
        return {valid_text(key): strict_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [strict_json(item, depth + 1) for item in value]
    return value


def one_line(text: str, limit: int = 200) -> str:
    """At most `limit` characters, with each run of white space as one space."""
    start = text[: limit * 4]  # more than the limit, as white space shrinks
    line = " ".join(valid_text(start).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def head_and_tail(
    read: Callable[[int, int], bytes],
    size: int,
    limit: int,
    marker: Callable[[int, int], str],
) -> tuple[str, int]:
    """At most `limit` bytes of a UTF-8 text, and how many bytes were left out.

    `read` takes an offset and a length. `marker` makes the line that stands for the gap, from the
    number of bytes left out and the line where the gap starts. A cut falls between lines if that
    keeps at least half of the head or tail, and else between characters.
    """
    if size <= limit:
        return read(0, size).decode(errors="replace"), 0
    longest_gap = f"\n{marker(size, size)}\n"
    half = max(0, limit - len(longest_gap.encode())) // 2
    head = read(0, half)
    tail = read(size - half, half)
    if head.rfind(b"\n") >= half // 2:
        head = head[: head.rfind(b"\n") + 1]
    if 0 <= tail.find(b"\n") < half // 2:
        tail = tail[tail.find(b"\n") + 1 :]
    start = head.decode(errors="ignore")
    end = tail.decode(errors="ignore")
    omitted = size - len(start.encode()) - len(end.encode())
    gap = marker(omitted, start.count("\n") + 1)
    if not start.endswith("\n"):
        start += "\n"
    return f"{start}{gap}\n{end}", omitted


def shorten(text: str, limit: int) -> str:
    """At most `limit` bytes: the text's head and tail, and a line that counts the rest."""
    data = valid_text(text).encode()
    shortened, _ = head_and_tail(
        lambda start, length: data[start : start + length],
        len(data),
        limit,
        lambda omitted, _: f"[… {omitted:,} bytes omitted …]",
    )
    return shortened
