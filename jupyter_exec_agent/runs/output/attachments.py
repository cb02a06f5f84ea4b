"""Makes attachments of files: their hash, size, type and a one-line summary. It blocks."""

import hashlib
import itertools
import os
from collections.abc import Callable, Mapping
from typing import BinaryIO

from ...errors import ExecAgentError
from ...models import Attachment
from ...outputs import summaries
from ...outputs.bounds import one_line
from ...workers import check_cancelled
from ...workspace.workspace import Workspace
from .notices import OutputNotices

_BLOCK_BYTES = 2**20
_MAX_SUMMARY_CHARS = 600


class _OutOfTime(Exception):
    """The hashing of a file was given up."""


class AttachmentMaker:
    """Describes the files in one run's artifact folder."""

    def __init__(
        self, workspace: Workspace, run_id: str, artifact_dir: str, notices: OutputNotices
    ) -> None:
        self._workspace = workspace
        self._run_id = run_id
        self._artifact_dir = artifact_dir
        self._notices = notices

    def find_files(
        self,
        known_paths: set[str],
        max_files: int,
        charts: Mapping[str, str],
        out_of_time: Callable[[], bool],
    ) -> list[Attachment]:
        """The attachments for the files that the code wrote itself.

        `charts` has the summaries of the figures that it saved, by absolute path. Once
        `out_of_time` returns True, only small files are still taken.
        """
        notices = self._notices
        entries = self._workspace.walk(self._artifact_dir, on_skip=notices.file_skipped)
        paths = (path for path, _ in entries if path not in known_paths)
        attachments = []
        for path in itertools.islice(paths, max_files):
            chart = charts.get(str(self._workspace.root / path), "")
            mime = summaries.mime_of(path)
            try:
                with self._workspace.open(path) as file:
                    attachments.append(self.describe(path, file, mime, chart, out_of_time))
            except ExecAgentError:
                notices.file_skipped(path, "it cannot be read")
            except _OutOfTime:
                reason = "the run was stopped or timed out before the file was hashed"
                notices.file_skipped(path, reason)
        if more := sum(1 for _ in paths):
            what = f"{more:,} more file(s) in {self._artifact_dir} are not listed; "
            notices.limit_passed(
                "artifact_max_files_per_run", what + "glob_files finds them", case="files"
            )
        return attachments

    def describe(
        self,
        path: str,
        file: BinaryIO,
        mime: str,
        chart_summary: str,
        out_of_time: Callable[[], bool] = lambda: False,
    ) -> Attachment:
        # The size is taken first, because a process in the background may write on for ever.
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        digest = hashlib.sha256()
        while block := file.read(min(_BLOCK_BYTES, size - file.tell())):
            check_cancelled()
            if size > _BLOCK_BYTES and out_of_time():
                raise _OutOfTime
            digest.update(block)
        file_summary, guessed_encoding = summaries.summarize(file, mime, size)
        if guessed_encoding:
            self._notices.encoding_guessed(path, guessed_encoding)
        summary = "; ".join(filter(None, [file_summary, chart_summary]))
        return Attachment(
            path=path,
            mime=mime,
            size_bytes=size,
            sha256=digest.hexdigest(),
            run_id=self._run_id,
            summary=one_line(summary, _MAX_SUMMARY_CHARS),
        )
