"""Starts and finds the runs of notebooks, and says what differs from running them in Lab."""

import asyncio
import contextlib
import functools
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..clock import Clock
from ..errors import ExecAgentError, InvalidArgument, SessionBusy
from ..models import Notice
from ..outputs.bounds import one_line, valid_text
from ..record.cell_edits import CellEdit
from ..record.records import RunRecord, SessionRecord, new_run_id
from ..record.store import NEWEST, Store
from ..runs.file_run import FileRunRequest
from ..runs.request import CellRequest, RunRequest
from ..sandbox.file_access import FileAccess
from ..sessions.files.recorder import FileRunRecorder
from ..sessions.manager import SessionManager
from ..sessions.session import Session
from ..settings import ExecAgentSettings
from ..workers import FILES
from . import edits
from .cells import (
    RUN_KEY,
    SESSION_KEY,
    Cell,
    as_ranges,
    choose,
    have_same_source,
    index_of,
    tags_of,
)
from .notebook import Notebook, NotebookPath
from .notebook_run import NotebookRun, Step
from .reader import NotebookReader
from .writer import Author, DocumentWriter

_FROM_EARLIER_CALL = Notice(
    code="earlier_call", message="This is the end of your earlier call. Call again to run anew."
)


@dataclass(frozen=True)
class NotebookRunRequest:
    """The arguments of `notebook_run`."""

    path: str
    cells: tuple[str, ...] | None
    timeout_secs: float | None
    user: str | None


@dataclass
class _Unreported:
    """A run whose end the agent has not seen."""

    cells: tuple[str, ...] | None
    run: NotebookRun


