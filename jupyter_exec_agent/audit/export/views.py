"""The cells of a session's two views."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...record import cells, ipynb
from ...record.cells import Node
from ...record.integrity import Gap, StoredRun, load_run
from ...record.records import RunRecord, SessionRecord
from ...record.store import Store
from ...workers import check_cancelled
from . import partial_cells
from .setup_cell import setup_code

START_AFRESH = "%start_afresh"


@dataclass
class Step:
    """A run, and what stands for it when the session is run again from the top."""

    record: RunRecord
    code: str
    source: str | None = None
    """None if it is left out."""
    afresh: bool = False
    """Whether the steps before it ran in another interpreter."""


@dataclass(frozen=True)
class Snapshot:
    """A session's runs at one moment, so that the parts of an export agree."""

    store: Store
    session: SessionRecord
    runs: list[RunRecord]
    workspace: Path
    gaps: dict[tuple[str, Gap], None] = field(default_factory=dict)
    """Each gap that the export has met so far, in order, with its run's id."""

    def load(self, record: RunRecord) -> StoredRun:
        check_cancelled()
        run = load_run(self.store, record)
        self.gaps.update(dict.fromkeys((record.run_id, gap) for gap in run.gaps))
        return run

    def seal_facts(self) -> Node:
        """For a format that has no other place for them."""
        facts: Node = {"session_id": self.session.session_id}
        if self.gaps:
            facts["gaps"] = [{"run_id": run_id, **gap._asdict()} for run_id, gap in self.gaps]
        return facts

    @property
    def is_python(self) -> bool:
        return self.session.language in ("python", "shell")

    def cells(self, view: ipynb.View) -> Iterator[Node]:
        yield cells.heading_cell(self.session)
        if view == "clean":
            yield from self._clean_cells()
        else:
            for record in self.runs:
                yield from ipynb.stored_cells(self.store, self.load(record))

    def steps(self) -> list[Step]:
        steps = [Step(record, self.store.code(record.run_id)) for record in self.runs]
        needed: set[str] = set()
        for step in reversed(steps):
            record = step.record
            if record.status == "completed":
                step.source = cells.SHELL_MAGIC * (record.language == "shell") + step.code
            elif record.language == "python" and needed:
                part = partial_cells.part_that_ran(record, step.code)
                step.source = part if partial_cells.provides(part, needed) else None
            if step.source and record.language == "python":
                needed = partial_cells.needs(step.source, needed)
            if step.source and any(notice.code == "exited" for notice in record.notices):
                step.source = f"%%until_exit\n{step.source}"
            if step.source and record.cwd:
                step.source = f"%%in_folder {json.dumps(record.cwd)}\n{step.source}"
            if record.fresh_kernel:
                needed = set()
        has_state = restarted = False
        for step in steps:
            restarted |= step.record.fresh_kernel or self.session.clean
            if step.source is not None:
                step.afresh, has_state, restarted = has_state and restarted, True, False
        return steps

    def setup(self, steps: list[Step]) -> str:
        if self.is_python:
            sources = [START_AFRESH * step.afresh + (step.source or "") for step in steps]
            return setup_code(self.session, str(self.workspace), sources)
        folder = json.dumps(str(self.workspace / self.session.cwd), ensure_ascii=False)
        return {
            "r": f"if (dir.exists({folder})) setwd({folder})",
            "julia": f"isdir(raw{folder}) && cd(raw{folder});",
        }.get(self.session.language, "")

    def _clean_cells(self) -> Iterator[Node]:
        steps = self.steps()
        if setup := self.setup(steps):
            cell = cells.code_cell("set-up", setup)
            yield {**cell, "metadata": {"jupyter": {"source_hidden": True}}}
        for step in steps:
            run_id = step.record.run_id
            if step.afresh and self.is_python:
                yield cells.code_cell(f"{run_id}-afresh", START_AFRESH)
            if step.source is None:
                continue
            if step.record.status != "completed":
                why = f"From {run_id}, which did not succeed: the part that later cells rely on."
                yield cells.markdown_cell(f"{run_id}-about", cells.as_text(why))
                yield cells.code_cell(f"{run_id}-part", step.source)
                continue
            about, cell = ipynb.stored_cells(self.store, self.load(step.record))
            yield from (about, {**cell, "source": step.source})
