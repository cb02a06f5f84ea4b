"""Exports a session as one HTML page that runs no script and loads nothing."""

import html
import itertools
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import nbformat

from ...errors import ExtraMissing
from ...record.captions import attachment_label
from ...record.cells import Node
from ...record.ipynb import View
from ...reports.charts import ChartDrawer
from ...reports.displays import markdown_html, outputs_html
from ...reports.sanitizer import CONTENT_POLICY
from .snapshot import Snapshot
from .views import SETUP_CELL_ID, view_cells

_CELLS_PER_BATCH = 100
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
    style += files("jupyter_exec_agent.reports").joinpath("shared.css").read_text("utf-8")
    yield (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{CONTENT_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{html.escape(session.name or session.session_id)}</title>\n"
        f"<style>\n{HtmlFormatter().get_style_defs('.highlight')}\n{style}</style>\n"
        "</head>\n<body>\n<main>\n"
    ).encode()
    exporter = HTMLExporter(template_name="basic", raw_template=_TEMPLATE)
    language = {"name": "ipython3" if snapshot.is_python else session.language}
    charts = ChartDrawer()
    cells = (_with_safe_html(cell, charts) for cell in view_cells(snapshot, view))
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


def _with_safe_html(cell: Node, charts: ChartDrawer) -> Node:
    """A copy of the cell for the template, with everything but its code turned into safe HTML."""
    if cell["cell_type"] == "markdown":
        return {**cell, "source": markdown_html(cell["source"])}
    run = cell["metadata"].get("exec_agent", {})
    fragments = [
        outputs_html(cell["outputs"], charts),
        _attachments_html(run.get("attachments", [])),
    ]
    outputs = [
        {"output_type": "display_data", "metadata": {}, "data": {"text/html": fragment}}
        for fragment in fragments
    ]
    metadata = {"status": run.get("status", ""), "folded": cell["id"] == SETUP_CELL_ID}
    return {**cell, "metadata": metadata, "outputs": outputs}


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
