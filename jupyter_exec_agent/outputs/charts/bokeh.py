"""What a Bokeh, HoloViews or Panel document shows."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from ..html_text import html_to_text, page_text
from ..phrases import abridged, counted, describe_axis, distinct, joined, titled
from .bokeh_document import Document, Json, label_text, unescaped
from .stacks import in_order, is_number, missing_note

_PLOTS = ("Figure", "Plot", "GMap", "GMapPlot")
_MARKUP = ("Div", "Paragraph", "PreText", "panel.models.markup.HTML")
# The sides of a plot on which each axis can be, and the glyph attributes that are drawn along it.
_AXES = {
    "x": (("below", "above"), ("x", "x0", "x1", "x2", "left", "right")),
    "y": (("left", "right"), ("y", "y0", "y1", "y2", "top", "bottom")),
}
# More would not fit in a summary.
_MAX_PARTS = 20
_MAX_SERIES = 1000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def summarize(document: Document) -> str:
    parts = []
    for model in document.models.values():
        if part := _describe(document, model):
            parts.append(part)
        if len(parts) == _MAX_PARTS:
            break
    plots = sum(model["name"] in _PLOTS for model in document.models.values())
    if plots == len(parts) == 1:
        return f"Bokeh {parts[0]}"
    return joined(
        [f"Bokeh layout with {counted(plots, 'chart')}" if plots else "Bokeh page", *parts]
    )


def markup_text(document: Document) -> str:
    """The text and tables between a layout's plots."""
    models = (model for model in document.models.values() if model["name"] in _MARKUP)
    return _text_of(
        "<div>".join(unescaped(document.attributes(model).get("text")) for model in models)
    )


def _text_of(html: str) -> str:
    return page_text(html).replace(" ¶", "")  # Panel ends each heading with a link to itself


def _describe(document: Document, model: Json) -> str:
    name = model["name"]
    attributes = document.attributes(model)
    if name in _PLOTS:
        return _describe_plot(document, attributes)
    if name in _MARKUP:
        first_line = _text_of(unescaped(attributes.get("text"))).partition("\n")[0]
        return first_line and titled("text", first_line)
    if name.endswith(("DataTable", "DataTabulator")):
        return f"table of {abridged(document.columns(attributes.get('source')))}"
    if "title" in attributes and "value" in attributes:  # a widget
        kind = titled(name.rpartition(".")[2], html_to_text(label_text(attributes["title"])))
        value = attributes["value"]
        return (
            f"{kind} at {abridged([str(value)])}" if isinstance(value, str | int | float) else kind
        )
    return ""


def _describe_plot(document: Document, plot: Json) -> str:
    title = plot.get("title")
    text = document.attributes(title).get("text") if isinstance(title, dict) else title
    renderers = plot.get("renderers", [])[:_MAX_SERIES]
    labels = dict(_legend_labels(document, plot))
    series = []
    for renderer in renderers:
        kind = _describe_renderer(document, renderer)
        label = labels.get(renderer["id"])
        series.append(f"{distinct(label)} ({kind})" if label else kind)
    return joined(
        [
            titled("chart", label_text(text)),
            *(_describe_axis(document, plot, renderers, axis) for axis in _AXES),
            f"series: {abridged(series)}" if series else "no series",
        ]
    )


def _legend_labels(document: Document, plot: Json) -> Iterator[tuple[str, str]]:
    """The id of each renderer that has a legend entry to itself, and the entry's text."""
    for side in ("center", "right", "left", "above", "below"):
        for annotation in plot.get(side, [])[:_MAX_PARTS]:
            for item in document.attributes(annotation).get("items", [])[:_MAX_SERIES]:
                entry = document.attributes(item)
                if "index" not in entry and "value" in entry.get("label", {}):
                    for renderer in entry.get("renderers", [])[:_MAX_PARTS]:
                        yield renderer["id"], label_text(entry["label"]["value"])


def _describe_renderer(document: Document, renderer: Any) -> str:
    glyph = document.name(document.attributes(renderer).get("glyph"))
    kind = (glyph or document.name(renderer).removesuffix("Renderer")).lower()
    column: Any = next(iter(_drawn_columns(document, renderer).values()), {})
    if isinstance(column, list):
        return f"{kind} of {len(column)}"
    return f"{kind} of {column['shape'][0]}" if "shape" in column else kind


def _drawn_columns(document: Document, renderer: Any) -> Json:
    """A renderer's data, or nothing if the browser filters it before it draws."""
    attributes = document.attributes(renderer)
    row_filter = document.name(document.attributes(attributes.get("view")).get("filter"))
    return (
        document.columns(attributes.get("data_source")) if row_filter in ("", "AllIndices") else {}
    )


def _describe_axis(document: Document, plot: Json, renderers: list[Any], axis: str) -> str:
    sides, keys = _AXES[axis]
    beside = (model for side in sides for model in plot.get(side, []))
    drawn = next((model for model in beside if document.name(model).endswith("Axis")), None)
    label = document.attributes(drawn).get("axis_label")
    values: list[Any] = []
    is_stacked = False
    for renderer in renderers:
        if document.attributes(renderer).get(f"{axis}_range_name", "default") != "default":
            continue  # it is drawn along a second axis
        coordinates = _coordinates(document, renderer, keys)
        if coordinates is None:  # the range of the other series alone would mislead
            values = []
            break
        values += coordinates
        glyph = document.attributes(document.attributes(renderer).get("glyph"))
        is_stacked |= any(
            document.name(glyph[k].get("expr")) == "Stack" for k in keys if k in glyph
        )
    notes = ["stacked" if is_stacked and values else "", "" if is_stacked else missing_note(values)]
    if document.name(plot.get(f"{axis}_scale")) == "LogScale":
        notes.append("log")
    values = in_order(values, document.attributes(plot.get(f"{axis}_range")).get("factors", []))
    if document.name(drawn) == "DatetimeAxis":
        values = _first_and_last_dates(values)
    return describe_axis(axis, label_text(label), values, notes)


def _coordinates(document: Document, renderer: Any, keys: tuple[str, ...]) -> list[Any] | None:
    """None if we cannot tell where the renderer draws."""
    glyph = document.attributes(document.attributes(renderer).get("glyph"))
    columns = _drawn_columns(document, renderer)
    specs = [glyph[key] for key in keys if key in glyph]
    if not specs or "image" in glyph or "radius" in glyph:  # only a corner or a centre is given
        return None
    coordinates = []
    for spec in specs:
        values = _values_of(document, spec, columns)
        if values is None or "transform" in spec:
            return None
        coordinates += values
    return coordinates


def _values_of(document: Document, spec: Json, columns: Json) -> list[Any] | None:
    """Of a constant, a column, or a stack of columns. None for any other expression."""
    if "value" in spec:
        return [spec["value"]]
    if document.name(spec.get("expr")) != "Stack":
        return document.values(columns.get(spec.get("field", "")))
    layers = []
    for field in document.attributes(spec["expr"]).get("fields", []):
        layer = document.values(columns.get(field))
        if layer is None:
            return None
        layers.append(layer)
    rows = zip(*layers, strict=False)
    return [sum(row) for row in rows if all(map(is_number, row))] if layers else [0]


def _first_and_last_dates(values: list[Any]) -> list[str]:
    """Bokeh gives a time in milliseconds."""
    times = [value for value in values if is_number(value)]
    ends = (min(times), max(times)) if times else ()
    return [str(_EPOCH + timedelta(milliseconds=time)).removesuffix("+00:00") for time in ends]
