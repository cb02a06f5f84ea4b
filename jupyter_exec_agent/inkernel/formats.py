"""What `libraries.py` and `rich_results.py` add to displays. The server imports this too."""

from typing import Final

EXPRESSION: Final = "text/vnd.exec-agent.expression"
"""The MIME type of a SymPy value written as code, such as `x**2 + 1`."""
BOKEH_DOCUMENT: Final = "text/vnd.exec-agent.bokeh"
"""The MIME type of the JSON of a plot that Bokeh itself would not have sent to a notebook."""
RESULT_VARIABLE: Final = "exec_agent_result"
"""A key in a display's metadata: the display shows the run's result variable.

A display that has this key and no data says that the last expression showed the variable.
"""
