"""Rich output: text where it is readable, and a file where it is binary or large."""

import base64
import hashlib
import io
import json

import pytest
from PIL import Image

from ...support.replies import cell_of, log_page, notice, output_folder, whole_log

SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20"></svg>'
TABLE = ("<table>" + "<tr><td>a</td><td>b</td></tr>" * 2000 + "</table>").encode()


def picture(kind, colour="red"):
    file = io.BytesIO()
    Image.new("RGB", (30, 20), colour).save(file, kind)
    return file.getvalue()


def encoded(data):
    return base64.b64encode(data).decode()


def display_code(bundle, **arguments):
    return f"display({bundle!r}, raw=True, **{arguments!r})"


def png(colour="red"):
    return {"image/png": encoded(picture("PNG", colour))}


def downloaded(session, attachment):
    return session.server.http.get(f"/files/{attachment['path']}").content


@pytest.mark.parametrize(
    ("mime", "data", "extension", "summary"),
    [
        ("image/png", picture("PNG"), ".png", "PNG image, 30x20"),
        ("image/jpeg", picture("JPEG"), ".jpg", "JPEG image, 30x20"),
        ("image/gif", picture("GIF"), ".gif", "GIF image, 30x20"),
        ("image/bmp", picture("BMP"), ".bmp", "image/bmp"),
        ("application/pdf", picture("PDF"), ".pdf", "PDF document"),
        ("image/svg+xml", SVG, ".svg", "SVG image, 30x20"),
        ("text/html", TABLE, ".html", "HTML table, 2,000 rows x 2 columns"),
        ("application/json", json.dumps([1] * 9000).encode(), ".json", "array of 9,000 items"),
        ("application/vnd.own+json", json.dumps([1] * 9000).encode(), ".json", "9,000 items"),
    ],
    ids=lambda value: value if isinstance(value, str) and "/" in value else "",
)
def test_a_binary_or_large_display_becomes_a_file(python, mime, data, extension, summary):
    if mime.endswith("json"):
        value = json.loads(data)
    else:
        value = data.decode() if data.startswith(b"<") else encoded(data)
    run = python.run("pass\n" + display_code({mime: value}))
    (attachment,) = run["attachments"]
    assert attachment["path"].startswith(f".execution_artifacts/{python.id}/{run['run_id']}/")
    assert attachment["path"].endswith(extension)
    assert downloaded(python, attachment) == data
    assert (attachment["mime"], attachment["size_bytes"]) == (mime, len(data))
    assert attachment["sha256"] == hashlib.sha256(data).hexdigest()
    assert summary in attachment["summary"]
    assert encoded(data)[:40] not in json.dumps(run)
    assert cell_of(python, run).outputs[0].data[mime] == value


def test_a_figure_in_several_formats_is_one_file(python):
    run = python.run(
        display_code({"image/svg+xml": SVG.decode(), **png(), "application/pdf": "JVBE"})
    )
    assert [file.suffix for file in output_folder(python, run).iterdir()] == [".png"]


def test_an_image_as_the_last_expression_is_described(python):
    run = python.run(f"from IPython.display import Image; Image({picture('PNG')!r})")
    assert run["result"] == f"[PNG image, 30x20: {run['attachments'][0]['path']}]"


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("Markdown('**a**')", "**a**"),
        ("HTML('<style>b {}</style><b>a</b> &amp; b')", "a & b"),
        ("HTML('<pre>if a:\\n    b</pre>')", "if a:\n    b"),
        ("Math('x^2')", "$\\displaystyle x^2$"),
        ("JSON({'a': [1]})", '{"a": [1]}'),
        ("HTML('<table><tr><th>k<th>v<tr><td>a<td>1</table>')", "k | v\na | 1"),
        ("Markdown('![dot](data:image/png;base64,' + 'A' * 400 + ')')", "![dot](data:image/png…)"),
        ("IFrame('page.html', 1, 1)", "[frame: page.html]"),
    ],
)
def test_rich_text_is_readable(python, expression, text):
    run = python.run(f"from IPython.display import *\ndisplay({expression})\n{expression}")
    assert (run["stdout"], run["result"], run["attachments"]) == (text + "\n", text, [])


def test_a_long_table_shows_its_data_and_its_shape(python):
    run = python.run(
        "import pandas\n"
        "frame = pandas.DataFrame({'n': range(10_000), 'name': 'adelie'})\n"
        "display(frame.head(2).style)\n"
        "frame"
    )
    assert "9999  adelie" in run["result"]
    assert "[10000 rows x 2 columns]" in run["result"]
    assert run["stdout"] == "| n | name\n0 | 0 | adelie\n1 | 1 | adelie\n"
    assert "<table" in cell_of(python, run).outputs[-1].data["text/html"]


def test_a_progress_widget_reads_as_its_last_state(python):
    run = python.run("from tqdm.notebook import tqdm\nfor _ in tqdm(range(30), 'fit'): pass")
    assert run["stdout"].startswith("fit: 100%")
    assert "30/30" in run["stdout"]
    assert "30/30" in cell_of(python, run).outputs[0].data["text/plain"]


def test_displayed_text_takes_its_place_in_stdout(python):
    run = python.run(
        "print(1); display(2); print(3, end=''); display(4); display(object); print(5)"
    )
    assert run["stdout"] == whole_log(python, run) == "1\n2\n3\n4\nobject\n5\n"
    assert log_page(python, run, start_line=4, end_line=4)["text"] == "4\n"
    kinds = [output.output_type[:4] for output in cell_of(python, run).outputs]
    assert kinds == ["stre", "disp", "stre", "disp", "disp", "stre"]


