"""What real libraries display becomes a file of the right type, and a true line about it."""

import re
import wave
from pathlib import PurePath

import pytest

from jupyter_exec_agent.audit.replay.comparison import output_lines

from ...api.mcp_client import call, call_tools
from ...api.mcp_client import text_of as reply_text
from ...audit.replay.reports import outcomes
from ...support.commands import json_report, save_export
from ...support.replies import cell_of

pytestmark = pytest.mark.needs("dot", "graphviz")

SET_UP = """\
import base64, io, os, numpy as np, pandas as pd, PIL.Image
import altair as alt, folium, graphviz, plotly.express as px, plotly.graph_objects as go, sympy
import holoviews as hv, panel as pn, matplotlib.pyplot as plt
from bokeh.plotting import figure, output_notebook, save, show
from great_tables import GT
from IPython.display import HTML, Audio, Javascript, Video
from matplotlib.animation import FuncAnimation
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

frame = pd.DataFrame({'kind': list('aab'), 'mass': [3, 4, 6], 'bill': [39.5, 41.0, 50.5]})
x = sympy.Symbol('x')
def output(name): return os.path.join(os.environ['EXEC_OUTPUT_DIR'], name)
def plot():
    made = figure(title='Bills', x_axis_label='mass', y_axis_label='bill')
    made.line('mass', 'bill', source=frame, legend_label='fit')
    return made
def curve(): return hv.Curve(frame, 'mass', 'bill').opts(title='Bills')
def city():
    made = folium.Map([48.85, 2.35], zoom_start=11)
    folium.Marker([48.86, 2.29], tooltip='Tower').add_to(made)
    return made
def player():
    drawing, axes = plt.subplots(figsize=(1, 1), dpi=50)
    plt.close()
    return FuncAnimation(drawing, lambda n: axes.plot([0, n]), frames=3).to_jshtml()
def image(colour, kind='PNG'):
    file = io.BytesIO()
    PIL.Image.new('RGB', (30, 20), colour).save(file, kind)
    return f'<img src="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}">'
def graph():
    made = graphviz.Digraph(graph_attr={'label': 'Flow'})
    made.node('a', 'load'); made.edge('a', 'fit', 'rows')
    return made
table = GT(frame).tab_header('Bills').tab_spanner('size', ['mass', 'bill'])
bars = alt.Chart(frame).mark_bar().encode(x='mass', y='bill')
cloud = px.scatter_3d(frame, x='mass', y='bill', z='mass', title='Bills')
"""
LINE = 'chart "Bills"; x: mass [3 to 6]; y: bill [39.5 to 50.5]'
MAP = "Leaflet map; centre 48.85, 2.35 at zoom 11; 1 marker; labels: Tower"
PLAYER = "matplotlib animation, 3 frames of 50x50"
# The code, the extension of the one file that it makes, and a part of that file's summary.
FILES = {
    "bokeh without a loader": ("show(plot())", ".html", f"{LINE}; series: fit (line of 3)"),
    "bokeh as a value": (
        "shown = plot(); display(shown); save(shown, 'a.html', 'cdn', 'A');",
        ".html",
        LINE,
    ),
    "bokeh": ("output_notebook(); show(plot())", ".html", LINE),
    "bokeh file": ("save(plot(), output('a.html'), 'inline', 'A');", ".html", LINE),
    "holoviews image": ("hv.extension('matplotlib'); curve()", ".png", 'chart "Bills"'),
    "holoviews": ("hv.extension('bokeh'); curve()", ".html", LINE),
    "holoviews with a slider": ("hv.HoloMap({1: curve(), 2: curve()})", ".html", LINE),
    "panel": ("pn.extension(); pn.Column('# Report', plot())", ".html", f'"Report"; {LINE}'),
    "folium": ("city()", ".html", MAP),
    "folium file": ("city().save(output('a.html'))", ".html", MAP),
    "audio": ("Audio(np.sin(np.arange(4000)), rate=8000)", ".wav", "0.50 s, 8,000 Hz"),
    "mp3": ("open('a.mp3', 'wb').write(b'ID3' + bytes(97)); Audio('a.mp3')", ".mp3", "MP3 audio"),
    "video": ("Video(bytes(99), embed=True, mimetype='video/mp4')", ".mp4", "MP4 video, 99 bytes"),
    "script": ("display(Javascript('function f() {}'))", ".js", "JavaScript"),
    "animation": ("HTML(player())", ".html", PLAYER),
    "animation string": ("player()", ".html", PLAYER),
    "image": ("HTML(image('red'))", ".png", "PNG image, 30x20"),
    "mislabelled image": ("display(HTML(image('red', 'JPEG')))", ".jpg", "JPEG image, 30x20"),
    "great_tables": ("table", ".html", 'table "Bills", 3 rows x 3 columns'),
    "styler": ("frame.style.set_caption('Bills')", ".html", 'table "Bills", 3 rows x 3 columns'),
    "graphviz": ("graph()", ".svg", '"Flow"; 2 nodes: load, fit; 1 edge: load -> fit (rows)'),
    "parquet": (
        "frame.iloc[[0, 2, 1]].to_parquet(output('a.parquet'))",
        ".parquet",
        "3 rows x 3 columns: kind, mass, bill",
    ),
    "plotly 3D": ("cloud.show()", ".json", f"{LINE}; z: mass [3 to 6]; series: scatter3d of 3"),
    "plotly page": ("HTML(cloud.to_html())", ".html", LINE),
    "plotly string": ("cloud.to_html()", ".html", LINE),
    "plotly after a loader": ("cloud.show(renderer='notebook')", ".json", LINE),
    "plotly map": (
        "px.scatter_map(frame, 'bill', 'mass')",
        ".json",
        "lon: [3 to 6]; series: scattermap of 3",
    ),
    "plotly sunburst": ("px.sunburst(frame, path=['kind'])", ".json", "sunburst of 2"),
    "plotly sankey": (
        "go.Figure(go.Sankey(node={'label': ['a', 'b']}, link={'source': [0], 'target': [1]}))",
        ".json",
        "sankey of 1 link between a, b",
    ),
    "plotly sums": ("px.histogram(frame, 'kind', 'mass')", ".json", "y: sum of mass; series"),
    "plotly panels": (
        "px.line(frame, 'mass', 'bill', facet_col='kind')",
        ".json",
        "x: mass [3 to 4]; x2: mass [6 to 6]",
    ),
    "altair by URL": (
        "alt.Chart('a.csv').mark_line().encode(x='mass:Q')",
        ".html",
        "line of the data at a.csv; x: mass",
    ),
    "altair filter": (
        "bars.transform_filter('datum.mass > 3')",
        ".html",
        "bar of 3 rows before filter; x: mass; y: bill",
    ),
}
NOISE = re.compile(
    r"<script|<style|function\b|base64|iVBOR|Trusted|Loading|Your browser|\[application/|\[text/"
    r"|_tbl_data| at 0x|\bof 0\b|\b0 rows"
)


