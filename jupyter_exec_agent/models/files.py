"""Files in the workspace."""

from pydantic import Field

from .base import Model, Page
from .runs import LogPage


class FileEntry(Model):
    """A file's path in the workspace, and its size."""

    path: str
    size_bytes: int


class DeletedFile(FileEntry):
    """A deleted file, and the size that it had."""


class Report(FileEntry):
    """A report's page in the workspace."""

    not_shown: list[str] = Field(default_factory=list)
    """Each figure or table that the page only describes in words, and why."""


class FileList(Page):
    """A page of files."""

    files: list[FileEntry]


class Match(Model):
    """A line that matches a search, with the lines around it."""

    path: str
    line: int
    text: str
    before: list[str]
    after: list[str]


class MatchList(Page):
    """A page of search results."""

    matches: list[Match]
    skipped_binary: int
    """How many files were not searched because they are not text."""
    guessed_encodings: dict[str, str] = Field(default_factory=dict)
    """Guessed encodings by path, for at most 10 files. Files with matches come first."""


class FileContent(LogPage):
    """A page of a text file. For a binary file, `text` is a one-line summary."""

    path: str
    mime: str
    size_bytes: int
    binary: bool
    encoding: str | None = None
    """The Python codec that was used to read the file."""
    encoding_guessed: bool = False
