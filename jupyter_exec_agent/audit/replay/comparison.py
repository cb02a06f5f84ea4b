"""Outputs as lines that can be compared, and a short diff of two such."""

import base64
import contextlib
import difflib
import json
import re
from collections.abc import Iterator

from ...outputs.bounds import shorten
from ...outputs.bundles import is_json
from ...outputs.summaries import RASTER
from ...record.cells import Node
from ...record.seals import canonical
from .file_content import file_lines
from .incidental import mask_markup_ids

# These types are named as JSON, and hold a script.
_SCRIPTS = ("application/vnd.bokehjs_", "application/vnd.holoviews_")
_EMBEDDED = re.compile(r"data:image/[\w+]+;base64,([\w+/=]+)")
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
    has_script = any(mime.startswith(_SCRIPTS) and data[mime] for mime in data)
    for mime in sorted(data, key=lambda mime: (mime != "text/plain", mime)):
        value = data[mime]
        if mime == "text/plain" and has_script:
            continue  # it is an excerpt of the script, which may end in the middle of an id
        if is_json(mime) and not mime.startswith(_SCRIPTS):
            yield json.dumps(json.loads(canonical(value)), indent=1)
        elif mime in (*RASTER, "application/pdf"):
            with contextlib.suppress(ValueError):
                yield from [] if is_chart else file_lines(base64.b64decode(str(value)))
        elif mime == "text/plain":
            yield str(value)
        else:
            yield mask_markup_ids(_EMBEDDED.sub(_embedded, str(value)))


def _embedded(found: re.Match[str]) -> str:
    try:
        return "\n".join(file_lines(base64.b64decode(found[1])))
    except ValueError:
        return found[0]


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
