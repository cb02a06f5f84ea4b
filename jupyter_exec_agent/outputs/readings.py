"""What a display amounts to for an agent: a file, some text, both or neither."""

from collections.abc import Callable
from typing import NamedTuple

from .embedded import EmbeddedFile
from .summaries import extension_of


class File(NamedTuple):
    """A file that a display makes."""

    mime: str
    extension: str
    size: int
    """About how large it is. The limits are checked before its content is made."""
    content: Callable[[], bytes]
    """It may be slow, and raises ValueError if what the kernel sent is broken."""
    is_bokeh_page: bool = False

    @classmethod
    def of_text(cls, mime: str, extension: str, text: str) -> "File":
        return cls(mime, extension, len(text), text.encode)

    @classmethod
    def of_embedded(cls, embedded: EmbeddedFile) -> "File":
        extension = extension_of(embedded.mime) or ".bin"
        return cls(embedded.mime, extension, embedded.size, embedded.decode)


class Reading(NamedTuple):
    """With neither a file nor text, the display shows nothing, as a library's loader does."""

    file: File | None = None
    text: Callable[[], str] | None = None
    """Makes the text for the agent. It may be slow only if there is a file."""
    more_files: tuple[File, ...] = ()
    """The other images of a display that has several."""
    replaces_plain_text: bool = False
    """Whether the kernel's plain text is all that a replay could compare, and so must be kept."""
