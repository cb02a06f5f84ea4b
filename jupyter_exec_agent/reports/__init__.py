"""Pages that stand alone: a session's report, and the parts that the HTML export shares with it.

Start at `report.py`. All of this blocks, so call it in a worker thread.
"""
