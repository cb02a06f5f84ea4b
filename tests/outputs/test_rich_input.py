"""Displays and files that are malformed, or made to be slow, still get a small answer."""

import base64
import gzip
import io
import json

import pytest

from jupyter_exec_agent.outputs.bundles import Bundle
from jupyter_exec_agent.outputs.html_text import html_to_text
from jupyter_exec_agent.outputs.summaries import summarize

PARQUET = "application/vnd.apache.parquet"


def summary_of(data, mime):
    return summarize(io.BytesIO(data), mime, len(data)).line


@pytest.mark.parametrize(
    "piece",
    [
        '<div a data-root-id= data-root-id=""></div>',
        '<img src="data:image/png;base64,',
        "<script></script><svg><text ",
        '{"a":{"version":"',
        'vegaEmbed })({"',
        'Plotly.newPlot("a", [',
        "folium-map L.map( `<div>",
        '<tr><td rowspan="999999999" colspan="999999999">',
    ],
)
def test_a_page_that_repeats_the_start_of_a_known_kind_is_read_in_linear_time(piece):
    page = piece * 20_000 + "end"
    bundle = Bundle({"data": {"text/html": page}})
    assert bundle.file.content() == page.encode()
    assert len(bundle.text) <= len(page)
    assert summary_of(page.encode(), "text/html").startswith(("HTML", "Leaflet"))


def test_a_value_stays_under_its_heading_when_cells_span():
    table = "<tr><th rowspan=2>k<th colspan=2>size<th>n<tr><th>a<th>b<tr><td>x<td><p>1</p><td>2"
    assert html_to_text(table) == "k | size | | n\n| a | b\nx | 1 | 2"


def test_a_compressed_array_is_not_unpacked_past_a_limit():
    def model(name, **attributes):
        return {"type": "object", "name": name, "id": name, "attributes": attributes}

    packed = base64.b64encode(gzip.compress(bytes(2**24))).decode()
    array = {"array": {"data": packed}, "dtype": "uint8", "shape": [2**24]}
    source = model("ColumnDataSource", data={"entries": [["x", array]]})
    renderer = model("GlyphRenderer", data_source=source, glyph=model("Line", x={"field": "x"}))
    document = {"a": {"version": "3", "roots": [model("Figure", renderers=[renderer])]}}
    page = json.dumps(document, separators=(",", ":")).encode()
    assert summary_of(page, "text/html") == f"Bokeh chart; series: line of {2**24}"


@pytest.mark.parametrize(
    "footer",
    [b"", b"\xff" * 50, b"\x15\x02\x19\xfc\xff\xff\xff\xff\x07", bytes(5 * 2**20)],
    ids=["empty", "noise", "a list of two billion", "too large"],
)
def test_a_broken_parquet_file_is_its_type_and_size(footer):
    data = b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1"
    assert summary_of(data, PARQUET) == f"{PARQUET}, {len(data):,} bytes"
