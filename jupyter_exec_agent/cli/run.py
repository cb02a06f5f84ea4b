"""Run code on the server and show its output as it comes. The exit code is the run's, or 124 for
a timeout and 130 for a cancel."""

import argparse
import contextlib
import sys
import time
from typing import TextIO

from .. import models
from ..client import Client, Session
from ..errors import ExecAgentError, ExecutionDisabled, NotFound, ServerUnreachable
from . import display, options
from .source_files import Source, read_source

# The codes that `timeout` and a shell's Ctrl-C give.
_EXIT_CODE_BY_STATUS = {"timeout": 124, "cancelled": 130}
_POLL_SECS = 0.2
# Each run is a job, so that it can be followed. The end of a short one is no news for Lab.
_SHORT_RUN_SECS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", help="a script, a notebook, or - for standard input")
    source.add_argument("-c", "--code", type=_utf8_argument, help="the code itself")
    parser.add_argument(
        "-s",
        "--session",
        type=_utf8_argument,
        help="a session's id or name, created on first use (default: a new one, closed at the end)",
    )
    parser.add_argument(
        "-l",
        "--language",
        help="default: from the file's extension or #! line, or else the session's",
    )
    parser.add_argument(
        "--project", action="store_true", help="a new session works in the project, with its Python"
    )
    parser.add_argument("-d", "--description", type=_utf8_argument, help="what the code does")
    parser.add_argument("--timeout-secs", type=float, help="stop the code after this long")
    parser.add_argument("--profile", help="named limits on time and memory, such as quick")
    options.add_url(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    source = Source([arguments.code], arguments.language)
    if arguments.code is None:
        source = read_source(arguments.file, arguments.language)
    with Client(arguments.url) as client, contextlib.ExitStack() as stack:
        session = _find_session(client, arguments.session) or client.create_session(
            arguments.session, language=source.language, project=arguments.project
        )
        if not arguments.session:
            stack.callback(_close, session)
        for code in source.cells:
            job = session.start(
                code,
                language=source.language,
                description=arguments.description,
                timeout_secs=arguments.timeout_secs,
                profile=arguments.profile,
            )
            job = _show(client, job, as_json=arguments.json)
            if job.status != "completed":
                break
    return _EXIT_CODE_BY_STATUS.get(job.status, job.exit_code or 0)


def _show(client: Client, job: models.Run, as_json: bool) -> models.Run:
    """Print a job's output as it comes, and then its outcome. Returns the ended job."""
    tails = [] if as_json else [_LogTail("stdout", sys.stdout), _LogTail("stderr", sys.stderr)]
    started = time.monotonic()
    try:
        job = _follow(client, job, tails)
    except (ExecutionDisabled, ServerUnreachable) as error:
        raise type(error)(
            f"Run {job.run_id} was sent, but could not be followed to its end. {error.message}",
            "Look it up before you run the code again.",
        ) from None
    if time.monotonic() - started < _SHORT_RUN_SECS:
        with contextlib.suppress(ExecAgentError):  # the run's outcome matters more
            client.mark_seen(job.run_id)
    if as_json:
        print(job.model_dump_json())
    else:
        if job.result is not None:
            print(display.result_text(job), flush=True)
        display.show_outcome(display.console(stderr=True), job)
    return job


def _follow(client: Client, job: models.Run, tails: list["_LogTail"]) -> models.Run:
    try:
        while not (job := client.result(job.run_id, wait_secs=_POLL_SECS)).terminal:
            for tail in tails:
                tail.print_new_lines(client, job)
    except KeyboardInterrupt:
        job = client.cancel(job.run_id)
    except BrokenPipeError:  # as SIGPIPE would stop a script
        client.cancel(job.run_id)
        raise
    for tail in tails:
        tail.print_new_lines(client, job)
    return job


def _close(session: Session) -> None:
    # A server that is shutting down stops the kernel anyway, and its error would hide the outcome.
    with contextlib.suppress(ExecutionDisabled, ServerUnreachable):
        session.close()


def _utf8_argument(argument: str) -> str:
    """Decode an argument as UTF-8, which Python does not do in an ASCII locale."""
    return argument.encode(errors="surrogateescape").decode()


def _find_session(client: Client, name: str | None) -> Session | None:
    """None if a session has to be created. A closed session's name is free, but not its id."""
    with contextlib.suppress(NotFound):
        session = client.session(name) if name else None
        if session and (session.id == name or session.describe().state != "closed"):
            return session
    return None


class _LogTail:
    """Follows a log. It holds back an unfinished line, which a progress bar may redraw."""

    def __init__(self, stream: models.Stream, out: TextIO) -> None:
        self._stream = stream
        self._out = out
        # The position up to which the log is printed: a line, and a byte offset within it.
        self._line = 1
        self._offset = 0

    def print_new_lines(self, client: Client, run: models.Run) -> None:
        if not getattr(run, self._stream):
            return
        while True:
            page = client.log(run.run_id, self._stream, start_line=self._line, offset=self._offset)
            text = page.text
            if not page.truncated and not run.terminal:
                text = text[: text.rfind("\n") + 1]
            self._out.write(text)
            self._out.flush()
            self._advance(text)
            if not page.truncated:
                return

    def _advance(self, printed: str) -> None:
        if "\n" in printed:
            self._line += printed.count("\n")
            self._offset = 0
        self._offset += len(printed.rpartition("\n")[2].encode())
