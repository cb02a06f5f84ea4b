"""Finds the files that a Markdown summary shows or links. It blocks."""

import contextlib
import posixpath
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Protocol
from urllib.parse import unquote, urlsplit

from ...errors import ExecAgentError
from ...record.records import RunRecord
from ...record.store import NEWEST
from ...workspace.layout import artifact_dir
from ...workspace.workspace import Workspace

RunsWithAttachments = Callable[[], Iterable[RunRecord]]
"""Gives the session's latest runs that have attachments, newest first."""

# Only so many are searched, so that a summary's cost does not grow with its session.
_MAX_EARLIER_RUNS = 500
_RUNS_PER_QUERY = 50


class RunIndex(Protocol):
    """The part of `Store` that lists a session's runs."""

    def runs(
        self, before: int, limit: int, *, session_id: str, with_attachments: bool
    ) -> list[tuple[int, RunRecord]]: ...


def latest_runs_with_attachments(index: RunIndex, session_id: str) -> Iterator[RunRecord]:
    before = NEWEST
    for _ in range(_MAX_EARLIER_RUNS // _RUNS_PER_QUERY):
        page = index.runs(before, _RUNS_PER_QUERY, session_id=session_id, with_attachments=True)
        if not page:
            return
        yield from (record for _, record in page)
        before = page[-1][0]


def linked_path(workspace: Workspace, run_folder: str, url: str) -> str | None:
    """The file that a link means: beside the summary, or else from the workspace.

    If there is none, it is the path beside the summary, where the code may yet write one.
    """
    try:
        target = unquote(urlsplit(url).path)
        beside_summary = posixpath.normpath(f"{run_folder}/{target}")
        for path in (beside_summary, target.removeprefix(f"{workspace.root}/")):
            if workspace.resolve(path).is_file():
                return workspace.relative(workspace.resolve(path))
    except (ExecAgentError, ValueError, OSError):
        return None
    return beside_summary


class LinkFinder:
    """Resolves the links of one run's summaries, to earlier runs' attachments too."""

    def __init__(self, workspace: Workspace, run_folder: str, runs: RunsWithAttachments) -> None:
        self._workspace = workspace
        self._run_folder = run_folder
        self._runs = runs

    def own_file(self, url: str) -> str | None:
        """A file in this run's folder or in the workspace."""
        path = linked_path(self._workspace, self._run_folder, url)
        return path if path and self._is_file(path) else None

    def leaves_workspace(self, url: str) -> bool:
        """Judged by the path alone, so that it tells nothing of the files outside."""
        try:
            target = unquote(urlsplit(url).path)
        except ValueError:
            return False
        root = str(self._workspace.root)
        path = posixpath.normpath(posixpath.join(root, target))
        return not f"{path}/".startswith(f"{root}/")

    def earlier_file(self, url: str) -> str | None:
        """The attachment of this name from the newest earlier run that has one."""
        with contextlib.suppress(ValueError):
            path = self._earlier_files.get(posixpath.normpath(unquote(urlsplit(url).path)))
            if path and self._is_file(path):
                return path
        return None

    @cached_property
    def _earlier_files(self) -> dict[str, str]:
        paths: dict[str, str] = {}
        with contextlib.suppress(ExecAgentError):  # the link is then reported as not found
            for name, path in self._attachments():
                paths.setdefault(name, path)
        return paths

    def _attachments(self) -> Iterator[tuple[str, str]]:
        for run in self._runs():
            folder = artifact_dir(run.session_id, run.run_id)
            if folder != self._run_folder:
                for attachment in run.attachments:
                    yield attachment.path.removeprefix(f"{folder}/"), attachment.path

    def _is_file(self, path: str) -> bool:
        try:
            return self._workspace.resolve(path).is_file()
        except (ExecAgentError, OSError):
            return False
