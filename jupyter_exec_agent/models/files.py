"""Files in the workspace."""

from pydantic import Field

from .base import Model, Page
from .runs import LogPage


class FileEntry(Model):
    path: str
    size_bytes: int


class DeletedFile(FileEntry):
    """A file that is now gone, and the size that it had."""


class FileList(Page):
    files: list[FileEntry]


class Match(Model):
    path: str
    line: int
    text: str
    before: list[str]
    after: list[str]


class MatchList(Page):
    matches: list[Match]
    skipped_binary: int
    """How many files were not searched because they are not text."""
    guessed_encodings: dict[str, str] = Field(default_factory=dict)
    """By path, for up to 10 of the files whose encoding was guessed, matching ones first."""


class FileContent(LogPage):
    """A page of a text file. Of any other file, `text` is a one-line summary."""

    path: str
    mime: str
    size_bytes: int
    binary: bool
    encoding: str | None = None
    """The Python codec in which the file was read."""
    encoding_guessed: bool = False