class NotebookRunner:
    """A session runs one notebook at a time. The same call again joins the one under way."""

    def __init__(
        self,
        *,
        reader: NotebookReader,
        writer: DocumentWriter,
        sessions: SessionManager,
        recorder: FileRunRecorder,
        store: Store,
        settings: ExecAgentSettings,
        get_access: Callable[[Session], FileAccess],
        clock: Clock,
    ) -> None:
        """`get_access` blocks."""
        self._reader = reader
        self._writer = writer
        self._sessions = sessions
        self._recorder = recorder
        self._store = store
        self._settings = settings
        self._get_access = get_access
        self._clock = clock
        self._unreported: dict[str, _Unreported] = {}

    async def stop(self) -> None:
        """Call this once the sessions have stopped, which ends every run."""
        waits = (each.run.wait(None) for each in self._unreported.values())
        await asyncio.gather(*waits, return_exceptions=True)

    async def forget(self, session_id: str) -> None:
        """For a session that has been closed."""
        if unreported := self._unreported.pop(session_id, None):
            await asyncio.gather(unreported.run.wait(None), return_exceptions=True)

    async def start_or_join(self, session: Session, request: NotebookRunRequest) -> NotebookRun:
        session.check_open()
        access = await FILES.run(self._get_access, session)
        path = await FILES.run(self._reader.loader.locate, request.path)
        if earlier := self._find_earlier(session, path, request):
            return earlier
        shown = await self._reader.read(request.path, access)
        run = await self._plan(session, shown.notebook, request, access)
        run.notices += shown.notices
        if earlier := self._find_earlier(session, path, request):  # two calls came at once
            return earlier
        self._unreported[session.id] = _Unreported(request.cells, run)
        try:
            await run.start()
        except BaseException:
            self.mark_reported(session.id, run)
            raise
        return run

    def mark_reported(self, session_id: str, run: NotebookRun) -> None:
        unreported = self._unreported.get(session_id)
        if unreported and unreported.run is run and run.has_ended:
            del self._unreported[session_id]

    async def wait_for_outputs(self, record: RunRecord) -> None:
        """So that whoever learns of the end of a cell's job finds its outputs in the notebook."""
        unreported = self._unreported.get(record.session_id)
        for step in unreported.run.steps if unreported else []:
            if step.run and step.run.id == record.run_id and record.is_finished:
                await step.write_ended.wait()

    def _find_earlier(
        self, session: Session, path: NotebookPath, request: NotebookRunRequest
    ) -> NotebookRun | None:
        unreported = self._unreported.get(session.id)
        if unreported is None:
            return None
        run = unreported.run
        is_same = run.path == path and unreported.cells == request.cells
        if not run.has_ended and not is_same:
            raise SessionBusy(
                f"This session is running other cells, of {run.path.name}.",
                "Repeat that call to wait for them, or cancel their job.",
            )
        if not run.has_ended or (is_same and not run.runs):
            return run
        if not is_same or not self._is_news(session, run):
            return None
        run.notices.append(_FROM_EARLIER_CALL)
        return run

    def _is_news(self, session: Session, run: NotebookRun) -> bool:
        """Not if the agent has fetched its last job, or has gone on to other work."""
        last = run.runs[-1].record
        if last.background and not self._sessions.current(last)[0].is_unfetched:
            return False
        recent = (record for _, record in self._store.runs(NEWEST, 20, session_id=session.id))
        own = (r for r in recent if r.actor == "agent" and r.file_action != "outputs")
        return next(own, last).run_id == last.run_id

    async def _plan(
        self, session: Session, notebook: Notebook, request: NotebookRunRequest, access: FileAccess
    ) -> NotebookRun:
        language = _language_to_run(session.record, notebook)
        notices = [*_kernel_notices(session.record, notebook)]
        steps = await FILES.run(_steps, notebook.cells, request.cells)
        if not steps:
            message = "None of these cells has code to run."
            notices.append(Notice(code="cells_not_run", message=message))
        why_not_written = await FILES.run(self._why_not_written, notebook, access)
        if why_not_written and steps:
            notices.append(_not_written("The notebook is left as it is", why_not_written))

        def make_request(step: Step, cell: CellRequest, is_job: bool) -> RunRequest:
            return RunRequest(
                valid_text(step.version.cell["source"]),
                language,
                one_line(f"Cell {step.number} of {notebook.path.name}", 300),
                request.user,
                background=is_job,
                timeout_secs=request.timeout_secs or self._settings.max_wall_secs,
                cell=cell,
            )

        write = functools.partial(self._write_outputs, session, notebook.path, request.user)
        return NotebookRun(
            sessions=self._sessions,
            session=session,
            path=notebook.path,
            steps=steps,
            make_request=make_request,
            write_outputs=None if why_not_written else write,
            notices=notices,
            clock=self._clock,
        )

    def _why_not_written(self, notebook: Notebook, access: FileAccess) -> str | None:
        if notebook.files and not notebook.keeps_outputs:
            return "Its format stores no outputs."
        try:
            self._writer.check_may_write(notebook, access)
        except ExecAgentError as error:
            return str(error)
        return None

    async def _write_outputs(
        self, session: Session, path: NotebookPath, user: str | None, steps: Sequence[Step]
    ) -> list[Notice]:
        """The grant may have been revoked, and the notebook changed, since the run began."""
        notices = []
        try:
            access = await FILES.run(self._get_access, session)
            await FILES.run(access.writable, path.name, suggests_itself=True)
            async with self._writer.holding(path) as hold:
                notebook = await self._reader.loader.load(path, access)
                await FILES.run(self._writer.check_may_write, notebook, access)
                wanted = await FILES.run(_output_edits, notebook.cells, steps)
                cells, applied, _ = await FILES.run(
                    edits.apply_all, notebook.cells, [*wanted.values()]
                )
                if applied:
                    contents, _ = await FILES.run(notebook.encode, cells)
                    description = f"Write the outputs of {_cells_named([*wanted])} to {path.name}"
                    request = FileRunRequest(new_run_id(), "outputs", description, user)
                    async with self._recorder.recording(session, request):
                        author = Author(session.id, request.run_id)
                        await self._writer.write(hold, notebook, contents, applied, author)
        except ExecAgentError as error:
            what = (
                f"The outputs of {_cells_named([step.number for step in steps])} were not written"
            )
            return [_not_written(what, str(error))]
        for step in steps:
            step.is_written |= step.number in wanted
        if changed := [step.number for step in steps if step.number not in wanted]:
            what = f"The outputs of {_cells_named(changed)} were not written"
            notices.append(_not_written(what, "The source was changed or deleted meanwhile."))
        if long := [step.number for step in steps if step.outputs.is_cut_short]:
            message = f"The notebook has only part of the output of {_cells_named(long)}."
            notices.append(Notice(code="outputs_not_written", message=message))
        return notices + hold.notices


