"""Puts the outputs of cells that have run into their notebook, as a run of its own."""

from collections.abc import Callable, Sequence

from ..errors import ExecAgentError
from ..models import Notice
from ..outputs.bounds import one_line
from ..record.cell_edits import CellEdit
from ..record.records import new_run_id
from ..runs.file_run import FileRunRequest
from ..sandbox.file_access import FileAccess
from ..sessions.files.recorder import FileRunRecorder
from ..sessions.session import Session
from ..workers import FILES
from . import edits
from .cells import (
    RUN_KEY,
    SESSION_KEY,
    Cell,
    as_ranges,
    have_same_source,
    index_of,
)
from .notebook import Notebook, NotebookPath
from .notebook_run import Step
from .reader import NotebookReader
from .writer import Author, DocumentWriter


class OutputWriter:
    """What could not be written is told in notices."""

    def __init__(
        self,
        reader: NotebookReader,
        writer: DocumentWriter,
        recorder: FileRunRecorder,
        get_access: Callable[[Session], FileAccess],
    ) -> None:
        """`get_access` blocks."""
        self._loader = reader.loader
        self._writer = writer
        self._recorder = recorder
        self._get_access = get_access

    def refusal(self, notebook: Notebook, access: FileAccess) -> Notice | None:
        """If no outputs can be written to it. It blocks."""
        what = "The notebook is left as it is"
        if notebook.files and not notebook.keeps_outputs:
            return _not_written(what, "Its format stores no outputs.")
        try:
            self._writer.check_may_write(notebook, access)
        except ExecAgentError as error:
            return _not_written(what, str(error))
        return None

    async def write(
        self, session: Session, path: NotebookPath, user: str | None, steps: Sequence[Step]
    ) -> list[Notice]:
        """The grant may have been revoked, and the notebook changed, since the run began."""
        notices = []
        try:
            access = await FILES.run(self._get_access, session)
            await FILES.run(access.writable, path.name, suggests_itself=True)
            async with self._writer.holding(path) as hold:
                notebook = await self._loader.load(path, access)
                await FILES.run(self._writer.check_may_write, notebook, access)
                wanted = await FILES.run(_output_edits, notebook.cells, steps)
                cells, applied, _ = await FILES.run(
                    edits.apply_all, notebook.cells, [*wanted.values()]
                )
                if applied:
                    contents, _ = await FILES.run(notebook.encode, cells)
                    description = f"Write the outputs of {_cells_named([*wanted])} to {path.name}"
                    request = FileRunRequest(new_run_id(), "outputs", description, user)
                    async with self._recorder.recording(session, request):
                        author = Author(session.id, request.run_id)
                        await self._writer.write(hold, notebook, contents, applied, author)
        except ExecAgentError as error:
            what = (
                f"The outputs of {_cells_named([step.number for step in steps])} were not written"
            )
            return [_not_written(what, str(error))]
        for step in steps:
            step.is_written |= step.number in wanted
        if changed := [step.number for step in steps if step.number not in wanted]:
            what = f"The outputs of {_cells_named(changed)} were not written"
            notices.append(_not_written(what, "The source was changed or deleted meanwhile."))
        if long := [step.number for step in steps if step.outputs.is_cut_short]:
            message = f"The notebook has only part of the output of {_cells_named(long)}."
            notices.append(Notice(code="outputs_not_written", message=message))
        return notices + hold.notices


def _output_edits(cells: list[Cell], steps: Sequence[Step]) -> dict[int, CellEdit]:
    """By the number of each step whose cell still has the source that ran."""
    wanted = {}
    for step in steps:
        index = index_of(cells, step.version.cell_id)
        if step.run and index is not None and have_same_source(cells[index], step.version.cell):
            record, before = step.run.record, edits.version_at(cells, index)
            mark = {RUN_KEY: record.run_id, SESSION_KEY: record.session_id}
            nodes = step.outputs.nodes(record)
            cell = edits.with_outputs(cells[index], nodes, record.execution_count, mark)
            after = before.model_copy(update={"cell": cell})
            wanted[step.number] = CellEdit(action="outputs", before=before, after=after)
    return wanted


def _not_written(what: str, why: str) -> Notice:
    return Notice(code="outputs_not_written", message=f"{what}. {why}")


def _cells_named(numbers: Sequence[int]) -> str:
    return f"cell{'s' if len(numbers) > 1 else ''} {one_line(as_ranges(numbers), 100)}"
