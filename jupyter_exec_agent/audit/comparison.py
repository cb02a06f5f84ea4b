"""Whether two outputs are the same, addresses and timings aside, and a short diff if not."""

import base64
import contextlib
import difflib
import hashlib
import io
import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from PIL import Image

from ..outputs.bounds import shorten
from ..outputs.bundles import is_json
from ..outputs.summaries import RASTER
from ..record.cells import Node
from ..record.seals import canonical

_NUMBER = r"(?<![\w.,])\d[\d,]{0,20}(?:\.\d{1,20})?(?:e-\d+)?"
_UNIT = r"(?:[nuµμm]?s|secs?|seconds?|min|minutes?)"
_INCIDENTAL = re.compile(
    "|".join(
        [
            r"(?<=\bat )0x[0-9a-fA-F]+|\b0x[0-9a-fA-F]{9,16}\b",  # addresses
            rf"{_NUMBER} ?(?:{_UNIT}|\w{{1,8}}/s|s/it)\b(?: {_NUMBER} ?s\b)?",  # durations, rates
            r"\[[\d:]+(?:<[\d:?]+)?, [^\]\n]{0,40}/(?:s|it)",  # tqdm
            r"\b\d+m\d+\.\d+s\b|\b\d+:\d\d:\d\d\.\d{6}\b",  # bash's time, a timedelta
            r"\d+ runs?, [\d,]+ loops? each",  # %timeit
            r"(?:/[\w.-]+){0,12}/(?:ipykernel_\d+/\d+\.py|sh-\w{8}/|tmp\w{8}\b)",  # temporary files
            r"(?<=/display-)\d+",
        ]
    )
)
# Lines that %time and %timeit print only when the machine was slow.
_REMARKS = re.compile(
    r"The slowest run took [\d.]+ times longer |(?:Compiler(?: time)?|Parser) *: \d"
)
# The random ids that pandas, Altair and matplotlib give to the parts of a page or a drawing.
_MARKUP_IDS = re.compile(
    r"\bT_[0-9a-f]{5}|(?<=viz-)[0-9a-f]{32}|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"""|(?<=["#])(?:[pmh]|image)[0-9a-f]{10}\b"""
)
_EMBEDDED = re.compile(r"data:image/[\w+]+;base64,([\w+/=]+)")
_CLOCK = re.compile(
    r"\b(?P<day>\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?|\b(?P<epoch>\d{10})\.\d+"
)
_DIFF_LINES, _DIFF_BYTES = 20, 1500


def output_lines(outputs: list[Node]) -> list[str]:
    return [line.rstrip() for output in outputs for line in _text(output).splitlines()]


def _text(output: Node) -> str:
    if output["output_type"] == "stream":
        prefix = "stderr: " * (output.get("name") == "stderr")
        return "".join(prefix + line for line in str(output["text"]).splitlines(keepends=True))
    if output["output_type"] == "error":  # its traceback names files, which differ by machine
        return f"{output.get('ename')}: {output.get('evalue')}"
    return "\n".join(_forms(output.get("data", {})))


def _forms(data: Node) -> Iterator[str]:
    is_chart = any(mime.startswith("application/vnd.") for mime in data)
    for mime in sorted(data, key=lambda mime: (mime != "text/plain", mime)):
        value = data[mime]
        if is_json(mime):
            yield json.dumps(json.loads(canonical(value)), indent=1)
        elif mime in (*RASTER, "application/pdf"):
            with contextlib.suppress(ValueError):
                yield from [] if is_chart else file_lines(base64.b64decode(str(value)))
        elif mime == "text/plain":
            yield str(value)
        else:
            yield _MARKUP_IDS.sub("id", _EMBEDDED.sub(_embedded, str(value)))


def _embedded(found: re.Match[str]) -> str:
    try:
        return "\n".join(file_lines(base64.b64decode(found[1])))
    except ValueError:
        return found[0]


def file_lines(data: bytes) -> list[str]:
    """An image is its pixels: its file also says when, and with what, it was made."""
    with (
        contextlib.suppress(OSError, ValueError, Image.DecompressionBombError),
        Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"]) as image,
    ):
        if not getattr(image, "is_animated", False):
            pixels = hashlib.sha256(image.convert("RGBA").tobytes()).hexdigest()[:12]
            return [f"[an image of {image.width}x{image.height}, pixels {pixels}]"]
    text = data.decode(errors="backslashreplace")
    if b"\0" in data or data.startswith(b"%PDF"):
        steady = re.sub(rb"/CreationDate \([^)]*\)", b"", data)
        return [f"[{len(data):,} bytes, sha256 {hashlib.sha256(steady).hexdigest()[:12]}]"]
    return (_MARKUP_IDS.sub("id", text) if text.lstrip().startswith("<") else text).splitlines()


def steady(lines: list[str], moments: Sequence[datetime]) -> list[str]:
    """A time of day counts as a timing only within a day of one of `moments`. Any other is data."""

    def clock(found: re.Match[str]) -> str:
        with contextlib.suppress(ValueError):
            if found["day"]:
                at = datetime.fromisoformat(found["day"]).replace(hour=12, tzinfo=UTC)
            else:
                at = datetime.fromtimestamp(int(found["epoch"]), UTC)
            if any(abs(at - moment.astimezone(UTC)) < timedelta(hours=26) for moment in moments):
                return "…"
        return found[0]

    kept = (line for line in lines if not _REMARKS.match(line))
    return [_INCIDENTAL.sub("…", _CLOCK.sub(clock, line)) for line in kept]


def diff(recorded: list[str], replayed: list[str]) -> str:
    pairs = enumerate(zip(recorded, replayed, strict=False))
    first = next((at for at, (a, b) in pairs if a != b), min(len(recorded), len(replayed)))
    part = slice(max(0, first - 1), first + 500)  # difflib's cost grows with the square
    lines = difflib.unified_diff(recorded[part], replayed[part], lineterm="", n=1)
    body = ["…" if line.startswith("@@") else shorten(line, 300) for line in list(lines)[3:]]
    shown = [
        "--- recorded",
        "+++ replayed",
        *body[:_DIFF_LINES],
        *["…"] * (len(body) > _DIFF_LINES),
    ]
    return shorten("\n".join(shown), _DIFF_BYTES)
