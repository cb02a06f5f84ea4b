"""The default report's body: the summaries and figures of a session's successful runs."""

import html
import json
import posixpath
from functools import partial
from typing import NamedTuple
from urllib.parse import quote, unquote

from ..inkernel.protocol import FIGURE_COPIES
from ..models import Attachment
from ..outputs.mathml import typeset_in_html
from ..outputs.phrases import counted
from ..record.integrity import load_run
from ..record.records import RunRecord
from ..record.store import Store
from ..runs.output.links import linked_path
from ..runs.output.summaries import earlier_files_of
from ..workers import cancellable
from ..workspace.layout import artifact_dir
from ..workspace.workspace import Workspace
from .embedding import Embedder
from .figures import caption_of, new_figures
from .markdown import MarkdownText
from .sanitizer import sanitize


class _Section(NamedTuple):
    """A run, and its summaries as HTML."""

    run: RunRecord
    summaries: str
    has_own_heading: bool
    paths: list[str]
    """The files that the summaries show."""


def render_findings(store: Store, workspace: Workspace, session_id: str, embedder: Embedder) -> str:
    """Safe HTML, which is empty if there is nothing to report."""
    runs = [
        run
        for run in cancellable(store.runs_in_notebook_order(session_id))
        if run.status == "completed" and not run.undone_by and (run.summaries or run.attachments)
    ]
    # Summaries come first, so that a picture stands where a summary shows it, even a later one.
    sections = [_summaries(store, workspace, run, embedder) for run in runs]
    known_hashes = set(embedder.shown_hashes)
    parts = []
    left_out = 0
    for run, body, has_own_heading, paths in sections:
        for figure in new_figures(workspace, run, paths, known_hashes):
            if embedder.is_full:
                left_out += 1
            else:
                body += _figure_html(run, figure, embedder)
        if body and run.description and not has_own_heading:
            body = f"<h2>{html.escape(run.description)}</h2>\n{body}"
        if body:
            parts.append(f"<section>\n{body}</section>\n")
    if left_out:
        line = f"The report is full, and leaves out {counted(left_out, 'more figure')}."
        embedder.not_shown.append(line)
        parts.append(f'<p class="described">{line}</p>')
    return "".join(parts)


def _summaries(
    store: Store, workspace: Workspace, record: RunRecord, embedder: Embedder
) -> _Section:
    if not record.summaries:
        return _Section(record, "", False, [])
    run = load_run(store, record)
    # The finding comes before its details, and once if the code wrote it to both files.
    kinds = {run.summary_markdown(kind).strip(): kind for kind in sorted(run.summaries)}
    texts = {kind: MarkdownText(markdown) for markdown, kind in kinds.items()}
    has_own_heading = next(iter(texts.values())).starts_with_heading
    under_heading = bool(record.description) and not has_own_heading
    paths: list[str] = []

    def locate(earlier_files: dict[str, str], name: str) -> str:
        paths.append(earlier_files.get(name) or _linked_path(workspace, record, name))
        return paths[-1]

    body = ""
    for kind, text in texts.items():
        links = earlier_files_of(json.loads(run.file(f"{kind}-summary.json") or "{}"))
        earlier_files = {unquote(url): path for url, path in links.items()}
        body += text.render(embedder, partial(locate, earlier_files), under_heading=under_heading)
    return _Section(record, body, has_own_heading, paths)


def _linked_path(workspace: Workspace, run: RunRecord, name: str) -> str:
    """As in Lab. But the run's copy of a figure comes first, as a later run may save over it."""
    folder = artifact_dir(run.inherited_from or run.session_id, run.run_id)
    path = linked_path(workspace, folder, quote(name)) or name
    if not path.startswith(f"{folder}/"):
        copy = f"{folder}/{FIGURE_COPIES}/{posixpath.basename(path)}"
        copies = [file for file in run.files if file.path.startswith(posixpath.dirname(copy))]
        # Files of one name in two folders get a number before the name of the second copy.
        if [file.path for file in copies if file.path.endswith(posixpath.basename(path))] == [copy]:
            return copy
    return path


def _figure_html(run: RunRecord, figure: Attachment, embedder: Embedder) -> str:
    caption = caption_of(run, figure)
    markup = embedder.figure(
        quote(figure.path), str, typeset_in_html(html.escape(caption)), caption
    )
    return sanitize(markup) + "\n"
