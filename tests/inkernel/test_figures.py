"""matplotlib and Pillow code that was written as a script gives each chart once."""

import io
import subprocess
import sys

import pytest
from PIL import Image

from ..api.mcp_client import call, call_tools
from ..support.commands import json_report, save_export, user_environment
from ..support.server import notices

SET_UP = """\
import os, matplotlib, matplotlib.pyplot as plt
matplotlib.use({backend!r})
plt.rcParams["figure.figsize"] = 2, 1.5
def out(name): return os.path.join(os.environ["EXEC_OUTPUT_DIR"], name)"""
INLINE = "module://matplotlib_inline.backend_inline"


def plotting_session(server, backend):
    session = server.session()
    assert session.run(SET_UP.format(backend=backend))["status"] == "completed"
    return session


@pytest.fixture(scope="module")
def sessions(server):
    opened = {
        name: plotting_session(server, backend)
        for name, backend in {"inline": INLINE, "agg": "Agg"}.items()
    }
    yield opened
    for session in opened.values():
        session.close()


@pytest.fixture(params=["inline", "agg"])
def either(sessions, request):
    return sessions[request.param]


@pytest.fixture
def agg(sessions):
    return sessions["agg"]


def attachments(session, code):
    run = session.run(code)
    assert (run["error"], run["stderr"], run["notices"]) == (None, "", [])
    return run["attachments"]


def y_ranges(session, code):
    """Of each image that a model is shown."""
    images = [found for found in attachments(session, code) if not found["same_as"]]
    return [image["summary"].partition("y: [")[2].partition("]")[0] for image in images]


def name_of(attachment):
    return attachment["path"].split("/", 3)[-1]


# Showing


TWO_SHOWS = "plt.plot([1, 2]); plt.show(); plt.plot([5, 6]); plt.show()"


def test_each_show_gives_its_own_chart(either):
    assert y_ranges(either, TWO_SHOWS) == ["1 to 2", "5 to 6"]
    assert y_ranges(either, "plt.plot([8, 9]); plt.show(); plt.show()") == ["8 to 9"]


@pytest.mark.parametrize("backend", ["svg", "pdf", "TkAgg", "QtAgg"])
def test_other_backends_show_charts_too(agg, backend):
    code = f"plt.switch_backend({backend!r}); {TWO_SHOWS}; plt.switch_backend('agg')"
    assert y_ranges(agg, code) == ["1 to 2", "5 to 6"]


def test_a_backend_from_the_environment_shows_charts(server):
    session = server.session(env={"MPLBACKEND": "Agg"})
    code = f"import matplotlib.pyplot as plt; {TWO_SHOWS}; plt.plot([8, 9]); plt.gcf()"
    assert y_ranges(session, code) == ["1 to 2", "5 to 6", "8 to 9"]
    session.close()


def test_a_figures_own_show_gives_one_display(either):
    assert len(attachments(either, "figure = plt.figure(); plt.plot([1, 2]); figure.show()")) == 1
    assert y_ranges(either, "figure.axes[0].plot([7]); figure.show()") == ["1 to 7"]


@pytest.mark.parametrize("ending", ["", "plt.show()", "plt.close()"])
def test_an_animation_gives_its_last_frame(either, ending):
    code = "line, = plt.plot([0, 1])\nfor n in (2, 3, 4): line.set_ydata([0, n]); plt.pause(1e-6)\n"
    assert y_ranges(either, code + ending) == ["0 to 4"]


def test_the_empty_figure_that_clf_leaves_is_not_shown(agg):
    run = agg.run(
        "for n in (1, 2): plt.figure(); plt.plot([n]); plt.show(); plt.clf()\nplt.close()"
    )
    assert (len(run["attachments"]), run["stdout"]) == (2, "")


def test_a_shown_figure_keeps_its_canvas(agg):
    code = "figure = plt.figure(); plt.plot([1]); plt.show(); figure.canvas.draw()\n"
    assert agg.run(code + "len(figure.canvas.buffer_rgba())")["result"] == 150


# From run to run


def test_the_next_run_does_not_draw_on_a_saved_figure(either):
    either.run("plt.plot([1, 2]); plt.savefig(out('a.png'))")
    assert y_ranges(either, "plt.savefig(out('again.png'))") == ["1 to 2"]
    assert y_ranges(either, "plt.plot([5, 6]); plt.show()") == ["5 to 6"]


