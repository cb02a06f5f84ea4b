"""Widgets as text. Their state travels in comm messages, apart from the output that shows them."""

from typing import Any

from .bounds import one_line
from .html import html_to_text

VIEW = "application/vnd.jupyter.widget-view+json"
_KEPT = ("children", "description", "value", "max", "index", "_options_labels")
_MAX_WIDGETS = 2000


class Widgets:
    def __init__(self) -> None:
        self._states: dict[str, dict[str, Any]] = {}

    def update(self, content: dict[str, Any]) -> bool:
        """Take the content of a `comm_open` or `comm_msg`. True if some text may have changed."""
        data = content.get("data")
        state = data.get("state") if isinstance(data, dict) else None
        kept = {key: state[key] for key in _KEPT if key in state} if isinstance(state, dict) else {}
        if isinstance(kept.get("value"), str):
            kept["value"] = kept["value"][:2000]
        if kept:
            self._states.setdefault(str(content.get("comm_id")), {}).update(kept)
        if len(self._states) > _MAX_WIDGETS:
            del self._states[next(iter(self._states))]
        return bool(kept)

    def text(self, model_id: str, depth: int = 0) -> str:
        state = self._states.get(model_id.removeprefix("IPY_MODEL_"), {})
        value, labels, index = state.get("value"), state.get("_options_labels"), state.get("index")
        if isinstance(labels, list) and isinstance(index, int) and 0 <= index < len(labels):
            value = labels[index]
        parts = [str(state.get("description", ""))]
        if isinstance(value, int | float) and isinstance(state.get("max"), int | float):
            parts.append(f"[{value:g}/{state['max']:g}]")
        elif value is not None:
            parts.append(html_to_text(str(value)))
        if depth < 3 and isinstance(state.get("children"), list):
            parts += [self.text(str(child), depth + 1) for child in state["children"][:10]]
        return one_line(" ".join(parts), 500)
