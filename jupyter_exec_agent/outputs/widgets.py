"""Widgets as text. Their state travels in comm messages, apart from the output that shows them."""

from typing import Any

from .bounds import one_line
from .html_text import html_to_text

VIEW = "application/vnd.jupyter.widget-view+json"
_KEPT_KEYS = ("children", "description", "value", "max", "index", "_options_labels")
_MAX_WIDGETS = 2000
_MAX_VALUE_CHARS = 2000
_MAX_TEXT_CHARS = 500
_MAX_DEPTH = 3
_MAX_CHILDREN = 10


class Widgets:
    """The part of each widget's state that its text needs, for the latest widgets of a kernel."""

    def __init__(self) -> None:
        self._states: dict[str, dict[str, Any]] = {}

    def update(self, content: dict[str, Any]) -> bool:
        """Take the content of a `comm_open` or `comm_msg`. True if some text may have changed."""
        data = content.get("data")
        state = data.get("state") if isinstance(data, dict) else None
        if not isinstance(state, dict):
            return False
        kept = {key: state[key] for key in _KEPT_KEYS if key in state}
        if isinstance(kept.get("value"), str):
            kept["value"] = kept["value"][:_MAX_VALUE_CHARS]
        if kept:
            self._states.setdefault(str(content.get("comm_id")), {}).update(kept)
        if len(self._states) > _MAX_WIDGETS:
            del self._states[next(iter(self._states))]
        return bool(kept)

    def text(self, model_id: str, depth: int = 0) -> str:
        """One line with the widget's description and value, and its children's."""
        state = self._states.get(model_id.removeprefix("IPY_MODEL_"), {})
        value = state.get("value")
        labels = state.get("_options_labels")  # a selection has these and an index, not a value
        index = state.get("index")
        if isinstance(labels, list) and isinstance(index, int) and 0 <= index < len(labels):
            value = labels[index]
        parts = [str(state.get("description", ""))]
        if isinstance(value, int | float) and isinstance(state.get("max"), int | float):
            parts.append(f"[{value:g}/{state['max']:g}]")
        elif value is not None:
            parts.append(html_to_text(str(value)))
        if depth < _MAX_DEPTH and isinstance(state.get("children"), list):
            children = state["children"][:_MAX_CHILDREN]
            parts += [self.text(str(child), depth + 1) for child in children]
        return one_line(" ".join(parts), _MAX_TEXT_CHARS)
