"""Describes the outputs that a person's notebook holds, and a notebook as text for a diff."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from .bounds import one_line, valid_text
from .terminal import fold

_KINDS = (
    ("image/", "image"),
    ("application/vnd.plotly", "chart"),
    ("application/vnd.vega", "chart"),
    ("application/vnd.jupyter.widget", "widget"),
)


def headline(output: dict[str, Any]) -> str:
    """A few words on one output, whose lines are joined."""
    if output["output_type"] == "error":
        return one_line(fold(f"{output.get('ename')}: {output.get('evalue')}"))
    if output["output_type"] == "stream":
        return _first_line(output["text"])
    data = output.get("data", {})
    for prefix, kind in _KINDS:
        if any(mime.startswith(prefix) for mime in data):
            return kind
    if "<table" in str(data.get("text/html", "")):
        return "table"
    return _first_line(str(data.get("text/plain", ""))) or ", ".join(map(one_line, data))


def headlines(outputs: Sequence[dict[str, Any]]) -> str:
    return "; ".join(dict.fromkeys(filter(None, map(headline, outputs[:5]))))


def with_prompts(traceback: str) -> str:
    """A kernel names a cell by its execution count, which would pass for its number."""
    return re.sub(r"\bCell (\d+)(?=, line )", r"Cell In[\1]", traceback)


def notebook_as_text(content: bytes) -> str | None:
    """Sources as they are, and a line for all else, which differs if anything in it does.

    None if it is not a notebook in format 4.
    """
    try:
        notebook = json.loads(content)
        lines = []
        for cell in notebook.pop("cells"):
            source, outputs = "".join(cell.pop("source")), cell.pop("outputs", [])
            lines += [f"# %% [{cell.pop('cell_type')}] {_brief(cell)}".rstrip(), source]
            for output in outputs:
                lines.append(f"# Output: {headline(_with_text(output))} ({_digest(output)})")
            lines.append("")
        return valid_text("\n".join([*lines, f"# Notebook: {_brief(notebook)}\n"]))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def _first_line(text: str) -> str:
    lines = fold(text[:2000]).strip().splitlines()
    return one_line(lines[0]) + (" …" if len(lines) > 1 else "") if lines else ""


def _with_text(output: dict[str, Any]) -> dict[str, Any]:
    data = dict(output.get("data", {}))
    data["text/plain"] = "".join(data.get("text/plain", ""))
    return {**output, "text": "".join(output.get("text", "")), "data": data}


def _brief(fields: dict[str, Any]) -> str:
    given = {key: value for key, value in sorted(fields.items()) if value not in (None, {})}
    text = " ".join(f"{key}={json.dumps(given[key], ensure_ascii=False)}" for key in given)
    return text if len(text) <= 200 else f"{text[:180]}… ({_digest(fields)})"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]
