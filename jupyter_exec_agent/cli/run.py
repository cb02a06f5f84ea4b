"""Run code on the server and show its output as it comes. The exit code is the run's, or 124 for
a timeout and 130 for a cancel."""

import argparse
import contextlib
import importlib.util
import io
import sys
from pathlib import Path
from typing import TextIO

from .. import models
from ..client import Client, Session
from ..errors import ExecutionDisabled, InvalidArgument, NotFound, ServerUnreachable
from ..outputs.encodings import has_coding_line, open_text
from . import display, options

_LANGUAGES = {".sh": "shell", ".bash": "shell", ".r": "r", ".jl": "julia", ".py": "python"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", help="a file to run as a cell, or - for standard input")
    source.add_argument("-c", "--code", type=_as_typed, help="the code itself")
    parser.add_argument(
        "-s",
        "--session",
        type=_as_typed,
        help="a session's id or name, made on first use (default: a new one, closed at the end)",
    )
    parser.add_argument("-l", "--language", help="default: by the file's name, else the session's")
    parser.add_argument("-d", "--description", type=_as_typed)
    parser.add_argument("--timeout-secs", type=float)
    parser.add_argument("--profile")
    options.add_url(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    language = arguments.language or _LANGUAGES.get(Path(arguments.file or "").suffix.lower())
    code = _read(arguments.file, language) if arguments.code is None else arguments.code
    with Client(arguments.url) as client, contextlib.ExitStack() as stack:
        session = _existing(client, arguments.session) or client.create_session(
            arguments.session, language=language
        )
        if not arguments.session:
            stack.callback(_close, session)
        job = session.start(
            code,
            language=language,
            description=arguments.description,
            timeout_secs=arguments.timeout_secs,
            profile=arguments.profile,
        )
        followers = (
            []
            if arguments.json
            else [_Follower("stdout", sys.stdout), _Follower("stderr", sys.stderr)]
        )
        try:
            job = _follow(client, job, followers)
        except (ExecutionDisabled, ServerUnreachable) as error:
            raise type(error)(
                f"Run {job.run_id} was sent, but could not be followed to its end. {error.message}",
                "Look it up before you run the code again.",
            ) from None
    if arguments.json:
        print(job.model_dump_json())
    else:
        if job.result is not None:
            print(display.result_text(job), flush=True)
        display.show_outcome(display.console(stderr=True), job)
    return {"timeout": 124, "cancelled": 130}.get(job.status, job.exit_code or 0)


def _follow(client: Client, job: models.Run, followers: list["_Follower"]) -> models.Run:
    try:
        while not (job := client.result(job.run_id, wait_secs=0.2)).terminal:
            for follower in followers:
                follower.catch_up(client, job)
    except KeyboardInterrupt:
        job = client.cancel(job.run_id)
    except BrokenPipeError:  # as SIGPIPE would stop a script
        client.cancel(job.run_id)
        raise
    for follower in followers:
        follower.catch_up(client, job)
    return job


def _close(session: Session) -> None:
    # A server that is stopping takes the kernel along, and its refusal would hide the outcome.
    with contextlib.suppress(ExecutionDisabled, ServerUnreachable):
        session.close()


def _as_typed(argument: str) -> str:
    """In an ASCII locale, Python leaves the terminal's UTF-8 undecoded."""
    return argument.encode(errors="surrogateescape").decode()


def _read(name: str, language: str | None) -> str:
    data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    if (language or "python").lower() in ("python", "py") and has_coding_line(io.BytesIO(data)):
        try:
            return importlib.util.decode_source(data)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise InvalidArgument(
                f"{name} cannot be read as its coding line says: {error}.",
                "Correct the coding line, or save the script as UTF-8 without one.",
            ) from None
    text = open_text(io.BytesIO(data))
    if text is None:
        raise InvalidArgument(f"{name} is not a text file.", "Give a script.")
    if text.guessed:
        print(f"{name} was read as {text.encoding}, which is a guess.", file=sys.stderr)
    return text.read()


def _existing(client: Client, name: str | None) -> Session | None:
    with contextlib.suppress(NotFound):
        session = client.session(name) if name else None
        if session and (session.id == name or session.describe().state != "closed"):
            return session
    return None


class _Follower:
    """Prints a log's lines once they are whole. Until then, a progress bar may redraw them."""

    def __init__(self, stream: models.Stream, out: TextIO) -> None:
        self._stream, self._out = stream, out
        self._line, self._offset = 1, 0

    def catch_up(self, client: Client, run: models.Run) -> None:
        while getattr(run, self._stream):
            page = client.log(run.run_id, self._stream, start_line=self._line, offset=self._offset)
            text = (
                page.text
                if page.truncated or run.terminal
                else page.text[: page.text.rfind("\n") + 1]
            )
            self._out.write(text)
            self._out.flush()
            self._line += text.count("\n")
            self._offset = len(text.rpartition("\n")[2].encode()) + self._offset * (
                "\n" not in text
            )
            if not page.truncated:
                return