def test_thousands_of_displays_are_all_in_the_log(python):
    run = python.run("for i in range(1500): display(i)")
    assert whole_log(python, run).split() == [str(i) for i in range(1500)]


def test_an_animation_leaves_its_last_frame_only(python):
    run = python.run(
        "import time\n"
        "from IPython.display import clear_output\n"
        f"for i, frame in enumerate({[png('red')] * 9 + [png('blue')]!r}):\n"
        "    clear_output(wait=True); print(i); display(frame, raw=True); time.sleep(0.05)\n"
        "clear_output(wait=True)"
    )
    assert run["stdout"] == "9\n"
    assert [downloaded(python, file) for file in run["attachments"]] == [picture("PNG", "blue")]
    assert len(list(output_folder(python, run).iterdir())) == 1
    assert len(cell_of(python, run).outputs) == 2


def test_a_cleared_run_leaves_no_folder(python):
    run = python.run(
        "import os, time\n"
        "from IPython.display import clear_output\n"
        f"{display_code(png())}\n"
        "while not os.listdir(os.environ['EXEC_OUTPUT_DIR']): time.sleep(0.01)\n"
        "clear_output()"
    )
    assert (run["attachments"], output_folder(python, run).exists()) == ([], False)


def test_clearing_an_output_widget_clears_its_displays_alone(python):
    run = python.run(
        "import ipywidgets\n"
        "from IPython.display import clear_output\n"
        "print('kept'); frames = ipywidgets.Output()\n"
        "for i in range(300):\n"
        "    with frames: clear_output(wait=True); display(i)"
    )
    assert run["stdout"] == "kept\n299\n"


@pytest.mark.parametrize("piece", ["<a ", "<!--", "<script", '<a b="', "&#9"])
def test_a_page_of_unclosed_markup_does_not_hold_up_the_server(python, piece):
    run = python.run(f"from IPython.display import HTML; HTML({piece!r} * 100_000)")
    assert (run["status"], run["attachments"][0]["mime"]) == ("completed", "text/html")


def test_a_later_run_updates_an_earlier_display(python):
    first = python.run(
        f"note = display('old', display_id=True); plot = {display_code(png(), display_id=True)}"
    )
    second = python.run(f"note.update('new'); plot.update({png('blue')!r}, raw=True)")
    assert (second["stdout"], second["attachments"]) == ("", [])
    note, plot = cell_of(python, first).outputs
    assert (note.data["text/plain"], plot.data) == ("'new'", png("blue"))
    (file,) = output_folder(python, first).iterdir()
    assert file.read_bytes() == picture("PNG", "blue")
    assert python.server.get(f"/runs/{first['run_id']}")["stdout"] == "'new'\n"


def test_a_thousand_figures_stop_at_the_cap(python):
    run = python.run(f"for _ in range(1000): {display_code(png())}")
    assert run["attachment_count"] == len(list(output_folder(python, run).iterdir())) == 200
    assert "800 output(s) were left out" in notice(run, "artifact_limit")
    assert len(json.dumps(run)) < 20_000
    listed = python.server.get(f"{python.path}/artifacts", run_id=run["run_id"], limit=500)
    assert len(listed["artifacts"]) == 200


def test_a_display_of_100_mb_is_left_out_and_reported(session):
    run = session.run("from IPython.display import HTML; display(HTML('x' * 100_000_000)); 1")
    assert (run["result"], run["attachments"]) == (1, [])
    assert "text/html of 100,000,000 bytes" in notice(run, "artifact_limit")
    assert len(json.dumps(session.notebook())) < 10_000


@pytest.mark.parametrize(
    "code",
    [
        display_code({"image/png": "not base64!"}),
        display_code({"text/plain": 5, "text/html": None, "text/own+json": {"a": 1}}),
        display_code({"application/vnd.plotly.v1+json": [1]}),
        "display({'text/plain': 'a'}, raw=True, metadata={'big': 'x' * 10_000_000})",
    ],
)
def test_a_malformed_display_harms_neither_the_run_nor_the_notebook(python, code):
    run = python.run(f"{code}; 1")
    assert (run["status"], run["result"]) == ("completed", 1)
    assert len(json.dumps(cell_of(python, run))) < 10_000


def test_files_that_code_writes_are_attachments(python):
    run = python.run(
        "import os, pathlib\n"
        "folder = pathlib.Path(os.environ['EXEC_OUTPUT_DIR'])\n"
        "(folder / 'tables').mkdir()\n"
        "(folder / 'tables/é 9\\u202fam.csv').write_text('a,b\\n1,2\\n3,4\\n')\n"
        "(folder / 'large.bin').write_bytes(bytes(40 * 2**20))\n"
        "os.mkfifo(folder / 'pipe')\n"
        "1 / 0"
    )
    large, table = run["attachments"]
    assert large["size_bytes"] == 40 * 2**20
    assert table["path"].endswith("/tables/é 9\u202fam.csv")
    assert (table["mime"], table["summary"]) == ("text/csv", "table, 2 rows x 2 columns: a, b")
    assert downloaded(python, table) == b"a,b\n1,2\n3,4\n"


def test_a_display_never_replaces_a_file_that_code_wrote(python):
    name = python.run(display_code(png()))["attachments"][0]["path"].rpartition("/")[2]
    run = python.run(f"!echo mine > $EXEC_OUTPUT_DIR/{name}\n{display_code(png())}")
    assert [downloaded(python, file) for file in run["attachments"]] == [picture("PNG"), b"mine\n"]
