"""The part of the set-up cell that makes charts show in a stock kernel as they did in the session.

`inkernel/figure_windows.py` and `inkernel/libraries.py` have the session's side. Each piece
continues the set-up function.
"""

import re
from collections.abc import Sequence

END_OF_CELL = 'get_ipython().events.trigger("post_execute")'
"""A script has no cells, so it calls this after code that saved a figure."""

_IMPORTS_PYPLOT = re.compile(r"(?m)^(?:import|from) .*\bpyplot\b")
_CHOOSES_WINDOW_BACKEND = re.compile(
    r"""\b(?:use|switch_backend)\(["'](?:gtk|macosx|qt|tk|webagg|wx)""", re.IGNORECASE
)
_IMPORTS_BOKEH = re.compile(r"(?m)^[ \t]*(?:import|from) .*\bbokeh\b")
_NAMES_BROWSER = re.compile(r"""["'+](?:browser|chrome|chromium|firefox)["'+]""")
_USE_AGG = """
    # The session used Agg where its code asked for windows, which need a screen and a person.
    import matplotlib.pyplot as plt

    plt.switch_backend = lambda name, stock=plt.switch_backend: stock("agg")
"""
_CLOSE_FINISHED_FIGURES = """
    # With any backend, the session closed a figure once it was shown, or a cell had saved it.
    import io
    import matplotlib.pyplot as plt
    from IPython.display import display_png

    last_shown, saved, stock_save = [], [], plt.Figure.savefig

    def show(*args, stock=plt.show, **kwargs):
        last_shown[:] = [plt.gcf()] if plt.get_fignums() else last_shown
        if plt.get_backend().endswith("inline"):
            return stock(*args, **kwargs)
        for number in plt.get_fignums():
            if plt.figure(number).axes and hasattr(shell, "kernel"):
                stock_save(plt.gcf(), png := io.BytesIO(), format="png", bbox_inches="tight")
                display_png(png.getvalue(), raw=True)
        plt.close("all")

    def save_figure(figure, *args, **kwargs):
        saved.append(figure)
        return stock_save(figure, *args, **kwargs)

    def save_current(*args, **kwargs):
        figure = last_shown[0] if last_shown and not plt.get_fignums() else plt.gcf()
        return figure.savefig(*args, **kwargs)

    def close_saved():
        while saved and not plt.get_backend().endswith("inline"):
            plt.close(saved.pop())
        saved.clear()

    if "_exec_agent" not in sys.modules:  # a replay's kernel does all this itself
        plt.show, plt.savefig, plt.Figure.savefig = show, save_current, save_figure
        shell.events.register("post_execute", close_saved)
"""
# These two import before each cell, because an earlier cell may be what installs the library.
_SHOW_BOKEH = """
    def show_bokeh_here():
        '''In the session, Bokeh's show() needed no output_notebook(), and opened no browser.'''
        try:
            import bokeh.io
        except ImportError:
            return
        if hasattr(shell, "kernel") and not bokeh.io.state.curstate().notebook:
            bokeh.io.output_notebook(hide_banner=True)

    if "_exec_agent" not in sys.modules:
        os.environ.setdefault("BOKEH_BROWSER", "none")
        show_bokeh_here()
        shell.events.register("pre_execute", show_bokeh_here)
"""
_SHOW_PLOTLY = """
    def show_plotly_here():
        '''In the session, Plotly displayed the charts that code sent to a browser.'''
        try:
            from plotly.io import renderers
        except ImportError:
            return
        for name in ("browser", "chrome", "chromium", "firefox"):
            renderers[name] = renderers["plotly_mimetype"]

    if "_exec_agent" not in sys.modules:
        show_plotly_here()
        shell.events.register("pre_execute", show_plotly_here)
"""


def figure_setup_code(sources: Sequence[str]) -> str:
    """Empty unless the code of these cells needs it."""
    code = ""
    if any(map(_CHOOSES_WINDOW_BACKEND.search, sources)):
        code += _USE_AGG
    if any(map(_IMPORTS_PYPLOT.search, sources)):
        code += _CLOSE_FINISHED_FIGURES
    if any(map(_IMPORTS_BOKEH.search, sources)):
        code += _SHOW_BOKEH
    if any("plotly" in source for source in sources) and any(map(_NAMES_BROWSER.search, sources)):
        code += _SHOW_PLOTLY
    return code
