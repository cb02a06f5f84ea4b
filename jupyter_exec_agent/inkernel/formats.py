"""What the kernel adds to displays, and keeps for drawing them. The server imports this too."""

from typing import Final

EXPRESSION: Final = "text/vnd.exec-agent.expression"
"""The MIME type of a SymPy value written as code, such as `x**2 + 1`."""
BOKEH_DOCUMENT: Final = "text/vnd.exec-agent.bokeh"
"""The MIME type of the JSON of a plot that Bokeh itself would not have sent to a notebook."""
RESULT_VARIABLE: Final = "exec_agent_result"
"""A key in a display's metadata: the display shows the run's result variable.

A display that has this key and no data says that the last expression showed the variable.
"""
CHART_SCRIPTS: Final = {
    "plotly": "package_data/plotly.min.js",
    "bokeh": "server/static/js/bokeh*.min.js",
    "panel": "dist/panel.min.js",
}
"""The scripts that draw a package's charts in a browser, as a pattern in the package's folder."""
