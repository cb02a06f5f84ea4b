"""Builds the nbformat cells, and their outputs, for a session and its runs."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..models import Attachment, RunError, Stream
from ..outputs.bounds import head_and_tail
from . import captions
from .access import AccessEvent
from .integrity import Gap, StoredRun, output_part, summary_part
from .logs import Transcript
from .metadata import run_metadata
from .records import OutputRecord, RunRecord, SessionRecord

Node = dict[str, Any]
"""A JSON object of a notebook or an export, such as a cell or an output. nbformat calls it so."""

SHELL_MAGIC = "%%bash\n"
# A cell shows the head and tail of long text, and the log keeps the rest. The pieces of stdout
# between displays share this limit. The last piece, and stderr, may each take half of it.
_TEXT_BYTES = 16 * 1024
_MIN_PIECE_BYTES = 1024


def markdown_cell(cell_id: str, source: str) -> Node:
    return {"cell_type": "markdown", "id": cell_id, "metadata": {}, "source": source}


def code_cell(cell_id: str, source: str) -> Node:
    return {
        "cell_type": "code",
        "id": cell_id,
        "metadata": {},
        "source": source,
        "execution_count": None,
        "outputs": [],
    }


def heading_cell(session: SessionRecord, access: Sequence[AccessEvent]) -> Node:
    return markdown_cell(session.session_id, captions.session_heading(session, access))


def run_cells(run: StoredRun, code: str) -> list[Node]:
    """The two cells of a run: its caption, and its code with the outputs."""
    record = run.record
    caption = markdown_cell(f"{record.run_id}-about", captions.run_caption(record))
    cell = code_cell(record.run_id, cell_source(record, code))
    cell["metadata"] = {"exec_agent": run_metadata(run)}
    cell["execution_count"] = record.execution_count
    cell["outputs"] = [*summary_outputs(run), *run_outputs(run)]
    return [caption, cell]


def cell_source(record: RunRecord, code: str) -> str:
    """A run's code as an IPython kernel would take it."""
    return SHELL_MAGIC + code if record.language == "shell" else code


def summary_outputs(run: StoredRun) -> list[Node]:
    """The Markdown summaries that the run wrote, as outputs."""
    nodes: list[Node] = []
    for kind in run.summaries:
        nodes += _gap_outputs(run, run.gap(summary_part(kind)))
        if content := run.file(f"{kind}-summary.json"):
            nodes.append(json.loads(content))
    return nodes


def outputs(record: RunRecord, folder: Path) -> list[Node]:
    """The outputs of a run that has just ended. `folder` holds its logs and large outputs."""
    return run_outputs(StoredRun(record, folder))


def run_outputs(run: StoredRun) -> list[Node]:
    return [node for node, _ in outputs_with_attachments(run)]


def outputs_with_attachments(run: StoredRun) -> list[tuple[Node, Attachment | None]]:
    """Stdout and displays in their order, then stderr as one output, then the result or error."""
    found: list[tuple[Node, Attachment | None]] = []

    def add(nodes: list[Node], attachment: Attachment | None = None) -> None:
        found.extend((node, attachment) for node in nodes)

    add(_gap_outputs(run, run.gap("stdout")))
    stdout = run.log("stdout", displays=False)
    piece_bytes = max(_MIN_PIECE_BYTES, _TEXT_BYTES // (1 + len(run.outputs)))
    start = 0
    for number, output in enumerate(run.outputs, start=1):
        if output.kind == "display_data":
            end = min(output.at, stdout.size)
            add(_stream_outputs(run, stdout, "stdout", start, end, piece_bytes))
            add(_rich_outputs(run, number, output), output.attachment)
            start = end
    last_piece_bytes = max(piece_bytes, _TEXT_BYTES // 2)
    add(_stream_outputs(run, stdout, "stdout", start, stdout.size, last_piece_bytes))

    stderr = run.log("stderr")
    add(_gap_outputs(run, run.gap("stderr")))
    add(_stream_outputs(run, stderr, "stderr", 0, stderr.size, _TEXT_BYTES // 2))

    for number, output in enumerate(run.outputs, start=1):
        if output.kind != "display_data":
            add(_rich_outputs(run, number, output), output.attachment)
    error = run.record.error
    errors_shown = [node["ename"] for node, _ in found if node["output_type"] == "error"]
    if error and error.type not in errors_shown:
        add([_error_output(error, with_traceback=not errors_shown)])
    return found


def _stream_outputs(
    run: StoredRun, log: Transcript, stream: Stream, start: int, end: int, max_bytes: int
) -> list[Node]:
    """One output for this range of a log's bytes, or none if the range is empty."""
    if end <= start:
        return []
    run_id = run.record.run_id
    text, _ = head_and_tail(
        lambda offset, length: log.read(start + offset, length),
        end - start,
        max_bytes,
        lambda omitted, _: f"[… {omitted:,} bytes are in the {stream} log of run {run_id} …]",
    )
    return [{"output_type": "stream", "name": stream, "text": text}]


def _rich_outputs(run: StoredRun, number: int, output: OutputRecord) -> list[Node]:
    """The stored output or a note in its place. None yet, if a running run is still writing it."""
    if gap := run.gap(output_part(number)):
        return _gap_outputs(run, gap)
    node = output.node
    if output.blob and (content := run.file(output.blob)):
        node = json.loads(content)
    if node is None and not run.record.is_finished:
        return []
    if node is None:
        return [_text_output("[This output was being written when the record was read.]")]
    if output.kind == "execute_result":
        node = {**node, "execution_count": run.record.execution_count}
    return [node]


def _error_output(error: RunError, with_traceback: bool) -> Node:
    # Notebook viewers show only the traceback, so it must include the error's type and message.
    lines = error.traceback.splitlines() if with_traceback else []
    if not any(line.startswith(error.type) for line in lines):
        lines += f"{error.type}: {error.message}".splitlines()
    return {
        "output_type": "error",
        "ename": error.type,
        "evalue": error.message,
        "traceback": lines,
    }


def _gap_outputs(run: StoredRun, gap: Gap | None) -> list[Node]:
    """One output that states the gap, if there is one."""
    return [_text_output(gap.marker(run.record.run_id).rstrip())] if gap else []


def _text_output(text: str) -> Node:
    return {"output_type": "display_data", "data": {"text/plain": text}, "metadata": {}}
