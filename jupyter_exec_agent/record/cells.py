"""A session and its runs as notebook cells."""

import json
import re
from pathlib import Path
from typing import Any

from ..models import RunError, Stream
from ..outputs.bounds import head_and_tail
from .integrity import Gap, StoredRun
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


def run_facts(run: StoredRun) -> Node:
    record = run.record
    attachments = [found.model_dump(exclude={"run_id"}) for found in record.attachments]
    error = record.error and {"type": record.error.type, "message": record.error.message}
    facts = record.model_dump(mode="json", include=_RUN_FACTS)
    if run.gaps:
        facts["gaps"] = [gap._asdict() for gap in run.gaps]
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


def run_cells(run: StoredRun, code: str) -> list[Node]:
    record = run.record
    return [
        markdown_cell(f"{record.run_id}-about", _about(record)),
        {
            **code_cell(record.run_id, SHELL_MAGIC * (record.language == "shell") + code),
            "metadata": {"exec_agent": run_facts(run)},
            "execution_count": record.execution_count,
            "outputs": [*summary_outputs(run), *run_outputs(run)],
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


def summary_outputs(run: StoredRun) -> list[Node]:
    found: list[Node] = []
    for kind in run.summaries:
        found += _gap_marker(run, run.gap(f"{kind} summary"))
        if content := run.file(f"{kind}-summary.json"):
            found.append(json.loads(content))
    return found


def outputs(record: RunRecord, folder: Path) -> list[Node]:
    """The outputs of a run that has just ended. `folder` holds its logs and large outputs."""
    return run_outputs(StoredRun(record, folder))


def run_outputs(run: StoredRun) -> list[Node]:
    """In order, except that stderr is one output, before the result or the error."""
    record, numbered = run.record, list(enumerate(run.outputs, start=1))
    found = _gap_marker(run, run.gap("stdout"))
    stdout, at = run.log("stdout", displays=False), 0
    limit = max(1024, _TEXT_BYTES // (1 + len(numbered)))
    for number, output in numbered:
        if output.kind == "display_data":
            start, at = at, min(output.at, stdout.size)
            found += _stream(record, stdout, "stdout", start, at, limit)
            found += _node(run, number, output)
    found += _stream(record, stdout, "stdout", at, stdout.size, max(limit, _TEXT_BYTES // 2))
    stderr = run.log("stderr")
    found += _gap_marker(run, run.gap("stderr"))
    found += _stream(record, stderr, "stderr", 0, stderr.size, _TEXT_BYTES // 2)
    for number, output in numbered:
        if output.kind != "display_data":
            found += _node(run, number, output)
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


def _node(run: StoredRun, number: int, output: OutputRecord) -> list[Node]:
    if gap := run.gap(f"output {number}"):
        return _gap_marker(run, gap)
    node = output.node
    if output.blob and (content := run.file(output.blob)):
        node = json.loads(content)
    if node is None and not run.record.terminal:
        return []
    if node is None:
        return [_text_output("[This output was being written when the record was read.]")]
    if output.kind == "execute_result":
        node = {**node, "execution_count": run.record.execution_count}
    return [node]


def _gap_marker(run: StoredRun, gap: Gap | None) -> list[Node]:
    return [_text_output(gap.marker(run.record.run_id).rstrip())] if gap else []


def _text_output(text: str) -> Node:
    return {"output_type": "display_data", "data": {"text/plain": text}, "metadata": {}}
