"""Exports a session as one HTML page that runs no script and loads nothing."""

import base64
import html
import itertools
import json
import re
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import nbformat
import nh3

from ...errors import ExtraMissing
from ...outputs.html import markdown_to_html
from ...record.captions import attachment_label
from ...record.cells import Node
from ...record.ipynb import View
from .snapshot import Snapshot
from .views import SETUP_CELL_ID, view_cells

_CELLS_PER_BATCH = 100
_MAX_ALT_CHARS = 200
_CONTENT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_RASTER_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEMPLATE = """
{%- extends 'base/null.j2' -%}
{%- block markdowncell -%}<div class="about">{{ cell.source | safe }}</div>{%- endblock -%}
{%- block codecell -%}
<section class="cell {{ cell.metadata.get('status', '') }}" id="{{ cell.id }}">
<span class="count">[{{ cell.execution_count or ' ' }}]</span>
{%- if cell.metadata.get('folded') %}<details><summary>Set-up</summary>{% endif -%}
{{ cell.source | highlight_code(metadata=cell.metadata) | safe }}
{%- if cell.metadata.get('folded') %}</details>{% endif -%}
{%- for output in cell.outputs %}{{ output.data['text/html'] | safe }}{% endfor -%}
</section>
{% endblock -%}
"""


def render_html(snapshot: Snapshot, view: View) -> Iterator[bytes]:
    try:
        from nbconvert import HTMLExporter
        from pygments.formatters import HtmlFormatter  # type: ignore[import-untyped]
    except ImportError:
        raise ExtraMissing(
            "format: HTML needs nbconvert, which is not installed.",
            "Install jupyter-exec-agent[html] beside the server, or choose another format.",
        ) from None
    session = snapshot.session
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    yield (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{html.escape(session.name or session.session_id)}</title>\n"
        f"<style>\n{HtmlFormatter().get_style_defs('.highlight')}\n{style}</style>\n"
        "</head>\n<body>\n<main>\n"
    ).encode()
    exporter = HTMLExporter(template_name="basic", raw_template=_TEMPLATE)
    language = {"name": "ipython3" if snapshot.is_python else session.language}
    cells = map(_with_safe_html, view_cells(snapshot, view))
    while batch := list(itertools.islice(cells, _CELLS_PER_BATCH)):
        notebook = {
            "cells": batch,
            "metadata": {"language_info": language},
            "nbformat": 4,
            "nbformat_minor": 5,
        }
        body, _ = exporter.from_notebook_node(nbformat.from_dict(notebook))
        yield body.encode()
    yield f"{_packages_html(session.environment)}</main>\n</body>\n</html>\n".encode()


def _with_safe_html(cell: Node) -> Node:
    """A copy of the cell for the template, with everything but its code turned into safe HTML."""
    if cell["cell_type"] == "markdown":
        return {**cell, "source": _markdown_html(cell["source"])}
    run = cell["metadata"].get("exec_agent", {})
    fragments = [*map(_output_html, cell["outputs"]), _attachments_html(run.get("attachments", []))]
    outputs = [
        {"output_type": "display_data", "metadata": {}, "data": {"text/html": fragment}}
        for fragment in fragments
    ]
    metadata = {"status": run.get("status", ""), "folded": cell["id"] == SETUP_CELL_ID}
    return {**cell, "metadata": metadata, "outputs": outputs}


def _output_html(output: Node) -> str:
    if output["output_type"] == "stream":
        return _text_html(output["text"], output["name"])
    if output["output_type"] == "error":
        return _text_html("\n".join(output["traceback"]) or output["evalue"], "error")
    return f'<div class="output">{_bundle_html(output["data"])}</div>'


def _bundle_html(data: Node) -> str:
    """The richest representation in a MIME bundle that needs no script."""
    if "text/html" in data:
        safe = _sanitize(data["text/html"])
        has_content = "<img" in safe or nh3.clean(safe, tags=set()).strip()
        if has_content:
            return safe
    alt = html.escape(data.get("text/plain", "An image")[:_MAX_ALT_CHARS])
    for mime in _RASTER_TYPES:
        if mime in data:
            return f'<img alt="{alt}" src="data:{mime};base64,{html.escape(data[mime])}">'
    if "image/svg+xml" in data:  # as an image, an SVG runs no script and loads nothing
        encoded = base64.b64encode(data["image/svg+xml"].encode()).decode()
        return f'<img alt="{alt}" src="data:image/svg+xml;base64,{encoded}">'
    if "text/markdown" in data:
        return _markdown_html(data["text/markdown"])
    if "application/json" in data:
        return _text_html(
            json.dumps(data["application/json"], indent=1, ensure_ascii=False), "plain"
        )
    text = data.get("text/plain") or data.get("text/latex")
    return _text_html(text or f"[{', '.join(data)}: open the notebook to see it]", "plain")


def _markdown_html(markdown: str) -> str:
    """Relative URLs are dropped, because the page stands alone."""
    return markdown_to_html(markdown, lambda *_: None)


def _sanitize(text: str) -> str:
    def filter_attribute(tag: str, attribute: str, value: str) -> str | None:
        if attribute == "src":
            return value if value.startswith("data:image/") else None
        if attribute in ("href", "cite"):
            return value if re.match(r"https?://|mailto:", value) else None
        return value

    schemes = {"data", "http", "https", "mailto"}
    return nh3.clean(text, attribute_filter=filter_attribute, url_schemes=schemes)


def _text_html(text: str, css_class: str) -> str:
    return f'<pre class="{css_class}">\n{html.escape(text)}</pre>'


def _attachments_html(attachments: list[Node]) -> str:
    rows = "".join(
        f"<li><code>{html.escape(attachment_label(attachment['path']))}</code> "
        f"{html.escape(attachment['summary'])}<br><code>sha256 {attachment['sha256']}</code></li>"
        for attachment in attachments
    )
    return _details_html(f"Attachments: {len(attachments)}", f"<ul>{rows}</ul>") if rows else ""


def _packages_html(environment: dict[str, Any]) -> str:
    packages = environment.get("packages") or {}
    listed = html.escape(", ".join(f"{name} {version}" for name, version in packages.items()))
    return _details_html(f"Packages: {len(packages)}", f"<p>{listed}</p>") if packages else ""


def _details_html(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>{body}</details>\n"
