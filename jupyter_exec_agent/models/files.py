"""Files in the workspace."""

from .base import Model, Page
from .runs import LogPage


class FileEntry(Model):
    path: str
    size_bytes: int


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


class FileContent(LogPage):
    """A page of a text file. Of any other file, `text` is a one-line summary."""

    path: str
    mime: str
    size_bytes: int
    binary: bool
