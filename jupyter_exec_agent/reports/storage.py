"""Chooses a report's file, and tells whose report a file is."""

import contextlib
import itertools
import os
import re
import threading
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..errors import ExecAgentError, InvalidArgument
from ..workspace.workspace import Workspace

_FOLDER = "reports"
_MAX_NAME_BYTES = 100
_HEAD_BYTES = 512
_ORIGIN_TAG = re.compile(
    rb'<meta name="exec-agent-report" content="([\w-]+) (markdown|summaries)">'
)
# Two calls must not both find the same name free.
_writing = threading.Lock()


class Origin(NamedTuple):
    """The session that a report came from, and what it was made of. The page's head holds it."""

    session_id: str
    source: Literal["markdown", "summaries"]

    @property
    def meta_tag(self) -> str:
        return f'<meta name="exec-agent-report" content="{self.session_id} {self.source}">'


def check_path(workspace: Workspace, path: str) -> None:
    """Refuse a path that a caller chose, unless it is free or holds a report."""
    workspace.check_writable(path)
    if not path.lower().endswith((".html", ".htm")):
        raise InvalidArgument(f"path: {path!r} does not end in .html.", "A report is an HTML page.")
    if workspace.resolve(path).exists() and _origin_tag(workspace, path) is None:
        raise InvalidArgument(
            f"path: {path!r} exists, and is not a report.",
            "Choose another path, or remove the file with delete_file.",
        )


def save(workspace: Workspace, page: bytes, origin: Origin, title: str, path: str | None) -> str:
    """Returns the path. Without one given, it replaces only a report of the same origin."""
    with _writing:
        if path is None:
            workspace.check_writable(_FOLDER)
            path = next(
                candidate
                for candidate in _default_paths(title, origin)
                if not os.path.lexists(workspace.root / candidate)
                or _origin_tag(workspace, candidate) == origin.meta_tag
            )
        check_path(workspace, path)
        with workspace.replace(path) as file:
            file.write(page)
    return workspace.relative(workspace.resolve(path))


def written_reports(workspace: Workspace, session_id: str) -> list[tuple[str, int]]:
    """The path and size of each report that was made from Markdown for a session, newest first."""
    wanted = Origin(session_id, "markdown").meta_tag
    found = []
    for path, size in workspace.glob("**/*.{html,htm}"):
        if _origin_tag(workspace, path) == wanted:
            with contextlib.suppress(OSError):  # it has just been removed
                found.append((os.lstat(workspace.root / path).st_mtime_ns, path, size))
    return [(path, size) for _, path, size in sorted(found, reverse=True)]


def _default_paths(title: str, origin: Origin) -> Iterator[str]:
    words = re.sub(r"\W+", "-", title.lower()).strip("-")
    name = words.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip("-") or "report"
    yield f"{_FOLDER}/{name}.html"
    name += origin.session_id.removeprefix("session")
    yield f"{_FOLDER}/{name}.html"
    for number in itertools.count(2):
        yield f"{_FOLDER}/{name}-{number}.html"


def _origin_tag(workspace: Workspace, path: str) -> str | None:
    """None if the file is not a report."""
    try:
        with workspace.open(path) as file:
            found = _ORIGIN_TAG.search(file.read(_HEAD_BYTES))
    except ExecAgentError:
        return None
    return found[0].decode() if found else None
