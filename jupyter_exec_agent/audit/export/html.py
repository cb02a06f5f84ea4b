"""A session as one HTML page that runs no script and loads nothing."""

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
from ...record.cells import Node
from ...record.ipynb import View
from .views import Snapshot

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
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


def page(snapshot: Snapshot, view: View) -> Iterator[bytes]:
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
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{html.escape(session.name or session.session_id)}</title>\n"
        f"<style>\n{HtmlFormatter().get_style_defs('.highlight')}\n{style}</style>\n"
        "</head>\n<body>\n<main>\n"
    ).encode()
    exporter = HTMLExporter(template_name="basic", raw_template=_TEMPLATE)
    language = {"name": "ipython3" if snapshot.is_python else session.language}
    made = map(_inert, snapshot.cells(view))
    while batch := list(itertools.islice(made, 100)):
        notebook = {"cells": batch, "metadata": {"language_info": language}}
        notebook = nbformat.from_dict({**notebook, "nbformat": 4, "nbformat_minor": 5})
        yield exporter.from_notebook_node(notebook)[0].encode()
    yield f"{_environment(session.environment)}</main>\n</body>\n</html>\n".encode()


def _inert(cell: Node) -> Node:
    """The cell with all but its code as safe HTML."""
    if cell["cell_type"] == "markdown":
        return {**cell, "source": markdown_to_html(cell["source"], lambda *_: None)}
    facts = cell["metadata"].get("exec_agent", {})
    shown = [*map(_output, cell["outputs"]), _attachments(facts.get("attachments", []))]
    outputs = [
        {"output_type": "display_data", "metadata": {}, "data": {"text/html": text}}
        for text in shown
    ]
    metadata = {"status": facts.get("status", ""), "folded": cell["id"] == "set-up"}
    return {**cell, "metadata": metadata, "outputs": outputs}


def _output(output: Node) -> str:
    if output["output_type"] == "stream":
        return _text(output["text"], output["name"])
    if output["output_type"] == "error":
        return _text("\n".join(output["traceback"]) or output["evalue"], "error")
    return f'<div class="output">{_rich(output["data"])}</div>'


def _rich(data: Node) -> str:
    """The best form that needs no script."""
    if "text/html" in data:
        safe = _sanitize(data["text/html"])
        if "<img" in safe or nh3.clean(safe, tags=set()).strip():
            return safe
    alt = html.escape(data.get("text/plain", "An image")[:200])
    for mime in _IMAGES:
        if mime in data:
            return f'<img alt="{alt}" src="data:{mime};base64,{html.escape(data[mime])}">'
    if "image/svg+xml" in data:  # as an image, an SVG runs no script and loads nothing
        encoded = base64.b64encode(data["image/svg+xml"].encode()).decode()
        return f'<img alt="{alt}" src="data:image/svg+xml;base64,{encoded}">'
    if "text/markdown" in data:
        return markdown_to_html(data["text/markdown"], lambda *_: None)
    if "application/json" in data:
        return _text(json.dumps(data["application/json"], indent=1, ensure_ascii=False), "plain")
    text = data.get("text/plain") or data.get("text/latex")
    return _text(text or f"[{', '.join(data)}: open the notebook to see it]", "plain")


def _sanitize(text: str) -> str:
    def keep(tag: str, attribute: str, value: str) -> str | None:
        if attribute == "src":
            return value if value.startswith("data:image/") else None
        if attribute in ("href", "cite"):
            return value if re.match(r"https?://|mailto:", value) else None
        return value

    schemes = {"data", "http", "https", "mailto"}
    return nh3.clean(text, attribute_filter=keep, url_schemes=schemes)


def _text(text: str, kind: str) -> str:
    return f'<pre class="{kind}">\n{html.escape(text)}</pre>'


def _attachments(attachments: list[Node]) -> str:
    rows = "".join(
        f"<li><code>{html.escape(found['path'].split('/', 3)[-1])}</code> "
        f"{html.escape(found['summary'])}<br><code>sha256 {found['sha256']}</code></li>"
        for found in attachments
    )
    return _folded(f"Attachments: {len(attachments)}", f"<ul>{rows}</ul>") if rows else ""


def _environment(environment: dict[str, Any]) -> str:
    packages = environment.get("packages") or {}
    listed = html.escape(", ".join(f"{name} {version}" for name, version in packages.items()))
    return _folded(f"Packages: {len(packages)}", f"<p>{listed}</p>") if packages else ""


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>{body}</details>\n"
