"""Operations that find, read and transfer files. Those that change one are in `file_edits.py`."""

import contextlib
import os
from collections.abc import Generator, Iterator
from typing import Annotated, BinaryIO

from pydantic import Field

from .. import models, workers
from ..errors import InvalidArgument, TooLarge
from ..outputs import lines, summaries
from ..outputs.encodings import TextFile, open_text, read_if_plain
from ..runs.remote import transfers
from ..workspace.tree_walk import FoundFile, with_sizes
from .arguments import (
    MIN_REPLY_BYTES,
    Arguments,
    LineRangeArguments,
    Name,
    Path,
    Regex,
    SessionArguments,
)
from .file_roots import FileScope, RootArguments
from .paging import PageArguments
from .table import Call, Document, operation

_MAX_REPORTED_GUESSES = 10
_DOWNLOAD_BLOCK_BYTES = 2**18


class FindArguments(RootArguments, PageArguments):
    """Arguments of the tools that look through many files."""

    include_ignored: bool = False
    """Outside the workspace: also what git ignores."""


class GlobArguments(FindArguments):
    """Arguments of `glob_files`."""

    pattern: Path
    """Such as **/*.csv."""


class SearchArguments(FindArguments):
    """Arguments of `search_text`."""

    pattern: Regex
    """A regular expression."""
    glob: Path = "**/*"
    context: Annotated[int, Field(ge=0, le=10)] = 0
    """Lines around each match."""
    encoding: Name | None = None


class PathArguments(Arguments):
    """Arguments that name a file in the workspace."""

    path: Path
    """Relative to the workspace."""


class FileArguments(RootArguments):
    """Arguments that name a file for a file tool."""

    path: Path


class ReadFileArguments(LineRangeArguments, FileArguments):
    """Arguments of `read_file`."""

    encoding: Name | None = None
    """A Python codec. Default: detected."""


class DownloadFileArguments(PathArguments):
    """Arguments of `download_file`."""

    download: bool = False
    """Ask a browser to save the file instead of showing it."""


class SendFileArguments(PathArguments, SessionArguments):
    """Arguments of `execution_send_file`."""


@operation("GET /glob", jupyter_resource="contents")
async def glob_files(call: Call, arguments: GlobArguments) -> models.FileList:
    """Find files by name, in the workspace (with attachments) or the person's project."""
    scope = await FileScope.of(call, arguments, arguments.pattern)
    found = scope.find(arguments.pattern, include_ignored=arguments.include_ignored)
    page, cursor = await workers.SEARCH.run(
        arguments.page_by_position, with_sizes(found), lambda file: len(file[0])
    )
    return models.FileList(
        files=[models.FileEntry(path=path, size_bytes=size) for path, size in page],
        skipped_ignored=scope.ignored_count,
        hint=None if page else scope.where_else(),
        next_cursor=cursor,
    )


@operation("GET /search", jupyter_resource="contents")
async def search_text(call: Call, arguments: SearchArguments) -> models.MatchList:
    """Search the text of files."""
    scope = await FileScope.of(call, arguments, arguments.glob)
    skipped: list[str] = []
    guessed: dict[str, str] = {}

    def matches() -> Generator[models.Match]:
        pattern = lines.Pattern(arguments.pattern)
        # As in grep and ripgrep, a bare name matches in any folder.
        glob = arguments.glob if "/" in arguments.glob else f"**/{arguments.glob}"
        for found in scope.find(glob, include_ignored=arguments.include_ignored):
            path = found.path
            file = _open_unless_no_match(found, pattern, arguments.encoding)
            if file is None:
                continue
            with file:
                if arguments.encoding:
                    source: TextFile | None = TextFile(file, arguments.encoding)
                else:
                    source = open_text(file, path, pattern.check_deadline)
                if source is None:
                    skipped.append(path)
                    continue
                if source.guessed:
                    guessed[path] = source.encoding
                for line, text, before, after in lines.matches(
                    source.blocks(), pattern, arguments.context
                ):
                    yield models.Match(path=path, line=line, text=text, before=before, after=after)

    def search() -> models.MatchList:
        with _refuse_bad_encoding(arguments.encoding), contextlib.closing(matches()) as found:
            page, cursor = arguments.page_by_position(
                found, lambda match: len(match.model_dump_json())
            )
        # A wrong guess can hide matches, so report guesses for files without matches too.
        matched = {match.path for match in page}
        reported = sorted(guessed, key=lambda path: path not in matched)[:_MAX_REPORTED_GUESSES]
        return models.MatchList(
            matches=page,
            next_cursor=cursor,
            skipped_binary=len(skipped),
            skipped_ignored=scope.ignored_count,
            hint=None if page else scope.where_else(),
            guessed_encodings={path: guessed[path] for path in reported},
        )

    return await workers.SEARCH.run(search)


