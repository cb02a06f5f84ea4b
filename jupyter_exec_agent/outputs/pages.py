"""One line on an HTML page: the charts, map, animation or table in it, or else its first words."""

import base64
import contextlib
import itertools
import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from html import unescape

from .bounds import one_line
from .charts import bokeh, bokeh_document, plotly, vega_lite
from .html_text import html_to_text, page_text
from .phrases import abridged, counted, joined, titled
from .svg import drawn_words

_EXCERPT_CHARS = 120
_MAX_CHARTS = 4
_TITLE = re.compile(r"<title>([^<>]{1,200})</title>")
# Words at the start of a page that tell its kind.
_KINDS = {
    "function Animation(": "matplotlib animation",
    "plotly": "Plotly page",
    "bokeh": "Bokeh page",
    "leaflet": "Leaflet map",
    "vega": "Vega page",
}

_MAP_CENTRE = re.compile(r"center: \[([-\d.e]{1,25}), ([-\d.e]{1,25})\]")
_MAP_ZOOM = re.compile(r'zoom"?: ([\d.]{1,5})')
_MAP_LAYER = re.compile(r"= (?:new )?L\.(\w{1,30})\(")
_MAP_LAYER_NAMES = {
    "marker": "marker",
    "circleMarker": "circle",
    "circle": "circle",
    "polyline": "line",
    "polygon": "polygon",
    "rectangle": "rectangle",
    "geoJson": "GeoJSON layer",
    "heatLayer": "heat map",
    "imageOverlay": "image",
    "markerClusterGroup": "marker cluster",
}
_MAP_LABEL = re.compile(r"`<div[^<>`]{0,200}>([^`]{1,300})</div>`")
_MAX_MAP_LABELS = 1000

_FRAME_COUNT = re.compile(r"var frames = new Array\((\d{1,9})\)")
_FRAME_INTERVAL = re.compile(r"new Animation\(frames, img_id, slider_id, (\d{1,9})")
_FIRST_FRAME = re.compile(r'frames\[0\] = "data:image/png;base64,([\w+/]{76})', re.ASCII)
_PNG_SIZE_OFFSET = 16

_TABLE_START_CHARS = 20_000
_TABLE_TITLE = re.compile(
    r"(?:<caption|<td [^<>]{0,100}gt_title)[^<>]{0,200}>(.{0,500}?)</(?:caption|td)", re.DOTALL
)


def summarize(html: str) -> str:
    for describe in _DESCRIBERS:
        with contextlib.suppress(Exception):  # it only resembled that kind of page
            if line := describe(html):
                return line
    excerpt = one_line(page_text(html), _EXCERPT_CHARS) or drawn_words(html)
    kind = "HTML page with scripts" if "<script" in html else "HTML page"
    return f"{kind}: {excerpt}" if excerpt else kind


def kind_of_large(start: str, mime: str) -> str:
    """Of a page or drawing that is too large to read whole."""
    if mime != "text/html":
        return "SVG image"
    kind = next((kind for words, kind in _KINDS.items() if words in start), "HTML page")
    title = _TITLE.search(start)
    return titled(kind, unescape(title[1]) if title else "")


def _charts(html: str) -> str:
    def lines() -> Iterator[str]:
        yield from map(vega_lite.summarize, vega_lite.find_charts(html))
        yield from map(plotly.summarize, plotly.find_figures(html))
        yield from map(bokeh.summarize, bokeh_document.find_documents(html))

    charts = list(itertools.islice(lines(), _MAX_CHARTS + 1))
    if len(charts) > 1:
        count = f"over {_MAX_CHARTS}" if len(charts) > _MAX_CHARTS else len(charts)
        return f"HTML page with {count} charts: {joined(charts)}"
    if charts and charts[0].startswith("Plotly") and plotly.is_animated(html):
        return f"the first frame of an animated {charts[0]}"
    return joined(charts)


def _map(html: str) -> str:
    """As folium writes it."""
    if "folium-map" not in html:
        return ""
    if "srcdoc=" in html:
        html = unescape(html)
    script = html[html.index("L.map(") :]
    title = _TITLE.search(html)
    centre, zoom = _MAP_CENTRE.search(script), _MAP_ZOOM.search(script)
    view = ""
    if centre and zoom and "fitBounds(" not in script:  # which overrides them
        view = f"centre {float(centre[1]):.6g}, {float(centre[2]):.6g} at zoom {zoom[1]}"
    layers = Counter(filter(None, map(_MAP_LAYER_NAMES.get, _MAP_LAYER.findall(script))))
    labels = itertools.islice(_MAP_LABEL.finditer(script), _MAX_MAP_LABELS)
    names = abridged(dict.fromkeys(filter(None, (html_to_text(label[1]) for label in labels))))
    heading = unescape(title[1]) if title else page_text(html).partition("\n")[0]
    return joined(
        [
            titled("Leaflet map", heading),
            view,
            ", ".join(counted(count, name) for name, count in layers.items()),
            names and f"labels: {names}",
        ]
    )


def _animation(html: str) -> str:
    """As matplotlib's `to_jshtml` writes it."""
    count, interval = _FRAME_COUNT.search(html), _FRAME_INTERVAL.search(html)
    if not count or not interval:
        return ""
    frames = counted(int(count[1]), "frame")
    if first := _FIRST_FRAME.search(html):
        width, height = struct.unpack_from(">II", base64.b64decode(first[1]), _PNG_SIZE_OFFSET)
        frames += f" of {width}x{height}"
    return f"matplotlib animation, {frames}, {interval[1]} ms each"


def _estimator(html: str) -> str:
    if 'class="sk-top-container' not in html:
        return ""
    fallback = html.partition('class="sk-text-repr-fallback">')[2].partition("</pre>")[0]
    return f"scikit-learn diagram of {page_text(fallback)}"


def _table(html: str) -> str:
    """Only if the page is one table. A report or a viewer has others for its layout."""
    if html.count("<table") != 1 or "<td" not in html:
        return ""
    body = html.partition("<tbody")[2].partition("</tbody")[0] or html
    # A row of headings, or the heading of a group of rows, has no data cell.
    widths = [row.count("<td") for row in body.split("<tr") if "<td" in row]
    title = _TABLE_TITLE.search(html.partition("<table")[2][:_TABLE_START_CHARS])
    kind = titled("HTML table", html_to_text(title[1]) if title else "")
    return f"{kind}, {len(widths):,} rows x {max(widths)} columns"


_DESCRIBERS: tuple[Callable[[str], str], ...] = (_charts, _map, _animation, _estimator, _table)
