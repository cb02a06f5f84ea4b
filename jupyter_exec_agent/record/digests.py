"""Canonical JSON, its SHA-256 digests, and the hash chain that links them.

A digest must survive what JupyterLab or nbformat does to a notebook that it opens and saves.
docs/formats.md has the rules, which are a released format.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from ..outputs.bundles import is_json
from .cells import Node

CHAIN_START = "0" * 64
_MAX_DOUBLE = 1e308


def canonical_json(value: Any) -> bytes:
    return json.dumps(_normalize_numbers(value), sort_keys=True, separators=(",", ":")).encode()


def json_digest(value: Any) -> str:
    return hashlib.sha256(canonical_json(value)).hexdigest()


def extend_chain(head: str, entry: str) -> str:
    """The head of a hash chain after one more entry."""
    return hashlib.sha256(f"{head}{entry}".encode()).hexdigest()


def chain_head(entries: Iterable[str]) -> str:
    head = CHAIN_START
    for entry in entries:
        head = extend_chain(head, entry)
    return head


def cell_digest(cell: Node) -> str:
    """Covers a cell's content, but not an editor's metadata or how the file splits its lines."""
    content = {**cell, "source": join_lines(cell["source"])}
    content["metadata"] = cell["metadata"].get("exec_agent")
    if content.get("attachments") == {}:
        del content["attachments"]
    if "outputs" in cell:
        content["outputs"] = normalize_outputs(cell["outputs"])
    return json_digest(content)


def join_lines(text: Any) -> Any:
    """nbformat may store a string as the list of its lines."""
    return "".join(text) if isinstance(text, list) else text


def normalize_outputs(outputs: list[Node]) -> list[Node]:
    """Copies with their lines joined. Adjacent outputs of one stream are merged, as in Lab."""
    normalized: list[Node] = []
    for original in outputs:
        output = dict(original)
        if "data" in output:
            output["data"] = {
                mime: value if is_json(mime) else join_lines(value)
                for mime, value in output["data"].items()
            }
        if output["output_type"] == "stream":
            output["text"] = join_lines(output["text"])
            if normalized and _equal_but_for_text(normalized[-1], output):
                output["text"] = normalized.pop()["text"] + output["text"]
        normalized.append(output)
    return normalized


def _equal_but_for_text(first: Node, second: Node) -> bool:
    return {**first, "text": ""} == {**second, "text": ""}


def _normalize_numbers(value: Any) -> Any:
    """Round numbers as JavaScript does: a browser keeps each as a double, and saves 1.0 as 1."""
    if isinstance(value, dict):
        return {key: _normalize_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_normalize_numbers(item) for item in value]
    if type(value) in (int, float) and abs(value) < _MAX_DOUBLE:
        return int(float(value)) if float(value).is_integer() else value
    return value
