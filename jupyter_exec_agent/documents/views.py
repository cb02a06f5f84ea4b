"""Describes a notebook's cells within the limit of one reply. It is pure."""

from collections.abc import Callable, Sequence
from typing import Any

from ..models import CellOutput, NotebookCell, OutputFile
from ..outputs import compact
from ..outputs.bounds import one_line, shorten, valid_text
from ..outputs.bundles import Bundle
from ..outputs.stored_outputs import headline, headlines
from ..outputs.terminal import fold
from .cells import EXECUTION, RUN_KEY, Cell, error_of, hash_of, ids_of

SaveFile = Callable[[Bundle], OutputFile | None]
"""Puts a display's file where the agent can read it."""

# The widest of these with which the whole outline fits is taken.
_SUMMARY_BYTES = (160, 120, 90, 70, 56, 46, 38, 32, 26, 20)
# A line of the outline also has the cell's number, hash and type.
_LINE_BYTES = 15
_CELL_BYTES = 80
_MIN_OUTPUT_BYTES = 600
_MAX_OUTPUTS = 20
_MAX_SHOWN_FAILURES = 3


def outline(cells: Sequence[Cell], start: int, max_bytes: int) -> list[NotebookCell]:
    """As many cells as fit, from this index on, and at least one."""
    ids = ids_of(cells)
    indexes = range(start, len(cells))[: max(1, max_bytes // _LINE_BYTES)]
    parts = [_summary_parts(cells[index]) for index in indexes]
    for width in _SUMMARY_BYTES:
        summaries = [_summary(*each, width) for each in parts]
        if sum(_LINE_BYTES + len(summary.encode()) for summary in summaries) <= max_bytes:
            break
    listed: list[NotebookCell] = []
    for index, summary in zip(indexes, summaries, strict=True):
        max_bytes -= _LINE_BYTES + len(summary.encode())
        if listed and max_bytes < 0:
            break
        listed.append(_described(cells[index], index, ids[index], summary))
    return listed


def failures(cells: Sequence[Cell], max_bytes: int) -> list[NotebookCell]:
    """The first few cells that end in an error, with their source and that error."""
    failing = [index for index, cell in enumerate(cells) if error_of(cell)]
    only_errors = [
        {**cell, "outputs": [error_of(cell)]} if error_of(cell) else cell for cell in cells
    ]
    return in_full(only_errors, failing[:_MAX_SHOWN_FAILURES], max_bytes, lambda _: None)


def in_full(
    cells: Sequence[Cell], indexes: Sequence[int], max_bytes: int, save: SaveFile
) -> list[NotebookCell]:
    """As many of these as fit, and at least one. Only that one's source can be cut short."""
    ids = ids_of(cells)
    share = max(_MIN_OUTPUT_BYTES, max_bytes // 2 // max(1, len(indexes)))
    shown: list[NotebookCell] = []
    for index in indexes:
        cell = cells[index]
        source_bytes = len(valid_text(cell["source"]).encode())
        has_outputs = bool(cell.get("outputs") or cell.get("attachments"))
        if shown and _CELL_BYTES + source_bytes + has_outputs * _MIN_OUTPUT_BYTES > max_bytes:
            break
        room = max_bytes - _CELL_BYTES
        output_bytes = min(share, max(_MIN_OUTPUT_BYTES, room - source_bytes)) * has_outputs
        view = _with_source(cell, index, ids[index], room - output_bytes)
        view.outputs = _outputs(cell, output_bytes, save)
        max_bytes -= size_of(view)
        shown.append(view)
    return shown


def cell_with_source(cells: Sequence[Cell], index: int, max_bytes: int) -> NotebookCell:
    return _with_source(cells[index], index, ids_of(cells)[index], max_bytes)


def described(cell: Cell, index: int, cell_id: str) -> NotebookCell:
    return _described(cell, index, cell_id, _summary(*_summary_parts(cell), _SUMMARY_BYTES[0]))


def size_of(view: NotebookCell) -> int:
    texts = [view.source or "", *(output.text for output in view.outputs or [])]
    return _CELL_BYTES + sum(len(text.encode()) + 10 for text in texts)


def _described(cell: Cell, index: int, cell_id: str, summary: str) -> NotebookCell:
    return NotebookCell(
        number=index + 1,
        cell_id=one_line(cell_id, 80),
        cell_type=one_line(cell["cell_type"], 20),
        hash=hash_of(cell),
        summary=summary,
        failed=error_of(cell) is not None,
    )


def _with_source(cell: Cell, index: int, cell_id: str, max_bytes: int) -> NotebookCell:
    view = described(cell, index, cell_id)
    view.source = shorten(cell["source"], max(max_bytes, _MIN_OUTPUT_BYTES))
    view.source_truncated = view.source != valid_text(cell["source"])
    count, mark = cell.get("execution_count"), cell["metadata"].get(EXECUTION)
    view.execution_count = count if isinstance(count, int) else None
    if isinstance(mark, dict) and RUN_KEY in mark:
        view.outputs_by = one_line(str(mark[RUN_KEY]), 40)
    return view


def _summary_parts(cell: Cell) -> tuple[str, str, bool]:
    error = error_of(cell)
    outputs = headline(error) if error else headlines(cell.get("outputs", []))
    return one_line(cell["source"].lstrip()), outputs, error is not None


def _summary(source: str, outputs: str, has_failed: bool, width: int) -> str:
    """An error is worth more room than other outputs."""
    outputs = _cut(outputs, max(width * 2 // 3, 30) if has_failed else width // 3)
    if not outputs:
        return _cut(source, width)
    return f"{_cut(source, max(width - len(outputs.encode()), width // 2))} => {outputs}"


def _cut(text: str, max_bytes: int) -> str:
    data = text.encode()
    return text if len(data) <= max_bytes else data[: max_bytes - 3].decode(errors="ignore") + "…"


def _outputs(cell: Cell, max_bytes: int, save: SaveFile) -> list[CellOutput]:
    """A Markdown cell's attachments count as its outputs."""
    stored = _with_streams_joined(cell.get("outputs", []))
    for name, data in cell.get("attachments", {}).items():
        stored.append({"output_type": "attachment", "data": data, "name": name})
    count = min(_MAX_OUTPUTS, max(2, max_bytes // 200))
    chosen = stored if len(stored) <= count else [*stored[: count - 1], stored[-1]]
    outputs = [_output(each, max_bytes // len(chosen), save) for each in chosen]
    if left_out := len(stored) - len(chosen):
        outputs.insert(-1, CellOutput(kind="omitted", text=f"{left_out:,} more outputs"))
    return outputs


def _with_streams_joined(outputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    joined: list[dict[str, Any]] = []
    texts: list[list[str]] = []
    for output in outputs:
        is_stream = output["output_type"] == "stream"
        if not (is_stream and texts and texts[-1] and joined[-1].get("name") == output.get("name")):
            joined.append(output)
            texts.append([])
        if is_stream:
            texts[-1].append(output["text"])
    return [{**o, "text": "".join(t)} if t else o for o, t in zip(joined, texts, strict=True)]


def _output(output: dict[str, Any], max_bytes: int, save: SaveFile) -> CellOutput:
    if output["output_type"] == "stream":
        is_stderr = output.get("name") == "stderr"
        text = fold(shorten(output["text"], 100 * max_bytes))
        lines = compact.compact_lines(text, {}, is_stderr=is_stderr)
        text = shorten("".join(line.text for line in lines), max_bytes)
        return CellOutput(kind="stderr" if is_stderr else "stdout", text=text)
    if output["output_type"] == "error":
        traceback = fold(valid_text("\n".join(map(str, output.get("traceback") or []))))
        if str(output.get("ename")) not in traceback:
            traceback = f"{traceback}\n{headline(output)}"
        return CellOutput(kind="error", text=shorten(traceback.lstrip("-\n"), max_bytes))
    bundle = Bundle(output)
    file = save(bundle) if bundle.file else None
    lines_of_text = [shorten(bundle.text, max_bytes) if bundle.has_text else ""]
    if output["output_type"] == "attachment":
        lines_of_text = [one_line(str(output["name"]))]
    if file:
        lines_of_text.append(f"[{file.summary}: {file.path}]")
    text = "\n".join(filter(None, lines_of_text)) or f"[{headline(output)}]"
    kind = {"execute_result": "result", "attachment": "attachment"}.get(output["output_type"])
    return CellOutput(kind=kind or "display", text=text, file=file)
