"""Finds the JSON of a Plotly, Vega-Lite or Bokeh chart, and says in one line what it shows.

A summary leaves out what it cannot read. The JSON is untrusted, so any function here may raise.
"""
