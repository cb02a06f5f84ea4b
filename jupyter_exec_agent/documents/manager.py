"""Builds the parts that change and run people's notebooks. They need the record."""

from collections.abc import Callable

from ..clock import Clock
from ..file_history.manager import FileHistory
from ..record.cell_edits import CellJournal
from ..record.store import Store
from ..sandbox.file_access import FileAccess
from ..sessions.files.recorder import FileRunRecorder
from ..sessions.manager import SessionManager
from ..sessions.session import Session
from ..settings import ExecAgentSettings, Paths
from .editor import NotebookEditor
from .marks import MarkManager
from .output_writer import OutputWriter
from .reader import NotebookReader
from .runner import NotebookRunner
from .undo import NotebookUndo
from .writer import DocumentWriter


class DocumentManager:
    """People's notebooks, as the rest of the server uses them."""

    def __init__(
        self,
        *,
        reader: NotebookReader,
        sessions: SessionManager,
        recorder: FileRunRecorder,
        files: FileHistory,
        store: Store,
        settings: ExecAgentSettings,
        paths: Paths,
        get_access: Callable[[Session], FileAccess],
        clock: Clock,
    ) -> None:
        journal = CellJournal(store)
        writer = DocumentWriter(reader, files, journal, paths)
        self.editor = NotebookEditor(reader, writer, recorder, settings, get_access)
        self.undo = NotebookUndo(reader, writer, files, journal)
        self.marks = MarkManager(reader, writer, self.undo, journal, sessions, recorder)
        self.runner = NotebookRunner(
            reader=reader,
            outputs=OutputWriter(reader, writer, recorder, get_access),
            sessions=sessions,
            store=store,
            settings=settings,
            get_access=get_access,
            clock=clock,
        )
