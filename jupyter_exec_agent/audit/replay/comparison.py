"""Turns a cell's outputs into lines of text that can be compared, and diffs two such lists."""

import base64
import contextlib
import difflib
import json
import re
from collections.abc import Iterator

from ...inkernel.formats import BOKEH_DOCUMENT
from ...outputs.bounds import shorten
from ...outputs.bundles import KERNEL_TEXT, is_json
from ...outputs.html_text import page_text
from ...outputs.summaries import RASTER
from ...record.cells import Node
from ...record.digests import canonical_json
from .file_content import file_lines
from .incidental import mask_markup_ids, mask_markup_string

# These MIME types end in `+json`, but their value is JavaScript.
_SCRIPT_TYPES = ("application/vnd.bokehjs_", "application/vnd.holoviews_")
# Beside these, plain text may be the server's reading of them, which changes with each release.
_READ_TYPES = (
    "text/html",
    "text/latex",
    "application/javascript",
    "text/javascript",
    BOKEH_DOCUMENT,
    *_SCRIPT_TYPES,
)
_EMBEDDED_IMAGE = re.compile(r"data:image/[\w+]+;base64,([\w+/=]+)")

_MAX_LINES_DIFFED = 500  # difflib takes quadratic time
_DIFF_HEADER_LINES = 3  # `---`, `+++` and the first `@@`
_MAX_DIFF_LINES = 20
_MAX_DIFF_LINE_BYTES = 300
_MAX_DIFF_BYTES = 1500


def output_lines(outputs: list[Node]) -> list[str]:
    return [line.rstrip() for output in outputs for line in _output_text(output).splitlines()]


def diff(recorded: list[str], replayed: list[str]) -> str:
    """A short unified diff, from the first line that differs."""
    first = _first_difference(recorded, replayed)
    window = slice(max(0, first - 1), first + _MAX_LINES_DIFFED)
    lines = list(difflib.unified_diff(recorded[window], replayed[window], lineterm="", n=1))
    body = lines[_DIFF_HEADER_LINES:]
    shown = ["--- recorded", "+++ replayed"]
    for line in body[:_MAX_DIFF_LINES]:
        shown.append("…" if line.startswith("@@") else shorten(line, _MAX_DIFF_LINE_BYTES))
    if len(body) > _MAX_DIFF_LINES:
        shown.append("…")
    return shorten("\n".join(shown), _MAX_DIFF_BYTES)


def _first_difference(recorded: list[str], replayed: list[str]) -> int:
    for index, (old, new) in enumerate(zip(recorded, replayed, strict=False)):
        if old != new:
            return index
    return min(len(recorded), len(replayed))


def _output_text(output: Node) -> str:
    if output["output_type"] == "stream":
        prefix = "stderr: " if output.get("name") == "stderr" else ""
        return "".join(prefix + line for line in str(output["text"]).splitlines(keepends=True))
    if output["output_type"] == "error":
        # The traceback is left out, as the paths in it differ from machine to machine.
        return f"{output.get('ename')}: {output.get('evalue')}"
    data = output.get("data", {})
    metadata = output.get("metadata")
    if isinstance(metadata, dict) and KERNEL_TEXT in metadata:
        data = {**data, "text/plain": metadata[KERNEL_TEXT]}
    return "\n".join(_bundle_texts(data))


def _bundle_texts(data: Node) -> Iterator[str]:
    """Text for each representation in a MIME bundle, with readable text first."""
    is_chart = any(mime.startswith("application/vnd.") for mime in data)
    is_read = any(mime.startswith(_READ_TYPES) for mime in data)
    if "text/html" in data:
        yield page_text(mask_markup_ids(str(data["text/html"])))
    for mime in sorted(data, key=lambda mime: (mime != "text/plain", mime)):
        value = data[mime]
        if mime == "text/plain":
            if not is_read:
                yield mask_markup_string(str(value))
        elif is_json(mime) and not mime.startswith(_SCRIPT_TYPES):
            yield json.dumps(json.loads(canonical_json(value)), indent=1)
        elif mime in (*RASTER, "application/pdf"):
            # A chart is compared by its data. Its image is a preview, which Lab may have added.
            if not is_chart:
                with contextlib.suppress(ValueError):
                    yield from file_lines(base64.b64decode(str(value)))
        else:
            yield mask_markup_ids(_EMBEDDED_IMAGE.sub(_embedded_image_text, str(value)))


def _embedded_image_text(match: re.Match[str]) -> str:
    try:
        return "\n".join(file_lines(base64.b64decode(match[1])))
    except ValueError:
        return match[0]
