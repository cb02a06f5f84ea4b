"""A Vega-Lite chart becomes a picture, within limits, or a reason why not."""

import base64
import json
import re
import sys

import psutil
import pytest

from jupyter_exec_agent.reports import charts
from jupyter_exec_agent.reports.charts import ChartDrawer, NotDrawn

from .pages import CHART


def draw(spec, **limits):
    url = ChartDrawer(**limits).draw(json.dumps(spec).encode())
    return base64.b64decode(url.partition(",")[2]).decode()


@pytest.mark.integration
def test_a_chart_is_drawn_with_its_data():
    assert ">north</text>" in draw(CHART)


@pytest.mark.integration
def test_a_chart_that_fills_its_container_fills_the_page_in_the_fonts_that_were_measured():
    svg = draw(CHART | {"width": "container"})
    assert int(re.search(r' width="(\d+)"', svg)[1]) > 600
    assert "Arial" in svg


@pytest.mark.parametrize(
    "part",
    [
        {"data": {"url": "sales.csv"}},
        {"layer": [{"mark": "image", "encoding": {"url": {"field": "url"}}}]},
        {"transform": [{"lookup": "a", "from": {"data": {"url": "sales.csv"}, "key": "a"}}]},
    ],
)
def test_a_chart_that_loads_a_url_is_not_drawn(part):
    with pytest.raises(NotDrawn, match="URL"):
        draw(CHART | part)


@pytest.mark.integration
def test_the_drawing_process_sees_none_of_the_persons_files(require, tmp_path, monkeypatch):
    require("bubblewrap")
    (tmp_path / "private.csv").touch()
    program = f"import os; print('<svg id=\"%s\"/>' % os.path.exists('{tmp_path}/private.csv'))"
    (tmp_path / "vega_child.py").write_text(program)
    monkeypatch.setattr(charts, "files", lambda _: tmp_path)
    assert 'id="False"' in draw(CHART)


@pytest.mark.integration
def test_a_slow_chart_is_stopped_and_uses_up_the_pages_time():
    slow = json.dumps(CHART | {"data": {"sequence": {"start": 0, "stop": 1e6, "as": "total"}}})
    children = set(psutil.Process().children(recursive=True))
    drawer = ChartDrawer(secs_per_page=0.2)
    with pytest.raises(NotDrawn, match="too long"):
        drawer.draw(slow.encode())
    assert set(psutil.Process().children(recursive=True)) <= children
    with pytest.raises(NotDrawn, match="other charts"):
        drawer.draw(json.dumps(CHART).encode())


def test_without_the_extra_the_reason_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    with pytest.raises(NotDrawn, match="`html` extra"):
        draw(CHART)
