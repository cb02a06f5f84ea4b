"""The cells of a session's two views.

The audit view has every run as it happened. The clean view has what it takes to run the session
from top to bottom in a stock kernel.
"""

from collections.abc import Iterator

from ...record import cells
from ...record.captions import escape_markdown, run_caption
from ...record.cells import Node
from ...record.ipynb import View
from .rerun import plan_rerun, setup_source
from .setup_cell import START_AFRESH
from .snapshot import Snapshot

SETUP_CELL_ID = "set-up"
_TOOLS_WARNING = (
    "> **The next cell calls tools that only the agent's session has.** A message or a state is "
    "skipped here. Any other call stops the cell, so replace it first."
)


def view_cells(snapshot: Snapshot, view: View) -> Iterator[Node]:
    yield cells.heading_cell(snapshot.session, snapshot.access)
    yield from _clean_cells(snapshot) if view == "clean" else _audit_cells(snapshot)


def _audit_cells(snapshot: Snapshot) -> Iterator[Node]:
    for record in snapshot.runs:
        yield from cells.run_cells(snapshot.load(record), snapshot.store.code(record.run_id))


def _clean_cells(snapshot: Snapshot) -> Iterator[Node]:
    steps = plan_rerun(snapshot)
    if setup := setup_source(snapshot, steps):
        cell = cells.code_cell(SETUP_CELL_ID, setup)
        yield {**cell, "metadata": {"jupyter": {"source_hidden": True}}}
    for step in steps:
        run_id = step.record.run_id
        if step.after_restart and snapshot.is_python:
            yield cells.code_cell(f"{run_id}-afresh", START_AFRESH)
        if step.source is None:
            continue
        if step.record.edit:  # its code here is not a run's, so a replay must run it as it is
            yield cells.markdown_cell(f"{run_id}-about", run_caption(step.record))
            yield cells.code_cell(f"{run_id}-part", step.source)
        elif step.record.status == "completed":
            caption, cell = cells.run_cells(snapshot.load(step.record), step.recorded_code)
            if step.record.tools:
                caption["source"] += f"\n\n{_TOOLS_WARNING}"
            yield caption
            yield {**cell, "source": step.source}
        else:
            note = f"From {run_id}, which did not succeed: the part that later cells rely on."
            yield cells.markdown_cell(f"{run_id}-about", escape_markdown(note))
            yield cells.code_cell(f"{run_id}-part", step.source)