@pytest.fixture(scope="module")
def libraries(server):
    session = server.session()
    assert session.run(SET_UP, wait_secs=150)["status"] == "completed"
    yield session
    session.close()


@pytest.fixture(scope="module")
def runs(libraries):
    """In order, because a loader changes how later plots are shown."""
    return {name: libraries.run(code, description=name) for name, (code, *_) in FILES.items()}


def text_of(run):
    summaries = [attachment["summary"] for attachment in run["attachments"]]
    return "\n".join([run["stdout"], run["stderr"], str(run["result"]), *summaries])


def content_of(session, run):
    return (session.server.workspace / run["attachments"][0]["path"]).read_text()


@pytest.mark.parametrize("name", FILES)
def test_a_display_is_one_file_and_a_line(runs, name):
    run, (_, extension, facts) = runs[name], FILES[name]
    assert (run["error"], run["stdout"], run["notices"]) == (None, "", [])
    (attachment,) = run["attachments"]
    assert PurePath(attachment["path"]).suffix == extension
    assert facts in attachment["summary"]
    assert not NOISE.search(text_of(run))


def test_a_saved_file_opens_by_itself(libraries, runs):
    for name in ("bokeh", "holoviews"):
        page = content_of(libraries, runs[name])
        assert "Bokeh Contributors" in page  # the licence at the top of its script
        assert not re.search(r"^<script src=", page, re.MULTILINE)
    assert content_of(libraries, runs["folium"]).startswith("<!DOCTYPE html>")
    assert content_of(libraries, runs["animation string"]).startswith('\n<link rel="stylesheet"')
    path = libraries.server.workspace / runs["audio"]["attachments"][0]["path"]
    with wave.open(str(path)) as sound:
        assert sound.getnframes() == 4000


