"""A session and its runs as notebook cells."""

import json
import re
from pathlib import Path
from typing import Any

from ..models import RunError, Stream
from ..outputs.bounds import head_and_tail
from .logs import Transcript
from .records import OutputRecord, RunRecord, SessionRecord

Node = dict[str, Any]
FORMAT = 1
SHELL_MAGIC = "%%bash\n"
_TEXT_BYTES = 16 * 1024
_SESSION_FACTS = {
    *("session_id", "name", "language", "provider", "kernel_name", "isolation", "cwd"),
    *("env_names", "clean", "environment", "created_at"),
}
_RUN_FACTS = {
    *("run_id", "status", "description", "language", "actor", "user", "isolation", "cwd"),
    *("created_at", "started_at", "finished_at", "exit_code", "usage", "notices"),
    *("background", "fresh_kernel", "state_lost", "max_output_bytes", "tools"),
}


def as_text(text: str) -> str:
    """Markdown that shows exactly this text."""
    return re.sub(r"[\\`*_\[\]<>&$~|#!]", lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))


def session_facts(session: SessionRecord) -> Node:
    return session.model_dump(mode="json", include=_SESSION_FACTS)


def run_facts(record: RunRecord) -> Node:
    attachments = [found.model_dump(exclude={"run_id"}) for found in record.attachments]
    error = record.error and {"type": record.error.type, "message": record.error.message}
    facts = record.model_dump(mode="json", include=_RUN_FACTS)
    return {**facts, "error": error, "attachments": attachments}


def markdown_cell(cell_id: str, source: str) -> Node:
    return {"cell_type": "markdown", "id": cell_id, "metadata": {}, "source": source}


def code_cell(cell_id: str, source: str) -> Node:
    empty: Node = {"execution_count": None, "outputs": []}
    return {**markdown_cell(cell_id, source), "cell_type": "code", **empty}


def heading_cell(session: SessionRecord) -> Node:
    environment = session.environment
    facts = [
        str(environment.get("interpreter") or session.language),
        f"started {session.created_at:%Y-%m-%d %H:%M:%S} UTC",
        session.isolation.description,
    ]
    if commit := environment.get("git_commit"):
        facts.append(f"commit {commit!s:.12}")
    title = f"# Agent session {as_text(session.name or session.session_id)}"
    return markdown_cell(session.session_id, f"{title}\n\n{as_text(' · '.join(facts))}")


def run_cells(record: RunRecord, code: str, folder: Path) -> list[Node]:
    """`folder` holds the run's logs and large outputs."""
    return [
        markdown_cell(f"{record.run_id}-about", _about(record)),
        {
            **code_cell(record.run_id, SHELL_MAGIC * (record.language == "shell") + code),
            "metadata": {"exec_agent": run_facts(record)},
            "execution_count": record.execution_count,
            "outputs": [*summary_outputs(record, folder), *outputs(record, folder)],
        },
    ]


def byline(record: RunRecord) -> str:
    """Who ran it, when, and how it ended."""
    # A server that only has a token makes up a user's name, which tells a reader nothing.
    named = record.user and not re.fullmatch("[0-9a-f]{32}", record.user)
    facts = [
        record.actor + (f" ({record.user})" if named else ""),
        record.status,
        f"{record.started_at or record.created_at:%Y-%m-%d %H:%M:%S} UTC",
    ]
    if record.terminal and record.duration_ms is not None:
        facts.append(f"{record.duration_ms / 1000:.2f} s")
    facts += ["not confined"] * (record.isolation == "none")
    facts += ["in a new interpreter"] * record.fresh_kernel
    facts += ["variables lost"] * record.state_lost
    return " · ".join(facts)


def _about(record: RunRecord) -> str:
    title = as_text(record.description or record.first_line) or "Run"
    lines = [f"**{title}**", as_text(byline(record))]
    if record.files:
        names = ", ".join(file.path.split("/", 3)[-1] for file in record.files[:10])
        lines.append(f"Wrote {as_text(names)}" + ", …" * (len(record.files) > 10))
    if record.tools:
        names = ", ".join(f"{tool.name} ({tool.calls})" for tool in record.tools[:10])
        lines.append(f"Called {as_text(names)}" + ", …" * (len(record.tools) > 10))
    restart = next((n.message for n in record.notices if n.code == "fresh_kernel"), None)
    return (f"> **Restart.** {as_text(restart)}\n\n" if restart else "") + "  \n".join(lines)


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
    shown = [node["ename"] for node in found if node["output_type"] == "error"]
    if record.error and record.error.type not in shown:
        found.append(_error(record.error, with_traceback=not shown))
    return found


def _error(error: RunError, with_traceback: bool) -> Node:
    """Viewers show the traceback alone, so it must end with what happened."""
    lines = error.traceback.splitlines() if with_traceback else []
    if not any(line.startswith(error.type) for line in lines):
        lines += f"{error.type}: {error.message}".splitlines()
    names = {"ename": error.type, "evalue": error.message}
    return {"output_type": "error", **names, "traceback": lines}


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
