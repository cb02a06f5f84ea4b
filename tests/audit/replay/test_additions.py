"""A record of 0.1.0 lacks what the server now adds to outputs, and still replays the same."""

import json

import pytest

from jupyter_exec_agent.inkernel.formats import BOKEH_DOCUMENT

from ...support.commands import json_report, run_command, save_export
from .reports import outcomes

CELLS = [
    "from bokeh.plotting import figure, show\nplot = figure(); plot.line([1], [2]); show(plot)",
    "from IPython.display import Audio; Audio([0, 1], rate=8000)",
    "import sympy; sympy.init_printing(use_latex=False); sympy.Symbol('x') ** 2",
    "!echo image > $EXEC_OUTPUT_DIR/plot.png",
    "!echo '![plot](plot.png)' > $EXEC_TASK_SUMMARY",
    "import os; open(os.environ['EXEC_TASK_SUMMARY'], 'w').write('$a*b*c$');",
    "Audio([0, 1] * 1_500_000, rate=8000)",
]
OLD_AUDIO_TEXT = "Your browser does not support the audio element."


@pytest.fixture(scope="module")
def notebook(server, tmp_path_factory):
    session = server.session()
    for code in CELLS:
        assert session.run(code)["status"] == "completed"
    session.close()
    return save_export(session, tmp_path_factory.mktemp("record"))


def test_a_new_record_is_the_same(server, notebook, tmp_path):
    report = json_report(tmp_path, "replay", notebook, "--workspace", server.workspace)
    assert outcomes(report) == ["same"] * len(CELLS)


def test_an_old_record_does_not_differ(server, notebook, tmp_path):
    old = json.loads(notebook.read_text())
    plot, audio, formula, _, summary, maths, long_audio = (
        cell["outputs"] for cell in old["cells"] if cell["cell_type"] == "code"
    )
    assert BOKEH_DOCUMENT in plot.pop()["data"]
    audio[0]["data"]["text/plain"] = OLD_AUDIO_TEXT
    formula[0].update(data={"text/plain": " 2\nx "}, metadata={})
    summary[0]["data"]["text/html"] = '<p><img alt="plot"></p>\n'
    summary[0]["metadata"] = {"exec_agent": {"summary": "task"}}
    maths[0]["data"]["text/html"] = "<p>$a<em>b</em>c$</p>\n"
    long_audio[0].update(data={"text/plain": f"{OLD_AUDIO_TEXT}\n[in full: a.html]"}, metadata={})
    (tmp_path / "old.ipynb").write_text(json.dumps(old))
    # The exit code is 1 whatever the outcomes are, because the notebook was edited.
    arguments = ("replay", "old.ipynb", "--workspace", server.workspace, "--json")
    report = json.loads(run_command(tmp_path, *arguments).stdout)
    assert outcomes(report) == ["same"] * (len(CELLS) - 1) + ["skipped"]
