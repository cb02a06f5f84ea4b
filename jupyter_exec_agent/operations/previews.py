"""Operations with which a front end shows a file to a person, and draws charts."""

import os
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from .. import models, workers
from ..errors import InvalidArgument
from ..outputs.encodings import open_text
from ..outputs.file_kinds import preview_of
from ..outputs.table_preview import read_table
from ..workspace.chart_scripts import open_chart_script
from .arguments import Arguments, LineNumber
from .files import PathArguments
from .table import Call, Document, operation

_BLOCK_BYTES = 2**18


class TableArguments(PathArguments):
    """Arguments of `get_table`."""

    start_row: LineNumber = 1
    limit: Annotated[int, Field(ge=1, le=500)] = 100


class ChartScriptArguments(Arguments):
    """Arguments of `get_chart_script`."""

    name: Annotated[str, Field(pattern=r"^[a-z][a-z-]{0,40}\.min\.js$")]
    """Such as plotly.min.js or bokeh-widgets.min.js."""
    version: Annotated[str, Field(max_length=50)] | None = None
    """The Python package's. Default: the newest."""


@operation("GET /previews/{path}", jupyter_resource="contents", tool=False)
async def get_preview(call: Call, arguments: PathArguments) -> models.FilePreview:
    """What kind of file this is, and so how to show it."""

    def read() -> models.FilePreview:
        with call.service.workspace.open(arguments.path) as file:
            return preview_of(file, arguments.path, os.fstat(file.fileno()).st_size)

    return await workers.FILES.run(read)


@operation("GET /tables/{path}", jupyter_resource="contents", tool=False)
async def get_table(call: Call, arguments: TableArguments) -> models.TablePage:
    """A page of rows from a CSV, TSV or Parquet file, which is not loaded whole."""

    def read() -> models.TablePage:
        with call.service.workspace.open(arguments.path) as file:
            return read_table(file, arguments.path, arguments.start_row, arguments.limit)

    return await workers.SEARCH.run(read)


@operation("GET /texts/{path}", jupyter_resource="contents", tool=False)
async def get_text(call: Call, arguments: PathArguments) -> Document:
    """A text file as UTF-8, whatever encoding it has."""

    def blocks() -> Iterator[bytes]:
        with call.service.workspace.open(arguments.path) as file:
            text = open_text(file, arguments.path)
            if text is None:
                raise InvalidArgument(f"{arguments.path!r} is not text.", "Download it instead.")
            yield from text.blocks()

    return Document("text/plain", arguments.path.rpartition("/")[2], blocks())


@operation("GET /chart-scripts/{name}", jupyter_resource="contents", tool=False)
async def get_chart_script(call: Call, arguments: ChartScriptArguments) -> Document:
    """A script of Plotly, Bokeh or Panel. Code can change it, so it is as untrusted as a chart."""

    def blocks() -> Iterator[bytes]:
        with open_chart_script(call.service.workspace, arguments.name, arguments.version) as file:
            yield from iter(lambda: file.read(_BLOCK_BYTES), b"")

    # As plain text, so that no page can load it as a script of Jupyter's origin.
    return Document("text/plain", arguments.name, blocks())
