"""A session and its runs as notebook cells."""

import json
import re
from pathlib import Path
from typing import Any

from ..models import Stream
from ..outputs.bounds import head_and_tail
from .logs import Transcript
from .records import OutputRecord, RunRecord, SessionRecord

Node = dict[str, Any]
FORMAT = 1
_TEXT_BYTES = 16 * 1024


def as_text(text: str) -> str:
    """Markdown that shows exactly this text."""
    return re.sub(r"[\\`*_\[\]<>&$~|#!]", lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))


def notebook_metadata(session: SessionRecord) -> Node:
    ours = session.model_dump(
        mode="json",
        include={
            "session_id",
            "name",
            "language",
            "provider",
            "isolation",
            "environment",
            "created_at",
        },
    )
    return {"exec_agent": {"format": FORMAT, **ours}} | (
        {"kernelspec": session.kernelspec} if session.kernelspec else {}
    )


def heading_cell(session: SessionRecord) -> Node:
    facts = [
        session.language,
        f"started {session.created_at:%Y-%m-%d %H:%M:%S} UTC",
        session.isolation.description,
    ]
    source = f"# Agent session {as_text(session.name or session.session_id)}\n\n{as_text(' · '.join(facts))}"
    return {"cell_type": "markdown", "id": session.session_id, "metadata": {}, "source": source}


def run_cells(record: RunRecord, code: str, folder: Path) -> list[Node]:
    """`folder` holds the run's logs and large outputs."""
    ours = record.model_dump(
        mode="json",
        include={
            *("run_id", "status", "description", "language", "actor", "user", "isolation", "cwd"),
            *("created_at", "started_at", "finished_at", "exit_code", "usage", "notices"),
            *("fresh_kernel", "state_lost"),
        },
    )
    ours["attachments"] = [
        attachment.model_dump(exclude={"run_id"}) for attachment in record.attachments
    ]
    return [
        {
            "cell_type": "markdown",
            "id": f"{record.run_id}-about",
            "metadata": {},
            "source": _about(record),
        },
        {
            "cell_type": "code",
            "id": record.run_id,
            "metadata": {"exec_agent": ours},
            "source": f"%%bash\n{code}" if record.language == "shell" else code,
            "execution_count": record.execution_count,
            "outputs": [*summary_outputs(record, folder), *outputs(record, folder)],
        },
    ]


def _about(record: RunRecord) -> str:
    facts = [
        record.actor,
        record.status,
        f"{record.started_at or record.created_at:%Y-%m-%d %H:%M:%S} UTC",
    ]
    if record.terminal and record.duration_ms is not None:
        facts.append(f"{record.duration_ms / 1000:.2f} s")
    facts += ["not confined"] * (record.isolation == "none")
    facts += ["in a new interpreter"] * any(n.code == "fresh_kernel" for n in record.notices)
    facts += ["variables lost"] * record.state_lost
    lines = [f"**{as_text(record.description or record.first_line) or 'Run'}**", " · ".join(facts)]
    if record.files:
        names = ", ".join(file.path.split("/", 3)[-1] for file in record.files[:10])
        lines.append(f"Wrote {as_text(names)}" + ", …" * (len(record.files) > 10))
    return "  \n".join(lines)


def summary_outputs(record: RunRecord, folder: Path) -> list[Node]:
    return [node for kind in record.summaries if (node := _blob(folder, f"{kind}-summary.json"))]


def outputs(record: RunRecord, folder: Path) -> list[Node]:
    """In order, except that stderr is one output, before the result or the error."""
    found: list[Node] = []
    stdout, at = Transcript(folder, record, "stdout", displays=False), 0
    limit = max(1024, _TEXT_BYTES // (1 + len(record.outputs)))
    displays = [output for output in record.outputs if output.kind == "display_data"]
    for output in displays:
        found += _stream(record, stdout, "stdout", at, at := min(output.at, stdout.size), limit)
        found += _node(record, output, folder)
    found += _stream(record, stdout, "stdout", at, stdout.size, max(limit, _TEXT_BYTES // 2))
    stderr = Transcript(folder, record, "stderr")
    found += _stream(record, stderr, "stderr", 0, stderr.size, _TEXT_BYTES // 2)
    for output in record.outputs:
        found += _node(record, output, folder) if output.kind != "display_data" else []
    error = record.error
    if error and not any(
        node["output_type"] == "error" and node["ename"] == error.type for node in found
    ):
        lines = (error.traceback or f"{error.type}: {error.message}").splitlines()
        found.append(
            {
                "output_type": "error",
                "ename": error.type,
                "evalue": error.message,
                "traceback": lines,
            }
        )
    return found


def _stream(
    record: RunRecord, log: Transcript, name: Stream, start: int, end: int, limit: int
) -> list[Node]:
    if end <= start:
        return []
    text, _ = head_and_tail(
        lambda offset, length: log.read(start + offset, length),
        end - start,
        limit,
        lambda omitted, _: f"[… {omitted:,} bytes are in the {name} log of run {record.run_id} …]",
    )
    return [{"output_type": "stream", "name": name, "text": text}]


def _node(record: RunRecord, output: OutputRecord, folder: Path) -> list[Node]:
    node = _blob(folder, output.blob) if output.blob else output.node
    if node and output.kind == "execute_result":
        node = {**node, "execution_count": record.execution_count}
    return [node] if node else []


def _blob(folder: Path, name: str) -> Node | None:
    try:
        node: Node = json.loads((folder / name).read_bytes())
    except FileNotFoundError:  # the run cleared it a moment ago
        return None
    return node
