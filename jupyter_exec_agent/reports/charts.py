"""Draws Vega and Vega-Lite charts, which is what Altair makes, and recognizes other charts."""

import contextlib
import functools
import importlib.util
import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..outputs.charts import vega_lite
from ..sandbox.confinement import Confinement
from ..settings import ExecAgentSettings, Paths
from ..workers import check_cancelled
from .images import svg_url

_SECS_PER_CHART = 20
_SECS_PER_PAGE = 60
_POLL_SECS = 0.05
_MAX_SVG_BYTES = 10 * 2**20
# How `outputs.summaries` starts its line on a chart, a map or an animation.
_CHART_SUMMARY = re.compile(
    r"(Vega|Plotly|Bokeh|Leaflet map|matplotlib animation|the first frame of an animated"
    r"|HTML page with (over )?\d+ charts)"
)
# These hold rows, in which `url` is only a column's name.
_INLINE_DATA_KEYS = ("values", "datasets")


class NotDrawn(Exception):
    """A chart has no picture. The message says why, as a clause: "it needs a script"."""


def is_chart(summary: str) -> bool:
    """Whether a page or a JSON file with this summary is a chart, a map or an animation."""
    return _CHART_SUMMARY.match(summary) is not None


class ChartDrawer:
    """Draws the charts of one page, within one time limit for each and another for all."""

    def __init__(
        self, secs_per_chart: float = _SECS_PER_CHART, secs_per_page: float = _SECS_PER_PAGE
    ) -> None:
        self._secs_per_chart = secs_per_chart
        self._secs_left = secs_per_page

    def draw(self, source: bytes) -> str:
        """A data URL for a chart's JSON or page. Raises `NotDrawn`."""
        try:
            spec = _only_spec(source.decode("utf-8-sig", "replace"))
            reads_url = _reads_url(spec)
        except RecursionError:
            raise NotDrawn("it is nested too deeply") from None
        if reads_url:  # for some URLs, Vega would draw an empty chart and report nothing
            raise NotDrawn("it loads data or images from a URL")
        if importlib.util.find_spec("vl_convert") is None:
            raise NotDrawn("the server lacks vl-convert-python, of the `html` extra")
        if self._secs_left <= 0:
            raise NotDrawn("the page's other charts used up the time for drawing")
        started = time.monotonic()
        try:
            return svg_url(_convert(spec, min(self._secs_per_chart, self._secs_left)))
        except ValueError:
            raise NotDrawn("Vega's drawing of it is not valid") from None
        finally:
            self._secs_left -= time.monotonic() - started


def _only_spec(text: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        value = json.loads(text)
        if isinstance(value, dict) and "/schema/vega" in str(value.get("$schema")):
            return value
    specs = list(itertools.islice(vega_lite.find_charts(text), 2))
    if len(specs) != 1:
        raise NotDrawn("it needs a script")
    return specs[0]


def _reads_url(value: Any) -> bool:
    if isinstance(value, dict):
        parts = (part for key, part in value.items() if key not in _INLINE_DATA_KEYS)
        return "url" in value or any(map(_reads_url, parts))
    return isinstance(value, list) and any(map(_reads_url, value))


@functools.cache
def _confinement() -> Confinement:
    """The default sandbox of a project that does not exist, whatever the settings open to code.

    Vega compiles a specification's expressions to JavaScript, so drawing one is running code.
    """
    settings = ExecAgentSettings()
    return Confinement(settings, Paths.of(settings, "/nonexistent"))


def _convert(spec: dict[str, Any], timeout_secs: float) -> bytes:
    confinement = _confinement()
    policy = replace(confinement.policy(sys.executable), write=(), devices=())
    program = files(__package__).joinpath("vega_child.py").read_text("utf-8")
    with (
        tempfile.TemporaryDirectory(dir=confinement.temporary_root()) as folder,
        tempfile.TemporaryFile() as stdin,
        tempfile.TemporaryFile() as stdout,
    ):
        stdin.write(json.dumps(spec).encode())
        stdin.seek(0)
        private = Path(folder)
        env = confinement.environment() | {"HOME": folder}
        command = confinement.wrap(policy, [sys.executable, "-Pc", program], env, private, private)
        with subprocess.Popen(
            command, stdin=stdin, stdout=stdout, stderr=subprocess.DEVNULL, cwd=private, env={}
        ) as process:
            try:
                _wait(process, timeout_secs)
            finally:
                process.terminate()  # the launcher then kills what it started
        if process.returncode != 0:
            raise NotDrawn("Vega could not draw it")
        stdout.seek(0)
        svg = stdout.read(_MAX_SVG_BYTES + 1)
    if len(svg) > _MAX_SVG_BYTES:
        raise NotDrawn(f"its drawing is over {_MAX_SVG_BYTES // 2**20} MiB")
    return svg


def _wait(process: subprocess.Popen[bytes], timeout_secs: float) -> None:
    deadline = time.monotonic() + timeout_secs
    while process.poll() is None:
        check_cancelled()
        if time.monotonic() > deadline:
            raise NotDrawn("drawing it took too long")
        time.sleep(_POLL_SECS)
