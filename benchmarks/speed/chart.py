"""The results as bars, with a panel for each measure."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from .results import Measure, Result

_COLUMNS = 2
_OURS, _PEERS = "#e46e2e", "#9aa5b1"


def draw(results: list[Result], setting: dict[str, str], path: Path) -> None:
    measures = [measure for result in results for measure in result.measures if measure.charted]
    rows = -(-len(measures) // _COLUMNS)
    figure = Figure(figsize=(14, 0.8 + 2.3 * rows), layout=ConstrainedLayoutEngine(h_pad=0.12))
    for number, measure in enumerate(measures, start=1):
        _panel(figure.add_subplot(rows, _COLUMNS, number), measure)
    figure.suptitle("jupyter-exec-agent (orange) and its peers", fontsize=15, fontweight="bold")
    about = [setting["Hardware"], setting["System"], setting["Everyone's kernel"], setting["Sizes"]]
    figure.supxlabel("; ".join(about), fontsize=9)
    figure.savefig(path, dpi=110)


def _panel(axes: Axes, measure: Measure) -> None:
    names = measure.names
    values = [measure.figures.get(name, 0) for name in names]
    colours = [_OURS if "Ours" in measure.title + name else _PEERS for name in names]
    bars = axes.barh(names, values, color=colours)
    axes.bar_label(bars, [measure.described(name) for name in names], padding=4, fontsize=9)
    better = "more" if measure.unit.endswith("/s") else "less"
    axes.set_title(f"{measure.title} ({better} is better)", loc="left", fontweight="bold", size=11)
    axes.set_xlim(0, max(values) * (2 if measure.notes else 1.2) or 1)  # room for the labels
    axes.invert_yaxis()
    axes.set_xticks([])
    axes.tick_params(left=False, labelsize=9)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
