"""Makes a session's report, and saves it in the workspace."""

import html
import os
from functools import partial
from importlib.resources import files
from urllib.parse import quote

from ..errors import InvalidArgument, TooLarge
from ..models import Report
from ..models.base import now
from ..outputs.bounds import one_line
from ..outputs.mathml import typeset_in_html
from ..record.records import SessionRecord
from ..record.store import Store
from ..runs.output.links import LinkFinder, latest_runs_with_attachments
from ..workspace.workspace import Workspace
from . import storage
from .embedding import Embedder
from .findings import render_findings
from .markdown import MarkdownText
from .sanitizer import CONTENT_POLICY, sanitize

_MAX_MARKDOWN_CHARS = 500_000
_MAX_TITLE_CHARS = 300
_MAX_LISTED_OMISSIONS = 10


def make_report(
    store: Store,
    workspace: Workspace,
    session: SessionRecord,
    title: str | None = None,
    markdown: str | None = None,
    path: str | None = None,
) -> Report:
    """Without `markdown`, the report has the session's summaries and figures."""
    if path is not None:
        storage.check_path(workspace, path)  # before the slow work
    if markdown and markdown.strip():
        origin = storage.Origin(session.session_id, "markdown")
        embedder = Embedder(workspace, is_strict=True)
        text = _parse(markdown)
        if text.title and (not title or title.casefold() == text.title.casefold()):
            title = title or one_line(text.title, _MAX_TITLE_CHARS)
            text.remove_title()
        body = text.render(embedder, partial(_locate, workspace, _links(store, workspace, session)))
    else:
        origin = storage.Origin(session.session_id, "summaries")
        embedder = Embedder(workspace, is_strict=False)
        body = render_findings(store, workspace, session.session_id, embedder)
        if not body:
            raise InvalidArgument(
                f"Session {session.name or session.session_id} has nothing to report yet: "
                "no successful run has made a figure or a summary.",
                "Draw a figure, write a finding to the file $EXEC_SESSION_SUMMARY, "
                "or pass `markdown`.",
            )
    title = title or session.name or "Report"
    page = _page(title, body, session, origin).encode()
    path = storage.save(workspace, page, origin, title, path)
    return Report(path=path, size_bytes=len(page), not_shown=_abridged(embedder.not_shown))


def _parse(markdown: str) -> MarkdownText:
    if len(markdown) > _MAX_MARKDOWN_CHARS:
        raise TooLarge(
            f"markdown: it is over {_MAX_MARKDOWN_CHARS:,} characters.",
            "Save tables and images as files, and embed them with ![caption](path).",
        )
    return MarkdownText(markdown)


def _links(store: Store, workspace: Workspace, session: SessionRecord) -> LinkFinder:
    return LinkFinder(
        workspace, ".", lambda: latest_runs_with_attachments(store, session.session_id)
    )


def _locate(workspace: Workspace, links: LinkFinder, name: str) -> str:
    """A file in the workspace, or else the session's newest attachment of that name."""
    name = name.removeprefix(f"{workspace.root}/")
    if os.path.exists(workspace.resolve(name)):
        return name
    return links.earlier_file(quote(name)) or name


def _abridged(lines: list[str]) -> list[str]:
    listed = [one_line(line, 400) for line in lines[:_MAX_LISTED_OMISSIONS]]
    more = len(lines) - len(listed)
    return [*listed, f"And {more:,} more."] if more else listed


def _page(title: str, body: str, session: SessionRecord, origin: storage.Origin) -> str:
    style = "".join(
        files(__package__).joinpath(name).read_text("utf-8")
        for name in ("report.css", "shared.css")
    )
    name = f"<b>{html.escape(session.name)}</b> ({session.session_id})" if session.name else ""
    made = now()
    return f"""\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
{origin.meta_tag}
<meta http-equiv="Content-Security-Policy" content="{CONTENT_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(title)}</title>
<style>
{style}</style>
</head>
<body>
<header>
<h1>{sanitize(typeset_in_html(html.escape(title)))}</h1>
<p>{made.day} {made:%B %Y}</p>
</header>
<main>
{body}
</main>
<footer>
Made on {made:%Y-%m-%d at %H:%M} UTC. The code and its output are in the notebook
{html.escape(session.notebook_name)}.<br>
From the session {name or session.session_id}
</footer>
</body>
</html>
"""
