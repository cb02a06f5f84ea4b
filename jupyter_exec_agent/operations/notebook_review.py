"""Operations with which Lab keeps an open notebook current, and the person reviews its edits."""

from typing import Annotated

from pydantic import Field

from .. import models
from ..workers import FILES
from .arguments import Name
from .notebooks import NotebookArguments
from .table import Call, operation


class MergeabilityArguments(NotebookArguments):
    """Arguments of `get_mergeability`."""

    old: Name
    new: Name
    """Jupyter's hashes of the file."""


class KeepArguments(NotebookArguments):
    """Arguments of `keep_cell_edits`."""

    mark_ids: Annotated[list[int], Field(max_length=10_000)]


class RevertMarkArguments(NotebookArguments):
    """Arguments of `revert_cell_edit`."""

    mark_id: int


@operation("GET /notebook-mergeability", jupyter_resource="contents", tool=False, person_only=True)
async def get_mergeability(call: Call, arguments: MergeabilityArguments) -> models.Mergeability:
    """For Lab: whether only agents' edits and Lab's own saves lie between two versions."""
    reader = call.service.notebook_reader
    path = await FILES.run(reader.loader.locate, arguments.path)
    can_merge = reader.ancestry.can_merge(path.real, arguments.old, arguments.new)
    return models.Mergeability(can_merge=can_merge)


@operation("GET /cell-marks", jupyter_resource="contents", tool=False, person_only=True)
async def list_cell_marks(call: Call, arguments: NotebookArguments) -> models.CellMarks:
    """The cells of a notebook that agents have changed, and that wait for the person's review."""
    if not call.service.has_record:
        return models.CellMarks()
    return await (await call.service.managers()).documents.marks.of_notebook(arguments.path)


@operation(
    "POST /cell-marks/keep",
    action="write",
    jupyter_resource="contents",
    tool=False,
    person_only=True,
)
async def keep_cell_edits(call: Call, arguments: KeepArguments) -> models.CellMarks:
    """Accept these edits, which removes their marks. Returns the marks that are left."""
    marks = (await call.service.managers()).documents.marks
    await marks.keep(arguments.path, arguments.mark_ids)
    return await marks.of_notebook(arguments.path)


@operation(
    "POST /cell-marks/revert",
    action="write",
    jupyter_resource="contents",
    tool=False,
    person_only=True,
)
async def revert_cell_edit(call: Call, arguments: RevertMarkArguments) -> models.CellMarks:
    """Put one cell back as it was, with its outputs. Returns the marks that are left."""
    managers = await call.service.managers()
    marks = managers.documents.marks
    await managers.shielded(marks.revert(arguments.path, arguments.mark_id, call.user))
    return await marks.of_notebook(arguments.path)
