"""Text and JSON that are valid, and no larger than asked."""

import math
import re
from collections.abc import Callable
from typing import Any

_SURROGATES = re.compile("[\ud800-\udfff]")


def valid_text(text: str) -> str:
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def strict_json(value: Any, depth: int = 0) -> Any:
    """The value without what strict JSON in UTF-8 cannot hold."""
    if isinstance(value, str):
        return valid_text(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, dict | list) and depth > 100:
        return "… nested too deeply"
    if isinstance(value, dict):
        return {valid_text(key): strict_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [strict_json(item, depth + 1) for item in value]
    return value


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(valid_text(text[: limit * 4]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def head_and_tail(
    read: Callable[[int, int], bytes],
    size: int,
    limit: int,
    marker: Callable[[int, int], str],
) -> tuple[str, int]:
    """At most `limit` bytes of a UTF-8 text, and how many bytes were left out.

    `read` takes an offset and a length. `marker` takes the bytes left out and the line where the
    gap starts. The cuts fall between lines where that costs little, else between characters.
    """
    if size <= limit:
        return read(0, size).decode(errors="replace"), 0
    half = max(0, limit - len(marker(size, size).encode()) - 2) // 2
    head, tail = read(0, half), read(size - half, half)
    if head.rfind(b"\n") >= half // 2:
        head = head[: head.rfind(b"\n") + 1]
    if 0 <= tail.find(b"\n") < half // 2:
        tail = tail[tail.find(b"\n") + 1 :]
    start, end = head.decode(errors="ignore"), tail.decode(errors="ignore")
    omitted = size - len(start.encode()) - len(end.encode())
    gap = marker(omitted, start.count("\n") + 1)
    return f"{start}{'' if start.endswith(chr(10)) else chr(10)}{gap}\n{end}", omitted


def shorten(text: str, limit: int) -> str:
    data = valid_text(text).encode()
    return head_and_tail(
        lambda start, length: data[start : start + length],
        len(data),
        limit,
        lambda omitted, _: f"[… {omitted:,} bytes omitted …]",
    )[0]
