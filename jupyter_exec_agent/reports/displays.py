"""A notebook cell's outputs as HTML that needs no script, for the export of a session's record."""

import base64
import html
import io
import json
import re
from collections.abc import Sequence
from typing import Any

import nh3

from ..outputs.bundles import Bundle
from ..outputs.formulas import FORMULA
from ..outputs.html import markdown_parser
from ..outputs.mathml import typeset, typeset_in_html
from ..outputs.phrases import counted
from ..outputs.readings import File
from ..outputs.summaries import RASTER, summarize
from .charts import ChartDrawer, NotDrawn, is_chart
from .sanitizer import sanitize
from .tables import with_inline_styles

_MAX_ALT_CHARS = 200
# Of longer text, and of a cell with more outputs, only both ends are shown until a click.
_MAX_LINES = 40
_MAX_CHARS = 4000
_END_LINES = 10
_END_CHARS = 1000
_MAX_OUTPUTS = 30
_END_OUTPUTS = 5
_WHOLE_FORMULA = re.compile(r"\$[^$]+\$|\$\$[^$]+\$\$|\\begin\{[^$]+\}")
_LATEX_TABLE = "\\begin{tab"


def outputs_html(outputs: Sequence[dict[str, Any]], charts: ChartDrawer) -> str:
    parts = list(filter(None, (_output_html(output, charts) for output in outputs)))
    if len(parts) > _MAX_OUTPUTS:
        middle = parts[_END_OUTPUTS:-_END_OUTPUTS]
        parts[_END_OUTPUTS:-_END_OUTPUTS] = [_fold(len(middle), "output", "".join(middle))]
    return "".join(parts)


def markdown_html(markdown: str) -> str:
    return sanitize(markdown_parser(markdown, typeset).render(markdown))


def _output_html(output: dict[str, Any], charts: ChartDrawer) -> str:
    if output["output_type"] == "stream":
        return _text_html(output["text"], output["name"])
    if output["output_type"] == "error":
        return _text_html("\n".join(output["traceback"]) or output["evalue"], "error")
    content = _display_html(output["data"], charts)
    return f'<div class="output">{content}</div>' if content else ""


def _display_html(data: dict[str, Any], charts: ChartDrawer) -> str:
    """Empty for a display that only loads a library's scripts."""
    if data.keys() != {"text/plain"} and not any(mime.startswith("image/") for mime in data):
        bundle = Bundle({"data": data})
        if bundle.is_recognized and not bundle.file and not bundle.has_text:
            return ""
        if bundle.file and (chart := _chart_html(bundle.file, charts)):
            return chart
    return _static_html(data)


def _chart_html(file: File, charts: ChartDrawer) -> str | None:
    """A picture, or else a line that describes it. None if the file is no chart."""
    try:
        source = file.content()
    except ValueError:
        return None
    summary = summarize(io.BytesIO(source), file.mime, len(source)).line
    if not is_chart(summary):
        return None
    try:
        return f'<img alt="{html.escape(summary)}" src="{charts.draw(source)}">'
    except NotDrawn as reason:
        return _described(f"Not drawn here, because {reason}: {summary}")


def _static_html(data: dict[str, Any]) -> str:
    """The richest representation in a MIME bundle that needs no script."""
    if page := data.get("text/html"):
        safe = sanitize(with_inline_styles(page, page))
        if "<audio" in page or "<video" in page:
            safe += _described("Open the notebook to play this sound or video.")
        if "<img" in safe or nh3.clean(safe, tags=set()).strip():
            return sanitize(typeset_in_html(safe)) if "$" in safe or "\\begin" in safe else safe
    latex = data.get("text/latex", "").strip()
    if latex.startswith("$\\displaystyle"):  # SymPy may add a coarse picture of the same
        return _latex_html(latex)
    alt = html.escape(data.get("text/plain", "An image")[:_MAX_ALT_CHARS])
    for mime in RASTER:
        if mime in data:
            return f'<img alt="{alt}" src="data:{mime};base64,{html.escape(data[mime])}">'
    if "image/svg+xml" in data:  # as an image, an SVG runs no script and loads nothing
        encoded = base64.b64encode(data["image/svg+xml"].encode()).decode()
        return f'<img alt="{alt}" src="data:image/svg+xml;base64,{encoded}">'
    if "text/markdown" in data:
        return markdown_html(data["text/markdown"])
    if _LATEX_TABLE not in latex and (_WHOLE_FORMULA.fullmatch(latex) or FORMULA.search(latex)):
        return _latex_html(latex)
    if "application/json" in data:
        text = json.dumps(data["application/json"], indent=1, ensure_ascii=False)
        return _text_html(text, "plain")
    if text := data.get("text/plain") or latex:
        return _text_html(text, "plain")
    return _described("This output needs a script. Open the notebook to see it.")


def _latex_html(latex: str) -> str:
    if _WHOLE_FORMULA.fullmatch(latex):
        return sanitize(typeset(latex))
    return sanitize(typeset_in_html(html.escape(latex)))


def _described(text: str) -> str:
    return f'<p class="described">{html.escape(text)}</p>'


def _text_html(text: str, css_class: str) -> str:
    def block(part: str) -> str:
        return f'<pre class="{css_class}">\n{html.escape(part)}</pre>'

    lines = text.splitlines(keepends=True)
    if len(lines) <= _MAX_LINES and len(text) <= _MAX_CHARS:
        return block(text)
    head = "".join(lines[:_END_LINES])[:_END_CHARS]
    tail = "".join(lines[-_END_LINES:])[-_END_CHARS:]
    middle = text[len(head) : len(text) - len(tail)]
    if line_count := middle.count("\n"):
        return block(head) + _fold(line_count, "line", block(middle)) + block(tail)
    return block(head) + _fold(len(middle), "character", block(middle)) + block(tail)


def _fold(count: int, noun: str, content: str) -> str:
    label = f"Show {counted(count, f'more {noun}')}"
    return f'<details class="fold"><summary>{label}</summary>{content}</details>'
