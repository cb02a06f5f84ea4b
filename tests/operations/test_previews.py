"""A front end learns how to show a file, and gets what it needs to draw it."""

import io
import json

import pytest

from jupyter_exec_agent.errors import NotFound
from jupyter_exec_agent.outputs.file_kinds import preview_of
from jupyter_exec_agent.workspace.chart_scripts import open_chart_script
from jupyter_exec_agent.workspace.folder import Folder
from jupyter_exec_agent.workspace.layout import CHART_SCRIPT_DIR

VEGA = json.dumps({"$schema": "https://vega.github.io/schema/vega-lite/v6.json"})


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("chart.json", VEGA.encode("utf-8-sig"), "vega"),
        ("chart.json", b'{"data": [], "layout": {}}', "plotly"),
        ("data.json", b'{"data": []}', "text"),
        ("cut.json", b'{"data": [', "text"),
        ("PAGE.HTML", "<p>é</p>".encode("utf-16"), "page"),
        ("Makefile", "all: café".encode("cp1252"), "text"),
        ("empty", b"", "text"),
        ("fake.csv", bytes(range(256)), "binary"),
        ("rows.parquet", b"PAR1", "table"),
    ],
)
def test_a_file_is_known_by_its_name_and_its_content(name, content, kind):
    assert preview_of(io.BytesIO(content), name, len(content)).kind == kind


def test_a_script_is_a_kernels_copy_of_that_version_or_else_the_servers(tmp_path):
    for version in ("0.9.0", "0.10.0"):
        folder = tmp_path / CHART_SCRIPT_DIR / f"bokeh-{version}"
        folder.mkdir(parents=True)
        (folder / "bokeh-gl.min.js").write_text(version)

    def read(name, version=None):
        with open_chart_script(Folder(tmp_path), name, version) as file:
            return file.read()

    assert (read("bokeh-gl.min.js", "0.9.0"), read("bokeh-gl.min.js")) == (b"0.9.0", b"0.10.0")
    assert b"plotly.js v" in read("plotly.min.js")[:100]
    for name, version in [("bokeh.min.js", "0.9.0"), ("pytest.min.js", None)]:
        with pytest.raises(NotFound):
            read(name, version)


def test_a_kernel_provides_the_scripts_of_a_package_that_the_server_lacks(server):
    session = server.session(cwd="own-bokeh")
    run = session.run(
        "import pathlib\n"
        "scripts = pathlib.Path('bokeh/server/static/js'); scripts.mkdir(parents=True)\n"
        "(scripts / 'bokeh.min.js').write_text('its own')\n"
        "pathlib.Path('bokeh/__init__.py').write_text('__version__ = \"0.1\"')\n"
        "import sys; sys.path.insert(0, '.')\n"
        "import bokeh"
    )
    session.close()
    assert run["error"] is None
    reply = server.http.get("/chart-scripts/bokeh.min.js", params={"version": "0.1"})
    assert (reply.text, reply.headers["Content-Type"]) == ("its own", "text/plain; charset=utf-8")


@pytest.mark.parametrize("route", ["previews", "tables", "texts"])
def test_no_preview_follows_a_link_out_of_the_workspace(server, tmp_path, route):
    (tmp_path / "private.csv").write_text("secret\n1")
    server.workspace.mkdir(exist_ok=True)
    (server.workspace / f"{route}.csv").symlink_to(tmp_path / "private.csv")
    assert server.http.get(f"/{route}/{route}.csv").json()["code"] == "outside_sandbox"


def test_a_frame_may_reach_only_plain_origins_and_never_jupyter(server):
    own = server.url.rstrip("/")
    own_origin = "/".join(own.split("/")[:3])
    allow = ["https://tiles.test:8443", own_origin, "https://*", "https://a.test; frame-src *"]
    headers = server.http.get(f"{own}/exec-agent/frame", params={"allow": allow}).headers
    assert headers["Content-Security-Policy"].split("; ")[:3] == [
        "sandbox allow-scripts",
        "default-src 'unsafe-inline' 'unsafe-eval' data: blob: https://tiles.test:8443",
        "frame-src 'none'",
    ]
    assert headers["Connection-Allowlist"] == '("https://tiles.test:8443")'
