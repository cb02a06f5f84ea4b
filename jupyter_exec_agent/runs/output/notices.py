"""The notices about one run's output, such as what was left out and why."""

import itertools
import os
import posixpath
import threading
from collections.abc import Collection, Iterable
from urllib.parse import unquote

from ...models import Notice
from ...outputs.bounds import one_line
from ...settings import ExecAgentSettings

_MAX_SKIPPED_NAMES = 5


class OutputNotices:
    """Holds the latest notice of each code until it is taken. Worker threads may add some too."""

    def __init__(
        self, settings: ExecAgentSettings, artifact_dir: str, existing: Iterable[Notice]
    ) -> None:
        """`existing` holds the notices that the run has already."""
        self._settings = settings
        self._artifact_dir = artifact_dir
        self._new: dict[str, Notice] = {}
        self._lock = threading.Lock()
        self._limits = {n.code: n.message for n in existing if n.code == "artifact_limit"}
        self._skipped_files: dict[str, str] = {}
        self._guessed_encodings: dict[str, str] = {}
        self._dead_links: dict[str, None] = {}
        self._outside_links: dict[str, None] = {}

    def add(self, code: str, message: str) -> None:
        with self._lock:
            self._new.pop(code, None)  # the latest goes last
            self._new[code] = Notice(code=code, message=message)

    def take_new(self) -> list[Notice]:
        with self._lock:
            taken, self._new = self._new, {}
        return list(taken.values())

    def limit_passed(self, setting: str, what: str, case: str = "") -> None:
        """One notice lists every limit that the run passed, once for each setting and `case`."""
        self._limits[setting + case] = (
            f"{what} ({setting} is {getattr(self._settings, setting):,})."
        )
        self.add("artifact_limit", " ".join(list(self._limits.values())))

    def not_embedded(self) -> None:
        what = "The notebook does not embed every output or image; the files are whole"
        self.limit_passed("preview_max_bytes", what)

    def file_skipped(self, path: str, reason: str) -> None:
        """Something in the run's artifact folder does not become an attachment."""
        raw_name = os.fsencode(path.removeprefix(f"{self._artifact_dir}/"))
        self._skipped_files[one_line(raw_name.decode(errors="backslashreplace"))] = reason
        first = itertools.islice(self._skipped_files.items(), _MAX_SKIPPED_NAMES)
        listed = "; ".join(f"{name} ({reason})" for name, reason in first)
        count = len(self._skipped_files)
        message = f"{count:,} file(s) in {self._artifact_dir} are not attached: {listed}."
        self.add("attachment_skipped", message)

    def dead_link(self, url: str, *, leaves_workspace: bool) -> None:
        """A summary shows or links a file that is not there, or is out of its reach."""
        links = self._outside_links if leaves_workspace else self._dead_links
        links[one_line(unquote(url))] = None
        sentences = []
        if self._dead_links:
            sentences.append(
                f"A summary links to no file: {_first_few(self._dead_links)}. A link can be the "
                "name of a file that this run or a recent one saved in $EXEC_OUTPUT_DIR, or a path "
                "in the workspace, such as an attachment's."
            )
        if self._outside_links:
            sentences.append(
                f"A summary's links cannot leave the workspace: {_first_few(self._outside_links)}. "
                "Copy the file to $EXEC_OUTPUT_DIR, and link its name."
            )
        self.add("summary_link", " ".join(sentences))

    def encoding_guessed(self, path: str, encoding: str) -> None:
        self._guessed_encodings[posixpath.relpath(path, self._artifact_dir)] = encoding
        guesses = ", ".join(f"{name} as {codec}" for name, codec in self._guessed_encodings.items())
        self.add("encoding_guessed", f"Not UTF-8, and read by a guess: {one_line(guesses, 500)}.")


def _first_few(names: Collection[str]) -> str:
    listed = ", ".join(itertools.islice(names, _MAX_SKIPPED_NAMES))
    more = len(names) - _MAX_SKIPPED_NAMES
    return f"{listed} and {more:,} more" if more > 0 else listed