def test_the_notebook_keeps_what_draws_a_plot(libraries, runs):
    banner, loader, element, plot = (out.data for out in cell_of(libraries, runs["bokeh"]).outputs)
    assert "Loading BokehJS" in banner["text/html"]
    assert "application/vnd.bokehjs_load.v0+json" in loader
    assert "data-root-id" in element["text/html"]
    assert "embed_items_notebook" in plot["application/javascript"]


def test_a_table_keeps_each_value_under_its_heading(runs):
    rows = ["Bills", "kind | size", "| mass | bill", "a | 3 | 39.5", "a | 4 | 41.0", "b | 6 | 50.5"]
    assert runs["great_tables"]["result"].splitlines() == rows
    assert runs["styler"]["result"].endswith("2 | b | 6 | 50.500000")


def test_each_embedded_image_is_a_file(libraries):
    run = libraries.run("display(HTML('<h1>Two</h1>' + image('red') + image('blue')))")
    assert run["stdout"] == "Two\n"
    assert [attachment["mime"] for attachment in run["attachments"]] == ["image/png"] * 2


def test_markdown_without_its_script_replays_as_an_older_record_with_it(libraries):
    source = "**a** <script>x=1</script>"
    run = libraries.run(f"from IPython.display import Markdown\nMarkdown({source!r})")
    assert run["result"] == "**a**"
    older = {
        "output_type": "execute_result",
        "data": {"text/markdown": source, "text/plain": source},
    }
    assert output_lines(cell_of(libraries, run).outputs) == output_lines([older])


def test_an_estimator_is_its_repr(libraries):
    run = libraries.run("make_pipeline(StandardScaler(), Ridge())")
    assert run["result"].startswith("Pipeline(steps=[('standardscaler', StandardScaler()),")
    assert run["attachments"] == []
    assert "sk-top-container" in cell_of(libraries, run).outputs[0].data["text/html"]


@pytest.mark.parametrize(
    ("code", "facts", "files"),
    [
        ("result = table", "b | 6 | 50.5", 1),
        ("result = player()", PLAYER, 1),
        ("result = city()\nresult", MAP, 1),
        ("result = cloud", LINE, 1),
        ("result = frame", "2    b     6  50.5", 0),
    ],
)
def test_a_result_variable_is_read_as_a_display_is(libraries, code, facts, files):
    run = libraries.run(code, result_variable="result")
    assert facts in run["result"]
    assert (run["stdout"], len(run["attachments"])) == ("", files)
    assert not NOISE.search(text_of(run))


@pytest.mark.parametrize(
    "options",
    ["", "use_latex='png'", "use_latex='mathjax'", "use_latex=False, use_unicode=False"],
)
def test_a_formula_is_its_expression(libraries, options):
    run = libraries.run(
        f"sympy.init_printing({options})\n"
        "display(sympy.Integral(x / 2, x), sympy.Matrix([[1 / x, 2]]), {x: [x**2]}, 3)\n"
        "x**2 + 1"
    )
    assert run["stdout"] == "Integral(x/2, x)\nMatrix([[1/x, 2]])\n{x: [x**2]}\n3\n"
    assert (run["result"], run["attachments"]) == ("x**2 + 1", [])


def test_a_model_reads_the_line_and_sees_the_image(libraries):
    code = "display(HTML(image('red'))); display(x**2 + 1); player()"
    [reply] = call_tools(
        libraries.server, [call("execute_python", code=code, sessionId=libraries.id)]
    )
    assert [part["type"] for part in reply["content"]] == ["text", "image"]
    assert "output:\nx**2 + 1\nattachments:" in reply_text(reply)
    assert reply_text(reply).count(PLAYER) == 1
    assert not NOISE.search(reply_text(reply))


def test_the_whole_session_replays_the_same(libraries, runs, tmp_path):
    notebook = save_export(libraries, tmp_path)
    report = json_report(tmp_path, "replay", notebook, "--workspace", libraries.server.workspace)
    assert [cell for cell in report["cells"] if cell["outcome"] != "same"] == []
    assert len(outcomes(report)) > len(runs)


def test_loaders_do_not_count_as_attachments(start_server):
    session = start_server(artifact_max_files_per_run=1).session()
    run = session.run(
        "from bokeh.plotting import figure, output_notebook, show\n"
        "output_notebook(); output_notebook()\n"
        "plot = figure(); plot.line([1], [2]); show(plot)"
    )
    assert (run["stdout"], run["notices"], len(run["attachments"])) == ("", [], 1)
