"""In a stock kernel, the clean view displays the charts that would otherwise go to a browser."""

import subprocess
import sys

import nbformat

from ...support.commands import save_export, user_environment


def test_bokeh_and_plotly_display_as_they_did_in_the_session(server, tmp_path):
    session = server.session()
    for code in (
        "from bokeh.plotting import figure, show\np = figure(); p.line([1], [2]); show(p)",
        "import plotly.io as pio\npio.renderers.default = 'browser'\npio.show({'data': [{}]})",
    ):
        assert len(session.run(code)["attachments"]) == 1
    session.close()
    path = save_export(session, tmp_path, view="clean")
    command = [sys.executable, "-m", "nbconvert", "--execute", "--to=notebook", "--inplace", path]
    env = user_environment(tmp_path, IPYTHONDIR=str(tmp_path))
    done = subprocess.run(command, env=env, capture_output=True, check=False, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    *_, bokeh, plotly = (cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code")
    assert "application/vnd.bokehjs_exec.v0+json" in bokeh.outputs[-1].data
    assert "application/vnd.plotly.v1+json" in plotly.outputs[-1].data
