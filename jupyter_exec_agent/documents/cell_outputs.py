"""Collects a cell's outputs as any Jupyter client would.

A run's record will not do for a notebook: it has the agent's text, and a few kilobytes of a log.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from ..inkernel.formats import BOKEH_DOCUMENT, EXPRESSION
from ..inkernel.protocol import KEY
from ..outputs.bounds import one_line, valid_text
from ..outputs.bundles import Bundle
from ..outputs.stored_outputs import with_prompts
from ..outputs.widgets import VIEW
from ..record.records import RunRecord
from ..runs.output.collector import display_id_of
from ..settings import KiB, MiB
from .cells import MARK

MAX_TEXT_CHARS = MiB
MAX_DISPLAY_BYTES = 16 * MiB
MAX_OUTPUTS = 1000
_TAIL_CHARS = 16 * KiB


@dataclass
class _Output:
    kind: str
    content: dict[str, Any]
    display_id: str | None = None
    texts: list[str] = field(default_factory=list)


class CellOutputs:
    """The outputs of one cell's run, within limits. Code can send anything as a message."""

    def __init__(self) -> None:
        self._outputs: list[_Output] = []
        self._clears_on_next_output = False
        self._text_chars = 0
        self._display_bytes = 0
        self._tail = ""
        self._left_out_count = 0

    @property
    def can_be_updated(self) -> bool:
        return any(output.display_id for output in self._outputs)

    @property
    def is_cut_short(self) -> bool:
        return bool(self._tail or self._left_out_count)

    def on_message(self, kind: str, content: dict[str, Any]) -> None:
        if KEY in content:  # an Output widget has captured it
            return
        if kind == "clear_output":
            self._clears_on_next_output = bool(content.get("wait"))
            if not self._clears_on_next_output:
                self.clear()
            return
        if self._clears_on_next_output:
            self.clear()
        if kind == "stream":
            self._add_text(content.get("name") == "stderr", str(content.get("text", "")))
            return
        self._display_bytes += _size_of(content)
        has_room = self._display_bytes <= MAX_DISPLAY_BYTES and len(self._outputs) < MAX_OUTPUTS
        if has_room:
            self._outputs.append(_Output(kind, content, display_id_of(content)))
        else:
            self._left_out_count += 1

    def update(self, content: dict[str, Any]) -> bool:
        """Returns whether it has the display that this message replaces."""
        display_id = display_id_of(content)
        found = [
            output for output in self._outputs if display_id and output.display_id == display_id
        ]
        for output in found:
            growth = _size_of(content) - _size_of(output.content)
            if self._display_bytes + growth <= MAX_DISPLAY_BYTES:
                self._display_bytes += growth
                output.content = content
        return bool(found)

    def clear(self) -> None:
        self._outputs, self._tail = [], ""
        self._text_chars = self._display_bytes = self._left_out_count = 0
        self._clears_on_next_output = False

    def nodes(self, record: RunRecord) -> list[dict[str, Any]]:
        """In nbformat. It blocks."""
        nodes = [_node(output, record) for output in list(self._outputs)]
        if self.is_cut_short:
            note = f"[… output was left out here; {record.run_id} has more of it …]\n"
            nodes.append({"name": "stderr", "output_type": "stream", "text": note + self._tail})
        if record.error and all(node["output_type"] != "error" for node in nodes):
            error = record.error
            content = {"ename": error.type, "evalue": error.message}
            content |= {"traceback": error.as_text()}
            nodes.append(_node(_Output("error", content), record))
        return nodes

    def _add_text(self, is_stderr: bool, text: str) -> None:
        name = "stderr" if is_stderr else "stdout"
        last = self._outputs[-1] if self._outputs else None
        is_new = not (last and last.kind == "stream" and last.content["name"] == name)
        room = (
            0 if is_new and len(self._outputs) >= MAX_OUTPUTS else MAX_TEXT_CHARS - self._text_chars
        )
        if kept := text[:room]:
            if is_new:
                self._outputs.append(_Output("stream", {"name": name}))
            self._outputs[-1].texts.append(kept)
            self._text_chars += len(kept)
        self._tail = (self._tail + valid_text(text[room:][-_TAIL_CHARS:]))[-_TAIL_CHARS:]


def _size_of(content: dict[str, Any]) -> int:
    data = content.get("data")
    values = data.values() if isinstance(data, dict) else [content]
    return sum(len(v if isinstance(v, str) else json.dumps(v, default=str)) for v in values)


def _node(output: _Output, record: RunRecord) -> dict[str, Any]:
    """Its keys are in the order in which Jupyter saves them."""
    content = output.content
    if output.kind == "stream":
        text = valid_text("".join(output.texts))
        return {"name": content["name"], "output_type": "stream", "text": text}
    if output.kind == "error":
        lines = content.get("traceback") or []
        return {
            "ename": one_line(str(content.get("ename"))),
            "evalue": valid_text(str(content.get("evalue"))),
            "output_type": "error",
            "traceback": [
                with_prompts(valid_text(str(x)))
                for x in (lines if isinstance(lines, list) else [lines])
            ],
        }
    bundle = Bundle(content)
    if isinstance(view := bundle.data.get(VIEW), dict):  # its own text is that of its first moment
        shown_as = f"{VIEW}{view.get('model_id')}"
        if text := next((o.text for o in record.outputs if o.display_id == shown_as), ""):
            bundle.data["text/plain"] = text.removesuffix("\n")
    ours = (EXPRESSION, BOKEH_DOCUMENT)
    node: dict[str, Any] = {
        "data": {m: bundle.data[m] for m in sorted(bundle.data) if m not in ours}
    }
    if output.kind == "execute_result":
        node["execution_count"] = record.execution_count
    # The plugin draws an output that has this mark without trust, and without the network.
    metadata = {**bundle.metadata, MARK: {"run_id": record.run_id}}
    return {**node, "metadata": dict(sorted(metadata.items())), "output_type": output.kind}
