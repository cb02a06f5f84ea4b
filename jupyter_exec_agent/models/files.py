"""Files in the workspace and the project."""

from pydantic import Field

from .base import Model, Page
from .runs import LogPage, Notice


class FileEntry(Model):
    """A file's path, and its size."""

    path: str
    size_bytes: int


class WrittenFile(FileEntry):
    """A file that a file tool has changed."""

    run_id: str | None = Field(None, exclude_if=lambda run_id: run_id is None)
    """With `session_id`: the run that records it. Pass it as `before_run` to undo it."""
    notices: list[Notice] = Field(default_factory=list, exclude_if=lambda notices: not notices)


class DeletedFile(WrittenFile):
    """A deleted file, and the size that it had."""


class EditedFile(WrittenFile):
    """A file in which text was replaced."""

    replacements: int
    diff: str
    """In the unified format, without the file's name."""
    diff_truncated: bool


class Report(FileEntry):
    """A report's page in the workspace."""

    not_shown: list[str] = Field(default_factory=list)
    """Each figure or table that the page only describes in words, and why."""


class FileList(Page):
    """A page of files."""

    files: list[FileEntry]
    skipped_ignored: int = Field(0, exclude_if=lambda count: not count)
    """How many files and folders were passed over because git ignores them."""
    hint: str | None = Field(None, exclude_if=lambda hint: hint is None)
    """Where else to look, if nothing was found."""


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
    skipped_ignored: int = Field(0, exclude_if=lambda count: not count)
    """How many files and folders were passed over because git ignores them."""
    hint: str | None = Field(None, exclude_if=lambda hint: hint is None)
    """Where else to look, if nothing was found."""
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