def test_the_next_run_does_not_draw_on_what_a_failed_run_began(either):
    either.run("plt.plot([1, 2]); 1 / 0")
    assert y_ranges(either, "plt.plot([5, 6]); plt.show()") == ["5 to 6"]


def test_an_unfinished_figure_stays_open_under_agg(agg):
    assert y_ranges(agg, "plt.plot([1, 2]);") == []
    agg.run("1 / 0")
    assert y_ranges(agg, "plt.plot([5, 6]); plt.show()") == ["1 to 6"]


def test_savefig_does_not_go_back_past_a_figure_that_the_code_closed(either):
    code = "plt.plot([1]); plt.show(); plt.plot([2]); plt.close(); plt.savefig(out('a.png'))"
    assert attachments(either, code + "; plt.close()")[-1]["summary"].endswith("empty figure")


# One image for each figure


@pytest.mark.parametrize(
    "code",
    [
        "plt.savefig(out('a.png'), dpi=150, transparent=True); plt.show()",
        "plt.show(); plt.savefig(out('a.png'))",
        "plt.savefig(out('a.png')); plt.savefig(out('a.jpg')); plt.savefig('a.pdf')",
        "plt.savefig(out('a.png')); plt.gcf()",
        "plt.savefig(out('a.png')); plt.close()\n"
        "from IPython.display import Image; Image(out('a.png'))",
    ],
)
def test_a_figure_that_is_saved_and_shown_is_one_image(either, code):
    first, *others = attachments(either, f"plt.plot([1, 2]); {code}")
    assert "a.png" in map(name_of, others)
    assert (first["same_as"], {other["same_as"] for other in others}) == (None, {first["path"]})


@pytest.mark.parametrize(
    "change", ["line.set_color('red'); plt.draw()", "plt.legend()", "plt.grid()", "plt.xlim(0, 9)"]
)
def test_a_figure_that_changes_in_between_is_two_images(agg, change):
    code = f"line, = plt.plot([1, 2], label='a'); plt.savefig(out('a.png')); {change}; plt.show()"
    assert y_ranges(agg, code) == ["1 to 2", "1 to 2"]


def test_mcp_sends_one_image_and_the_notebook_keeps_the_display(server, either):
    code = "plt.plot([1, 2]); plt.savefig(out('kept.png')); plt.show()"
    (result,) = call_tools(server, [call("execution_run", session_id=either.id, code=code)])
    assert [block["type"] for block in result["content"]] == ["text", "image"]
    assert "kept.png" in result["content"][0]["text"]
    cell = [cell for cell in either.notebook().cells if cell.cell_type == "code"][-1]
    assert ["image/png" in output.data for output in cell.outputs] == [True]


def test_pillows_show_gives_an_image(agg):
    shown, other, saved = attachments(
        agg,
        "import PIL.Image; image = PIL.Image.new('RGB', (30, 20), 'red'); image.show()\n"
        "PIL.Image.new('F', (30, 20)).show(); image.save(out('a.png'))",
    )
    assert (shown["summary"], shown["same_as"]) == ("PNG image, 30x20", None)
    assert (other["same_as"], saved["same_as"]) == (None, shown["path"])


# Saving outside the output folder


def test_a_figure_that_is_only_saved_elsewhere_is_copied(server, either):
    (copy,) = attachments(either, "plt.plot([1, 2]); plt.savefig('chart.png'); plt.close()")
    assert name_of(copy) == "saved-figures/chart.png"
    assert "y: [1 to 2]" in copy["summary"]
    original = (server.workspace / "chart.png").read_bytes()
    either.run("plt.plot([5, 9]); plt.savefig('chart.png'); plt.close()")
    assert (server.workspace / copy["path"]).read_bytes() == original


@pytest.mark.parametrize(
    ("then", "count"),
    [
        ("plt.show()", 1),
        ("plt.savefig(out('a.png')); plt.close()", 1),
        ("plt.close(); from IPython.display import Image; Image('b.png')", 1),
        ("plt.close(); import shutil; shutil.copy('b.png', out('c.png'))", 1),
        ("plt.close(); os.remove('b.png')", 0),
    ],
)
def test_no_copy_is_made_of_what_is_seen_or_gone(agg, then, count):
    found = attachments(agg, f"plt.plot([1, 2]); plt.savefig('b.png'); {then}")
    assert [name_of(one).startswith("saved-figures") for one in found] == [False] * count


