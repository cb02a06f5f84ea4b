import hashlib
import io

import pytest

from jupyter_exec_agent.models import Attachment, Isolation
from jupyter_exec_agent.outputs.summaries import mime_of, summarize
from jupyter_exec_agent.record.records import RunRecord, SessionRecord
from jupyter_exec_agent.record.store import Store
from jupyter_exec_agent.reports.report import make_report
from jupyter_exec_agent.settings import ExecAgentSettings, Paths
from jupyter_exec_agent.workspace.layout import artifact_dir
from jupyter_exec_agent.workspace.workspace import Workspace

from .pages import Page


class Project:
    """A real store and workspace, with runs that are written down and not run."""

    def __init__(self, root, store):
        self.store = store
        self.workspace = Workspace(Paths.of(ExecAgentSettings(), root), [])
        self.root = self.workspace.root
        self.root.mkdir()
        self.session = self.add_session("session-aa", "sales")
        self._run_count = 0

    def add_session(self, session_id, name):
        session = SessionRecord(
            session_id=session_id,
            name=name,
            language="python",
            provider="local",
            kernel_name="python3",
            isolation=Isolation(backend="none", network=True, description="", not_stopped=[]),
            cwd=".",
            notebook_name=f"{session_id}.ipynb",
        )
        self.store.save_session(session)
        return session

    def add_run(self, description=None, files=None, status="completed", same_as=None, **summaries):
        """`same_as` maps file names to file names. Summaries are `task` and `session`."""
        self._run_count += 1
        run = RunRecord(
            run_id=f"run-{self._run_count}",
            session_id=self.session.session_id,
            description=description,
            first_line="secret_code()",
            language="python",
            isolation="none",
            max_output_bytes=1024,
        )
        self.store.add_run(run, "secret_code()")
        folder = artifact_dir(run.session_id, run.run_id)
        for name, content in (files or {}).items():
            self.write(f"{folder}/{name}", content)
            original = (same_as or {}).get(name)
            attachment = Attachment(
                path=f"{folder}/{name}",
                mime=mime_of(name),
                size_bytes=len(content),
                sha256=hashlib.sha256(content).hexdigest(),
                run_id=run.run_id,
                summary=summarize(io.BytesIO(content), mime_of(name), len(content)).line,
                same_as=original and f"{folder}/{original}",
            )
            run.files.append(attachment)
        blobs = self.store.files_of(run.session_id, run.run_id)
        blobs.mkdir(parents=True, exist_ok=True)
        for kind, markdown in summaries.items():
            (blobs / f"{kind}-summary.md").write_text(markdown)
            (blobs / f"{kind}-summary.json").write_text('{"output_type": "", "data": {}}')
            run.summaries.append(kind)
        run.status = status
        self.store.save_run(run)

    def write(self, path, content):
        with self.workspace.replace(path) as file:
            file.write(content if isinstance(content, bytes) else content.encode())

    def report(self, markdown=None, session=None, **arguments):
        session = session or self.session
        return make_report(self.store, self.workspace, session, markdown=markdown, **arguments)

    def read(self, report):
        return Page((self.root / report.path).read_text("utf-8"))

    def page(self, markdown=None, **arguments):
        return self.read(self.report(markdown, **arguments))


@pytest.fixture
def project(tmp_path):
    store = Store(tmp_path / "state")
    yield Project(tmp_path, store)
    store.close()
