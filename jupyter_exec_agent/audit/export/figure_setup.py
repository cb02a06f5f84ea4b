"""The part of the set-up cell that makes pyplot act in a stock kernel as it did in the session.

`inkernel/figure_windows.py` has the session's side. Each piece continues the set-up function.
"""

import re
from collections.abc import Sequence

END_OF_CELL = 'get_ipython().events.trigger("post_execute")'
"""A script has no cells, so it calls this after code that saved a figure."""

_IMPORTS_PYPLOT = re.compile(r"(?m)^(?:import|from) .*\bpyplot\b")
_CHOOSES_WINDOW_BACKEND = re.compile(
    r"""\b(?:use|switch_backend)\(["'](?:gtk|macosx|qt|tk|webagg|wx)""", re.IGNORECASE
)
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


def figure_setup_code(sources: Sequence[str]) -> str:
    """Empty unless the code of these cells needs it."""
    code = ""
    if any(map(_CHOOSES_WINDOW_BACKEND.search, sources)):
        code += _USE_AGG
    if any(map(_IMPORTS_PYPLOT.search, sources)):
        code += _CLOSE_FINISHED_FIGURES
    return code