def test_only_the_first_frames_of_many_are_copied(agg):
    code = "for n in range(1, 7): plt.plot([0, n]); plt.savefig(f'frame{n}.png'); plt.close()"
    assert y_ranges(agg, code) == ["0 to 1", "0 to 2", "0 to 3", "0 to 4"]


# Fonts


@pytest.mark.parametrize(
    "style",
    [
        "",
        "import seaborn; seaborn.set_theme()",
        "plt.style.use('ggplot'); plt.rcParams['font.sans-serif'] = ['SimHei']",
        "plt.rcParams['font.family'] = 'Microsoft YaHei'",
    ],
)
@pytest.mark.needs("fc-list", "fontconfig")
def test_east_asian_labels_are_drawn(server, agg, style):
    if not subprocess.check_output(["fc-list", ":lang=zh-cn:lang=ko"]):
        pytest.skip("No font has these letters: sudo apt-get install fonts-wqy-microhei")

    def drawn(label):
        run = agg.run(
            f"with plt.rc_context():\n    {style or 'pass'}\n"
            f"    plt.figure(figsize=(2, 1)).text(0.1, 0.5, {label!r}, weight='bold'); plt.show()"
        )
        assert run["stderr"] == ""
        assert "missing_glyphs" not in notices(run)
        return (server.workspace / run["attachments"][0]["path"]).read_bytes()

    # The boxes that stand in for missing glyphs would be the same for both.
    assert drawn("销售 タワー 서울") != drawn("利润 ホテル 부산")
    assert drawn("面积 $m^2$") != drawn("体重 $m^2$")


def test_glyphs_that_no_font_has_are_reported_once(agg):
    run = agg.run("plt.title('\\U00016a40\\U0010fffd'); plt.savefig(out('a.svg')); plt.show()")
    assert (run["stderr"], notices(run)) == ("", ["missing_glyphs"])
    assert run["notices"][0]["message"].count("\\U0010fffd") == 1


def test_a_font_that_is_not_installed_is_reported_once(agg):
    code = "plt.title('Sales', family='No Such Font'); plt.show()"
    first, second = agg.run(code), agg.run(code)
    assert (first["stderr"], notices(first)) == ("", ["font_substituted"])
    assert (second["stderr"], notices(second)) == ("", [])


def test_other_charts_have_the_pixels_that_matplotlib_gives_them(server, agg):
    code = (
        "from matplotlib.figure import Figure\n"
        "figure = Figure(figsize=(2, 1.5)); axes = figure.subplots(); axes.plot([-1, 2])\n"
        "axes.set_title('Größe µ Ω'); figure.savefig(target, format='png')"
    )
    agg.run("plt.title('销售'); plt.show()")
    (ours,) = attachments(agg, f"target = out('a.png')\n{code}")
    stock = io.BytesIO()
    exec(code, {"target": stock})
    assert Image.open(server.workspace / ours["path"]).tobytes() == Image.open(stock).tobytes()


# The record


def test_a_script_session_replays_and_runs_in_a_stock_kernel(server, tmp_path):
    session = plotting_session(server, "TkAgg")
    session.run(f"plt.title('销售'); {TWO_SHOWS}; plt.savefig(out('a.png'))")
    session.run("plt.plot([3, 4]); plt.savefig('replayed.png')")
    session.run("import PIL.Image; plt.plot([7]); plt.pause(1e-6); PIL.Image.new('L', (2, 2))")
    session.close()
    report = json_report(server.home, "replay", save_export(session, tmp_path))
    assert [cell["outcome"] for cell in report["cells"]] == ["same"] * 4
    archive = save_export(session, tmp_path, format="zip")
    assert json_report(server.home, "verify", archive)["verified"]

    path = save_export(session, tmp_path, view="clean")
    command = [sys.executable, "-m", "nbconvert", "--execute", "--to=notebook", "--inplace", path]
    done = subprocess.run(command, env=user_environment(tmp_path), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    assert list((server.workspace / session.created["artifact_dir"]).glob("rerun-*/a.png"))
