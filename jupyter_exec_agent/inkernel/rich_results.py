"""Displays a result variable that holds a chart, a page or the like, so that it becomes a file."""

from __future__ import annotations

import base64
import contextlib
from typing import Any

from IPython.display import publish_display_data

from . import libraries
from .formats import RESULT_VARIABLE
from .request import CurrentRequest

_REPR_METHODS = {
    "text/html": "_repr_html_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "application/javascript": "_repr_javascript_",
}
_BUNDLE_METHOD = "_repr_mimebundle_"
# A frame's plain text says all that its HTML does, and matplotlib shows its figures itself.
_PLAIN_MODULES = ("pandas.DataFrame", "pandas.core.", "polars.", "matplotlib.")


def display_result_variables(shell: Any, current: CurrentRequest) -> None:
    def after_cell(outcome: Any) -> None:
        watch = current.state.watch
        if watch and current.setup and not current.state.cell_depth and watch.assigned:
            # The run has its result as text whatever happens here, so nothing may fail it.
            with contextlib.suppress(Exception):
                value = shell.user_ns[watch.name]
                if value is current.state.value:  # it was shown as the last expression
                    publish_display_data({}, {RESULT_VARIABLE: True})
                else:
                    _display(value, shell, current.setup["max_result_bytes"])

    shell.events.register("post_run_cell", after_cell)


def _display(value: Any, shell: Any, max_result_bytes: int) -> None:
    data, metadata = _rich_formats(value)
    is_long_markup = (
        isinstance(value, str) and len(value) > max_result_bytes and value.lstrip().startswith("<")
    )
    if data or is_long_markup or type(value).__module__.startswith("sympy."):
        data.setdefault("text/plain", shell.display_formatter.formatters["text/plain"](value))
        libraries.add_formats(value, data, metadata)
        publish_display_data(data, {**metadata, RESULT_VARIABLE: True})


def _rich_formats(value: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """IPython's formatter would let the value publish displays of its own, and print its errors."""
    kind = type(value)
    if f"{kind.__module__}.{kind.__name__}".startswith(_PLAIN_MODULES):
        return {}, {}
    data: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    if hasattr(kind, _BUNDLE_METHOD):
        bundle = getattr(value, _BUNDLE_METHOD)(include=None, exclude=None) or {}
        data, metadata = bundle if isinstance(bundle, tuple) else (bundle, {})
    data = dict(data)
    for mime, method in _REPR_METHODS.items():
        if mime not in data and hasattr(kind, method):
            content = getattr(value, method)()
            data[mime] = content[0] if isinstance(content, tuple) else content
    return {mime: _as_json(item) for mime, item in data.items() if item is not None}, dict(metadata)


def _as_json(content: Any) -> Any:
    return base64.b64encode(content).decode() if isinstance(content, bytes) else content
