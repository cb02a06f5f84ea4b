"""Files in the workspace."""

import base64
import contextlib
import os
from collections.abc import Generator, Iterator
from typing import Annotated, BinaryIO, Literal

from pydantic import Field

from .. import models, workers
from ..errors import ExecAgentError, InvalidArgument, TooLarge
from ..outputs import lines, summaries
from ..outputs.encodings import TextFile, open_text
from ..runs.remote import transfers
from .arguments import Arguments, InSession, Lines, Name, Paged, Path, Regex
from .table import Call, Document, operation

_MAX_GUESSES = 10


class Glob(Paged):
    pattern: Path
    """Such as **/*.csv."""


class Search(Paged):
    pattern: Regex
    """A regular expression."""
    glob: Path = "**/*"
    context: Annotated[int, Field(ge=0, le=10)] = 0
    """Lines around each match."""
    encoding: Name | None = None


class AtPath(Arguments):
    path: Path
    """From the workspace."""


class Read(Lines, AtPath):
    encoding: Name | None = None
    """A Python codec. Default: detected."""


class Download(AtPath):
    download: bool = False
    """Ask a browser to save it."""


class Send(AtPath, InSession):
    pass


class Write(AtPath):
    content: Annotated[str, Field(min_length=0)]
    encoding: Literal["utf-8", "utf8", "text", "base64"] = "utf-8"


@operation("GET /glob", touches="contents")
async def glob_files(call: Call, arguments: Glob) -> models.FileList:
    """Find files in the workspace by name, attachments too."""
    found = call.service.workspace.glob(arguments.pattern)
    page, cursor = await workers.SEARCH.run(
        arguments.page_by_count, found, lambda file: len(file[0])
    )
    return models.FileList(
        files=[models.FileEntry(path=path, size_bytes=size) for path, size in page],
        next_cursor=cursor,
    )


@operation("GET /search", touches="contents")
async def search_text(call: Call, arguments: Search) -> models.MatchList:
    """Search the text of files in the workspace, attachments too."""
    workspace = call.service.workspace
    skipped: list[str] = []
    guessed: dict[str, str] = {}

    def matches() -> Generator[models.Match]:
        pattern = lines.Pattern(arguments.pattern)
        # As in grep and ripgrep, a bare name matches in any folder.
        for path, _ in workspace.glob(
            arguments.glob if "/" in arguments.glob else f"**/{arguments.glob}"
        ):
            pattern.check_deadline()
            try:
                file = workspace.open(path)
            except ExecAgentError:  # it has just been removed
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
        with _refusing_bad_encoding(arguments.encoding), contextlib.closing(matches()) as found:
            page, cursor = arguments.page_by_count(
                found, lambda match: len(match.model_dump_json())
            )
        # A wrong guess hides matches, so files without any are named too.
        matched = {match.path for match in page}
        named = sorted(guessed, key=lambda path: path not in matched)[:_MAX_GUESSES]
        return models.MatchList(
            matches=page,
            next_cursor=cursor,
            skipped_binary=len(skipped),
            guessed_encodings={path: guessed[path] for path in named},
        )

    return await workers.SEARCH.run(search)


@operation(None, touches="contents")
async def read_file(call: Call, arguments: Read) -> models.FileContent:
    """Read a page of a text file in the workspace, or look at an image."""

    def read() -> models.FileContent:
        mime, limit = (
            summaries.mime_of(arguments.path),
            max(1024, call.service.settings.max_output_bytes),
        )
        with call.service.workspace.open(arguments.path) as file:
            size = os.fstat(file.fileno()).st_size
            start, end = arguments.start_line, arguments.end_line
            with _refusing_bad_encoding(arguments.encoding):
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


@operation(None, action="write", touches="contents", destructive=True)
async def write_file(call: Call, arguments: Write) -> models.FileEntry:
    """Create or replace a file in the workspace."""
    try:
        is_base64 = arguments.encoding == "base64"
        data = (
            base64.b64decode("".join(arguments.content.split()), validate=True)
            if is_base64
            else arguments.content.encode()
        )
    except ValueError as error:
        raise InvalidArgument(
            f"content: it is not base64: {error}.", "Send text with encoding utf-8."
        ) from None
    check_upload_size(call, len(data))

    def write() -> None:
        with receiving(call, arguments.path) as file:
            file.write(data)

    await workers.FILES.run(write)
    return models.FileEntry(path=arguments.path, size_bytes=len(data))


@operation("DELETE /files/{path}", action="write", touches="contents", destructive=True)
async def delete_file(call: Call, arguments: AtPath) -> models.DeletedFile:
    """Delete one file in the workspace."""
    call.service.check_enabled()
    size = await workers.FILES.run(call.service.workspace.delete_file, arguments.path)
    return models.DeletedFile(path=arguments.path, size_bytes=size)


@operation("POST /sessions/{session_id}/files", action="execute", destructive=True)
async def execution_send_file(call: Call, arguments: Send) -> models.FileEntry:
    """Copy a file from the workspace to the same path in a remote session's own workspace."""
    call.service.check_enabled()
    sessions, workspace = await call.service.sessions(), call.service.workspace
    session = sessions.get(arguments.session_id)
    with workspace.open(arguments.path) as file:
        size = os.fstat(file.fileno()).st_size
    path = workspace.relative(workspace.resolve(arguments.path))
    if session.record.remote:
        check_upload_size(call, size)
        kernel = await sessions.idle_kernel(session)
        if not kernel.workspace:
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


@operation("GET /files/{path}", touches="contents", tool=False)
async def download_file(call: Call, arguments: Download) -> Document:
    """A file's bytes."""

    def blocks() -> Iterator[bytes]:
        with call.service.workspace.open(arguments.path) as file:
            yield from iter(lambda: file.read(2**18), b"")

    return Document(summaries.mime_of(arguments.path), arguments.path.rpartition("/")[2], blocks())


@operation("PUT /files/{path}", action="write", touches="contents", tool=False)
async def upload_file(call: Call, arguments: AtPath) -> models.FileEntry:
    """Create or replace a file with the bytes of the request's body."""
    # The handler has streamed the body through `receiving`.
    return models.FileEntry(
        path=arguments.path,
        size_bytes=call.service.workspace.resolve(arguments.path).stat().st_size,
    )


def receiving(call: Call, path: str) -> contextlib.AbstractContextManager[BinaryIO]:
    call.service.check_enabled()
    call.service.workspace.check_writable(path)
    return call.service.workspace.replace(path)


@contextlib.contextmanager
def _refusing_bad_encoding(name: str | None) -> Iterator[None]:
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
