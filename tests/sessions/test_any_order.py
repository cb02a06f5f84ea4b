"""In any order of runs, stops, lost messages and crashes, each run gets one true final status."""

import contextlib
import itertools
import json
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_exec_agent.errors import SessionBusy
from jupyter_exec_agent.runs.state import CANCELLED

from ..support.runs import cell_ids
from ..support.simulation import Simulation, notice_codes

CODE = st.sampled_from(
    [
        "print a; result 1",
        "print a; sleep 0.3; result 1",
        "print a; sleep 2; result 1",
        "print a; raise",
        "print a; sleep 999",
        "print a; stubborn; sleep 999",
        "print a; sleep 0.1; crash",
    ]
)
DELAYS = st.lists(st.sampled_from([0, 0.001, 0.05, 0.4]), min_size=1, max_size=3)
LOSSES = st.sets(
    st.sampled_from(["execute_request", "execute_input", "stream", "execute_reply", "idle"])
)
ACTION = st.one_of(
    st.tuples(st.just("submit"), CODE, st.sampled_from([0.2, 1, 8])),
    st.tuples(st.just("submit"), CODE, st.just(8)),
    st.tuples(st.just("cancel"), st.integers(1, 3)),
    st.tuples(st.just("type_in_console"), st.sampled_from(["sleep 0.5", "sleep 0.1; raise"])),
    st.tuples(st.sampled_from(["kill_kernel", "crash_server"])),
)
STEPS = st.lists(st.tuples(ACTION, st.sampled_from([0, 0.002, 0.15, 1])), min_size=4, max_size=14)


class Story:
    """Plays actions on one session, and remembers each final status that it saw on the way."""

    def __init__(self, server, delays, lost_kinds):
        def degrade_connection(kernel):
            kernel.connection.delays = {name: itertools.cycle(d) for name, d in delays.items()}
            kernel.connection.loses = lambda kind, parent: kind in lost_kinds and "run-" in parent

        server.kernel_factory.on_start = degrade_connection
        self.server = server
        self.session_id = server.open().id
        self.code_by_run = {}
        self.first_seen = {}
        self.stdout_at_end = {}
        self.watchers = []

    @property
    def session(self):
        return self.server.sessions.get(self.session_id)

    def submit(self, code, timeout_secs):
        with contextlib.suppress(SessionBusy):
            run = self.server.submit(self.session, code, timeout_secs=timeout_secs)
            self.code_by_run[run.id] = code
            self.watchers.append(self.server.loop.create_task(self.watch(run)))

    async def watch(self, run):
        """Read the output at the moment when a waiting caller would."""
        await run.done.wait()
        self.stdout_at_end[run.id] = self.server.stdout(run.record)

    def cancel(self, how_far_back):
        for run in list(self.session.runs.values())[-how_far_back:][:1]:
            run.ask_to_stop(CANCELLED)

    def type_in_console(self, code):
        self.server.kernel.send_from_console(code)

    def kill_kernel(self):
        self.server.loop.call_soon(self.server.kernel.exit)

    def crash_server(self):
        self.server.crash()
        self.server.start()

    def check_final_statuses(self):
        """A final status is in the store before anyone sees it, and then never changes."""
        ours = [run.record for run in self.session.runs.values() if run.id in self.code_by_run]
        assert sum(record.status == "running" for record in ours) <= 1
        for run_id in self.code_by_run:
            record, _ = self.server.sessions.find_run(run_id)
            if record.is_finished or run_id in self.first_seen:
                final = (record.status, record.error, record.finished_at)
                assert self.first_seen.setdefault(run_id, final) == final
                assert self.server.store.run(run_id).status == record.status

    def check_truthfulness(self):
        kernels = self.server.kernel_factory.kernels
        executions = Counter(request for kernel in kernels for request in kernel.executed)
        for run_id, code in self.code_by_run.items():
            record = self.server.store.run(run_id)
            assert record.is_finished
            assert executions[run_id] <= 1
            if record.status == "completed":
                assert (executions[run_id], record.result) == (1, 1)
                assert self.stdout_at_end[run_id] == "a\n" or "output_missed" in notice_codes(
                    record
                )
            elif "did not run" in record.error.message:
                assert executions[run_id] == 0
            elif record.error.type == "ValueError":
                assert code.endswith("raise")
        in_order_run = [r for kernel in kernels for r in kernel.executed if r in self.code_by_run]
        assert in_order_run == [run_id for run_id in self.code_by_run if executions[run_id]]

    def check_notebook(self):
        file = self.server.paths.notebooks / self.session.record.notebook_name
        cells = cell_ids(json.loads(file.read_bytes()))
        assert len(cells) == len(set(cells))
        assert set(self.code_by_run) <= set(cells)


@settings(max_examples=150)
@given(
    steps=STEPS,
    delays=st.fixed_dictionaries({"shell": DELAYS, "iopub": DELAYS}),
    lost_kinds=st.none() | LOSSES,
    waits_before_closing=st.booleans(),
)
def test_each_run_gets_one_true_status_and_one_cell(
    steps, delays, lost_kinds, waits_before_closing
):
    is_local = lost_kinds is None  # only a remote kernel's connection loses messages
    with (
        tempfile.TemporaryDirectory() as folder,
        Simulation(Path(folder), is_local=is_local, interrupt_grace_secs=1) as server,
    ):
        story = Story(server, delays, lost_kinds or set())
        for (action, *arguments), pause_secs in steps:
            getattr(story, action)(*arguments)
            server.advance(pause_secs)
            story.check_final_statuses()
        if waits_before_closing:
            for run in list(story.session.runs.values()):
                server.finish(run)
        server.call(server.sessions.close(story.session.id))

        story.check_final_statuses()
        story.check_truthfulness()
        story.check_notebook()
        assert all(kernel.exited.done() for kernel in server.kernel_factory.kernels)