def _steps(cells: list[Cell], names: Sequence[str] | None) -> list[Step]:
    """In a whole notebook, the tag `skip-execution` is obeyed, as in nbclient."""
    if names is None:
        indexes = [i for i, cell in enumerate(cells) if "skip-execution" not in tags_of(cell)]
    else:
        indexes = choose(cells, names)
    with_code = (
        i for i in indexes if cells[i]["cell_type"] == "code" and cells[i]["source"].strip()
    )
    versions = edits.versions_at(cells, with_code)
    return [Step(version, names is None and version is versions[0]) for version in versions]


def _output_edits(cells: list[Cell], steps: Sequence[Step]) -> dict[int, CellEdit]:
    """By the number of each step whose cell still has the source that ran."""
    wanted = {}
    for step in steps:
        index = index_of(cells, step.version.cell_id)
        if step.run and index is not None and have_same_source(cells[index], step.version.cell):
            record, before = step.run.record, edits.version_at(cells, index)
            mark = {RUN_KEY: record.run_id, SESSION_KEY: record.session_id}
            nodes = step.outputs.nodes(record)
            cell = edits.with_outputs(cells[index], nodes, record.execution_count, mark)
            after = before.model_copy(update={"cell": cell})
            wanted[step.number] = CellEdit(action="outputs", before=before, after=after)
    return wanted


def _language_to_run(session: SessionRecord, notebook: Notebook) -> str:
    language = "python" if session.language == "shell" else session.language
    wanted = notebook.kernelspec.get("language")
    with contextlib.suppress(KeyError, TypeError):
        wanted = wanted or notebook.metadata["language_info"]["name"]
    wanted = one_line(str(wanted or language).lower(), 40)
    if wanted.rstrip("23") != language.rstrip("23"):
        raise InvalidArgument(
            f"{notebook.path.name} is written in {wanted}, and this session runs {language}.",
            f'Create a session with language="{wanted}".',
        )
    return language


def _kernel_notices(session: SessionRecord, notebook: Notebook) -> list[Notice]:
    sentences = []
    name = one_line(str(notebook.kernelspec.get("name") or ""), 80)
    if name and name != session.kernel_name:
        own = session.project_environment or session.kernel_name
        sentences.append(
            f"The notebook's kernelspec is {name}, and this session has {own}, whose packages "
            f'may differ. execution_session_create takes kernel_name="{name}".'
        )
    elif name and session.project_environment:
        sentences.append(
            f"This session has the project's {session.project_environment} in place of the "
            f"notebook's kernelspec {name}."
        )
    folder = posixpath.dirname(notebook.path.name) or "."
    is_there = session.project and posixpath.normpath(session.cwd or ".") == folder
    if session.remote:
        sentences.append("The session is remote, so the notebook's folder is not there.")
    elif session.language not in ("python", "shell") and not is_there:
        sentences.append(
            "Only a Python kernel changes to the notebook's folder. For that, create the session "
            f'with project=true and cwd="{folder}".'
        )
    if session.clean:
        sentences.append("Each cell gets a clean interpreter, so none sees another's variables.")
    return [Notice(code="other_kernel", message=" ".join(sentences))] if sentences else []


def _not_written(what: str, why: str) -> Notice:
    return Notice(code="outputs_not_written", message=f"{what}. {why}")


def _cells_named(numbers: Sequence[int]) -> str:
    return f"cell{'s' if len(numbers) > 1 else ''} {one_line(as_ranges(numbers), 100)}"
