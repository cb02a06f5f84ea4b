"""Adds what the server cannot learn from the displays of SymPy, Bokeh and HoloViews.

It also displays what Bokeh and Plotly would open in a browser. Nothing here runs until code
imports one of them.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Callable
from typing import Any

from IPython.display import publish_display_data

from . import patches
from .formats import BOKEH_DOCUMENT, EXPRESSION
from .protocol import KEY, DisplayNotes

Formats = dict[str, Any]
Addition = Callable[[Any, Formats, Formats], None]
"""Takes a value, and adds to the data and the metadata of its display."""

_BOKEH_NOTEBOOK_TYPE = "exec-agent"
_CONTAINERS = (list, tuple, set, frozenset, dict)
_MAX_DEPTH = 10
_MAX_MEMBERS = 1000  # as many as IPython shows


def observe(shell: Any) -> None:
    for module, addition in _ADDITIONS.items():
        patches.call_after_import(module, _formatter_patch(shell, addition))
    # Nobody is there to look at a browser. Bokeh still writes the file of `output_file`.
    os.environ.setdefault("BOKEH_BROWSER", "none")
    patches.call_after_import("bokeh.io", lambda: _catch_bokeh_show(shell))
    patches.call_after_import("plotly.io._renderers", _catch_plotly_show)


def add_formats(value: Any, data: Formats, metadata: Formats) -> None:
    """For a display that IPython's formatter did not make."""
    for module, addition in _ADDITIONS.items():
        if module in sys.modules:
            with contextlib.suppress(Exception):
                addition(value, data, metadata)


def _formatter_patch(shell: Any, addition: Addition) -> Callable[[], None]:
    def format_and_add(original: patches.Function, value: Any, *args: Any, **kwargs: Any) -> Any:
        data, metadata = original(value, *args, **kwargs)
        if data:
            with contextlib.suppress(Exception):  # the library's own display is still good
                addition(value, data, metadata)
        return data, metadata

    return lambda: patches.wrap_display_format(shell, format_and_add)


def _add_expression(value: Any, data: Formats, metadata: Formats) -> None:
    """After `init_printing()`, a formula's text is a drawing, with exponents on a line above."""
    is_typeset = any(mime in data for mime in ("text/latex", "image/png", "image/svg+xml"))
    may_be_drawing = is_typeset or "\n" in data.get("text/plain", "")
    if not may_be_drawing or not _is_math(value, _MAX_DEPTH):
        return
    if is_typeset or _has_sympy(value):
        data[EXPRESSION] = sys.modules["sympy"].sstr(value, full_prec=False)


def _is_math(value: Any, depth: int) -> bool:
    if type(value) in _CONTAINERS:
        is_small = depth > 0 and len(value) <= _MAX_MEMBERS
        return is_small and all(_is_math(member, depth - 1) for member in _members(value))
    return isinstance(value, (int, float)) or _has_sympy(value)


def _has_sympy(value: Any) -> bool:
    if type(value) in _CONTAINERS:
        return any(map(_has_sympy, _members(value)))
    return isinstance(value, sys.modules["sympy.printing.defaults"].Printable)


def _members(container: Any) -> Any:
    return container.items() if isinstance(container, dict) else container


def _add_bokeh_document(value: Any, data: Formats, metadata: Formats) -> None:
    """As a cell's value, a plot shows only a list of its attributes."""
    if isinstance(value, sys.modules["bokeh.models"].LayoutDOM):
        # Bokeh's `embed` functions would put the plot in a document, and a later `show` would fail.
        serializer = sys.modules["bokeh.core.serialization"].Serializer(deferred=False)
        data[BOKEH_DOCUMENT] = _bokeh_json({"roots": [serializer.encode(value)]})


def _bokeh_json(document: Formats) -> str:
    versioned = {"version": sys.modules["bokeh"].__version__, "title": "", **document}
    return json.dumps({"document": versioned}, separators=(",", ":"))


def _add_holoviews_summary(value: Any, data: Formats, metadata: Formats) -> None:
    """With the matplotlib backend, the display holds only pixels."""
    is_image = data.get("text/html", "").startswith("<img")
    if is_image and isinstance(value, sys.modules["holoviews.core"].Dimensioned):
        title = value.opts.get().kwargs.get("title") or value.label
        heading = f'HoloViews chart "{title}"' if title else "HoloViews chart"
        metadata[KEY] = DisplayNotes(summary=f"{heading}; {value!r}")


_ADDITIONS: dict[str, Addition] = {
    "sympy": _add_expression,
    "bokeh.models": _add_bokeh_document,
    "holoviews": _add_holoviews_summary,
}


def _catch_bokeh_show(shell: Any) -> None:
    """Without `output_notebook()`, `show` only writes a temporary file for a browser."""

    def use_our_hook() -> None:
        state = sys.modules["bokeh.io.state"].curstate()
        if not state.notebook:  # at first, and after `reset_output()`
            state.output_notebook(_BOKEH_NOTEBOOK_TYPE)

    with contextlib.suppress(Exception):  # the import must work with any version of Bokeh
        notebook = sys.modules["bokeh.io.notebook"]
        notebook.install_notebook_hook(
            _BOKEH_NOTEBOOK_TYPE, notebook.load_notebook, _show_bokeh, notebook.show_app
        )
        use_our_hook()
        patches.add_pre_execute_hook(shell, use_our_hook)


def _catch_plotly_show() -> None:
    with contextlib.suppress(Exception):  # the import must work with any version of Plotly
        patches.replace_plotly_browsers()


def _show_bokeh(plot: Any, state: Any, notebook_handle: Any) -> None:
    from bokeh.embed import json_item
    from bokeh.embed.util import standalone_docs_json

    output_dir = os.path.realpath(os.environ.get("EXEC_OUTPUT_DIR", os.devnull))
    if state.file and os.path.realpath(state.file.filename).startswith(output_dir + os.sep):
        return  # the file that `show` goes on to write is an attachment already
    if isinstance(plot, (list, tuple)):
        (document,) = standalone_docs_json(plot).values()
    else:
        document = json_item(plot)["doc"]
    publish_display_data({BOKEH_DOCUMENT: _bokeh_json(dict(document))})
