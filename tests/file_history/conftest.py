import contextlib
from types import SimpleNamespace

import pytest

from jupyter_exec_agent.runs.state import CANCELLED
from jupyter_exec_agent.sessions.files.tools import FileCall
from jupyter_exec_agent.sessions.restore_options import RestoreOptions

from ..support.simulation import Simulation


class Project:
    """A simulated server whose kernels may write `src`. The test itself plays their code."""

    def __init__(self, simulation):
        self.simulation = simulation
        self.src = simulation.paths.root / "src"
        self.src.mkdir(exist_ok=True)
        self.writable = [simulation.paths.workspace, self.src]
        self.may_write = True
        simulation.kernel_factory.on_start = lambda kernel: setattr(
            kernel, "writable_paths", tuple(self.writable)
        )
        access = SimpleNamespace(can_revert=lambda path: self.may_write)
        simulation.confinement.file_access = lambda *_, **__: access
        self.session = simulation.open()

    @property
    def managers(self):
        return self.simulation.managers

    def begin(self, session=None):
        run = self.simulation.submit(session or self.session, "sleep 500")
        self.simulation.advance(0.7)
        assert run.state.has_started
        return run

    def end(self, run):
        run.ask_to_stop(CANCELLED)
        return self.simulation.finish(run)

    def run(self, code, session=None):
        """`code` is a function. Returns the run's record."""
        run = self.begin(session)
        code()
        return self.end(run)

    def edit(self, name, old, new):
        call = FileCall(self.src / name, name, self.session, None)
        run_id, _ = self.simulation.call(
            self.managers.file_tools.edit(call, old, new, replace_all=False)
        )
        return self.simulation.store.run(run_id)

    def restore(self, session=None, **options):
        options = RestoreOptions(files=True, variables=False, **options)
        return self.simulation.call(
            self.managers.restorer.restore(session or self.session, options)
        )

    def undo(self, run, **options):
        """The outcome of each file, by its path in `src`."""
        restore = self.restore(before_run=run.run_id, **options)
        return {file.path.removeprefix("src/"): file.outcome for file in restore.files}

    def restart(self):
        self.simulation.crash()
        self.simulation.start()
        self.session = self.simulation.sessions.get(self.session.id)


@contextlib.contextmanager
def open_project(folder, **settings):
    with Simulation(folder, auto_checkpoint_max_bytes=0, **settings) as simulation:
        yield Project(simulation)


@pytest.fixture
def start_project(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(open_project(tmp_path, **settings))


@pytest.fixture(params=["auto", "scan"])
def project(request, start_project):
    """With inotify, and without."""
    return start_project(track_changes=request.param)


def kinds(run):
    return {change.path.removeprefix("src/"): change.kind for change in run.changes}