def _open_unless_no_match(
    found: FoundFile, pattern: lines.Pattern, encoding: str | None
) -> BinaryIO | None:
    """Most files are small and plain, and one look at all of their text rules them out."""
    opened = found.open()
    if opened is None:
        return None
    descriptor, size = opened
    try:
        text = None if encoding else read_if_plain(descriptor, size, found.path)
        if text is None:
            pattern.check_deadline()
        elif not pattern.may_match(text):
            return None
        return open(os.dup(descriptor), "rb")
    finally:
        os.close(descriptor)


@operation(None, jupyter_resource="contents")
async def read_file(call: Call, arguments: ReadFileArguments) -> models.FileContent:
    """Read a page of a text file, or look at an image."""
    scope = await FileScope.of(call, arguments, arguments.path)

    def read() -> models.FileContent:
        mime = summaries.mime_of(arguments.path)
        limit = max(MIN_REPLY_BYTES, call.service.settings.max_output_bytes)
        with scope.open(arguments.path) as file:
            size = os.fstat(file.fileno()).st_size
            start, end = arguments.start_line, arguments.end_line
            with _refuse_bad_encoding(arguments.encoding):
                if arguments.encoding:
                    text: TextFile | None = TextFile(file, arguments.encoding)
                else:
                    text = open_text(file, arguments.path)
                page = lines.page(
                    text.blocks() if text else [], start, end, arguments.offset, limit
                )
            if text is None:
                page.text = summaries.summarize(file, mime, size).line
        return models.FileContent(
            **page.model_dump(),
            path=arguments.path,
            mime=mime,
            size_bytes=size,
            binary=text is None,
            encoding=text.encoding if text else None,
            encoding_guessed=text is not None and text.guessed,
        )

    return await workers.FILES.run(read)


@operation("POST /sessions/{session_id}/files", action="execute", destructive=True)
async def execution_send_file(call: Call, arguments: SendFileArguments) -> models.FileEntry:
    """Copy a file from the workspace to the same path in a remote session's own workspace."""
    call.service.check_enabled()
    sessions = await call.service.sessions()
    workspace = call.service.workspace
    session = sessions.get(arguments.session_id)
    with workspace.open(arguments.path) as file:
        size = os.fstat(file.fileno()).st_size
    path = workspace.relative(workspace.resolve(arguments.path))
    if session.record.remote:
        check_upload_size(call, size)
        kernel = await sessions.idle_kernel(session)
        if not kernel.capabilities.remote_workspace:
            raise InvalidArgument(
                "session_id: files can be sent to Python and shell sessions only.",
                "Put the data in the code.",
            )
        try:
            size = await transfers.send(kernel, workspace, path)
        except OSError as error:
            raise InvalidArgument(
                f"path: {path!r} could not be written there: {error}.", "Choose another path."
            ) from None
    return models.FileEntry(path=path, size_bytes=size)


@operation("GET /files/{path}", jupyter_resource="contents", tool=False)
async def download_file(call: Call, arguments: DownloadFileArguments) -> Document:
    """A file's bytes."""

    def blocks() -> Iterator[bytes]:
        with call.service.workspace.open(arguments.path) as file:
            yield from iter(lambda: file.read(_DOWNLOAD_BLOCK_BYTES), b"")

    filename = arguments.path.rpartition("/")[2]
    return Document(summaries.mime_of(arguments.path), filename, blocks())


@operation("PUT /files/{path}", action="write", jupyter_resource="contents", tool=False)
async def upload_file(call: Call, arguments: PathArguments) -> models.FileEntry:
    """Create or replace a file with the bytes of the request's body."""
    # The REST handler has already streamed the body to the file, through `open_for_upload`.
    path = call.service.workspace.resolve(arguments.path)
    call.service.note_write(path, "agent")
    return models.FileEntry(path=arguments.path, size_bytes=path.stat().st_size)


def open_for_upload(call: Call, path: str) -> contextlib.AbstractContextManager[BinaryIO]:
    """A file to write, which replaces `path` only if the `with` block ends without an error."""
    call.service.check_enabled()
    call.service.workspace.check_writable(path)
    return call.service.workspace.replace(path)


@contextlib.contextmanager
def _refuse_bad_encoding(name: str | None) -> Iterator[None]:
    """Raise `InvalidArgument` if the caller's encoding is unknown, or fails inside the block."""
    try:
        if name:
            b"a".decode(name, "replace")  # refuses codecs that are not for text, such as `zip`
        yield
    except (LookupError, ValueError) as error:
        if name is None:
            raise
        raise InvalidArgument(
            f"encoding: the file cannot be read as {name!r}: {error}.",
            "Name a Python codec, such as cp1252, gbk or utf-16-le.",
        ) from None


def check_upload_size(call: Call, size: int) -> None:
    limit = call.service.settings.max_upload_bytes
    if size > limit:
        raise TooLarge(
            f"The file is over max_upload_bytes ({limit:,}).",
            "Send it in parts, or ask the owner to raise the limit.",
        )
