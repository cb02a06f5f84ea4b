"""The Markdown that a notebook shows above a session and above each run."""

import re
from collections.abc import Sequence

from .access import AccessEvent
from .records import RunRecord, SessionRecord

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>&$~|#!]")
# A server that only checks a token makes up a name like this, which tells a reader nothing.
_GENERATED_USER_NAME = re.compile("[0-9a-f]{32}")
_MAX_LISTED = 10
_MAX_ACCESS_LINES = 30


def escape_markdown(text: str) -> str:
    """Markdown that shows exactly this text, on one line."""
    return _MARKDOWN_SYNTAX.sub(lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


def session_heading(session: SessionRecord, access: Sequence[AccessEvent]) -> str:
    environment = session.environment
    details = [
        str(environment.get("interpreter") or session.language),
        f"started {session.created_at:%Y-%m-%d %H:%M:%S} UTC",
        session.isolation.description,
    ]
    if git_commit := environment.get("git_commit"):
        details.append(f"commit {git_commit!s:.12}")
    if session.project:
        details.append("in the project")
    if session.fork_of:
        details.append(f"fork of {session.fork_of}")
    title = f"# Agent session {escape_markdown(session.name or session.session_id)}"
    paragraphs = [title, escape_markdown(" · ".join(details))]
    if access:
        lines = [f"- {_access_line(event)}" for event in access[-_MAX_ACCESS_LINES:]]
        if len(access) > _MAX_ACCESS_LINES:
            lines.insert(0, "- … (the notebook's metadata has the earlier ones)")
        paragraphs += ["**Access**", "\n".join(lines)]
    return "\n\n".join(paragraphs)


def _access_line(event: AccessEvent) -> str:
    what: str = event.event
    if event.event == "approved":
        what = f"approved for the {event.scope}" if event.user else "allowed without asking"
    if event.user and not _GENERATED_USER_NAME.fullmatch(event.user):
        what += f" ({event.user})"
    items = _short_list([f"{item.kind} {item.target}" for item in event.items])
    parts = [f"{event.at:%Y-%m-%d %H:%M:%S} UTC, {escape_markdown(what)}: {items}"]
    if event.installed:
        versions = [f"{name} {version}" for name, version in event.installed.items()]
        parts.append(f"installed {_short_list(versions)}")
    if words := event.reason or event.note:
        parts.append(f"“{escape_markdown(words)}”")
    return " · ".join(parts)


def run_caption(record: RunRecord) -> str:
    """A run's title, its byline, and the files, tools and hosts that it used."""
    title = escape_markdown(record.description or record.first_line) or "Run"
    lines = [f"**{title}**", escape_markdown(byline(record))]
    if record.files:
        lines.append(f"Wrote {_short_list([attachment_label(file.path) for file in record.files])}")
    if record.changes:
        changes = [f"{change.path} ({change.kind})" for change in record.changes]
        lines.append(f"Changed {record.change_count:,} file(s): {_short_list(changes)}")
    if record.tools:
        calls = [f"{tool.name} ({tool.calls})" for tool in record.tools]
        lines.append(f"Called {_short_list(calls)}")
    if record.hosts:
        lines.append(f"Reached {_short_list(record.hosts)}")
    if record.restore and record.restore.is_done and record.restore.from_notebook:
        lines.append(f"Copied {_short_list(record.restore.names) or 'nothing'}")
    elif record.restore and record.restore.is_done:
        lines.append(f"Restored {record.restore.count} variable(s)")
    if record.restore and record.restore.missing:
        lines.append(f"Missing: {_short_list([lack.name for lack in record.restore.missing])}")
    caption = "  \n".join(lines)
    if record.undone_by:
        caption = (
            f"> **Undone** by {record.undone_by}. Later runs do not see its variables.\n\n{caption}"
        )
    restart = next((notice for notice in record.notices if notice.code == "fresh_kernel"), None)
    if restart and restart.message:
        return f"> **Restart.** {escape_markdown(restart.message)}\n\n{caption}"
    return caption


def byline(record: RunRecord) -> str:
    """Who started a run, when, and how it ended, as plain text."""
    author: str = record.actor
    if record.user and not _GENERATED_USER_NAME.fullmatch(record.user):
        author += f" ({record.user})"
    started_at = record.started_at or record.created_at
    details = [author, record.status, f"{started_at:%Y-%m-%d %H:%M:%S} UTC"]
    if record.is_finished and record.duration_ms is not None:
        details.append(f"{record.duration_ms / 1000:.2f} s")
    if record.isolation == "none":
        details.append("not confined")
    if record.fresh_kernel:
        details.append("in a new interpreter")
    if record.state_lost:
        details.append("variables lost")
    if record.inherited_from:
        details.append(f"ran in {record.inherited_from}")
    if record.undone_by:
        details.append("undone")
    return " · ".join(details)


def attachment_label(path: str) -> str:
    """An attachment's path, without the `.execution_artifacts/<session>/<run>/` before it."""
    return path.split("/", 3)[-1]


def _short_list(names: list[str]) -> str:
    listed = escape_markdown(", ".join(names[:_MAX_LISTED]))
    return f"{listed}, …" if len(names) > _MAX_LISTED else listed
