"""Random calls and kills on a real server: each run gets one final status and one cell.

This checks real processes and signals. `test_any_order.py` tries many more orders, in memory.
"""

import contextlib
import itertools
from collections import Counter

import psutil
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from ..support.runs import alive, cancel, cell_ids, cell_ids_on_disk, kernel_processes, result, runs
from ..support.server import wait_for

# For each kind of run: its code, its arguments, and how it ends if it is left alone.
KINDS = {
    "quick": ("1", {}, "completed"),
    "slow": ("time.sleep(0.05)", {}, "completed"),
    "error": ("1 / 0", {}, "failed"),
    "timeout": ("time.sleep(999)", {"timeout_secs": 0.05}, "timeout"),
    "endless": ("time.sleep(999)", {}, None),
    "fatal": ("os._exit(1)", {}, "failed"),
}


class Agent(RuleBasedStateMachine):
    """Which rules apply must not depend on timing, so each copes with any state."""

    def __init__(self, server, seen, first_kind):
        super().__init__()
        self.first_kind = first_kind
        self.server, self.seen, self.session = server, seen, server.session()
        self.execution_log = server.workspace / self.session.id
        self.execution_log.touch()
        self.kinds, self.final, self.closed, self.attempts = {}, {}, False, 0

    def check_is_stable(self, run):
        """Once a run has been seen to end, it never looks otherwise."""
        outcome = (run["status"], run["finished_at"])
        if run["terminal"] or run["run_id"] in self.final:
            assert self.final.setdefault(run["run_id"], outcome) == outcome

    def unfinished(self):
        return [{"run_id": run_id} for run_id in self.kinds if run_id not in self.final]

    @initialize()
    def begin(self):
        """Each way to end is met, whatever is drawn afterwards."""
        self.run(self.first_kind, "wait")
        if self.first_kind == "endless":
            self.cancel_a_run(1)

    @rule(kind=st.sampled_from(list(KINDS)), how=st.sampled_from(["job", "wait", "no wait"]))
    def run(self, kind, how):
        code, arguments, status = KINDS[kind]
        self.attempts += 1
        log = f"open({self.execution_log.name!r}, 'a')"
        mark = f"with {log} as f: print(os.environ['EXEC_RUN_ID'], file=f)"
        body = {"code": f"import os, time\n{mark}\n{code}", **arguments}
        if how != "job":
            body["wait_secs"] = 100 if how == "wait" and status else 0
        route = "jobs" if how == "job" else "runs"
        reply = self.server.http.post(f"{self.session.path}/{route}", json=body)
        if reply.is_success:
            assert not self.closed
            self.kinds[reply.json()["run_id"]] = kind
            self.check_is_stable(reply.json())
        else:
            assert reply.json()["code"] == ("session_closed" if self.closed else "session_busy")
            assert self.closed or self.unfinished()

    @rule(back=st.integers(1, 2))
    def cancel_a_run(self, back):
        for run_id in list(self.kinds)[-back:][:1]:
            run = cancel(self.server, {"run_id": run_id})
            assert run["terminal"]
            self.check_is_stable(run)

    @rule()
    def cancel_the_session(self):
        if run := self.server.post(f"{self.session.path}/cancel")["run"]:
            assert run["terminal"]
            self.check_is_stable(run)

    @rule()
    def wait(self):
        for sent in self.unfinished():
            ends = self.kinds[sent["run_id"]] != "endless"
            run = result(self.server, sent, 100 if ends else 0.05)
            assert run["terminal"] or not ends
            self.check_is_stable(run)

    @rule()
    def kill_the_kernel(self):
        for kernel in alive(kernel_processes(self.server)):
            with contextlib.suppress(psutil.NoSuchProcess):
                kernel.kill()

    @precondition(lambda self: self.attempts >= 6)
    @rule()
    def close(self):
        self.closed = self.session.close()["state"] == "closed"
        assert all(run["terminal"] for run in runs(self.session))

    @invariant()
    def each_run_is_listed_once_and_has_one_cell(self):
        listed = runs(self.session)
        assert [run["run_id"] for run in listed] == list(self.kinds)
        assert cell_ids(self.session.notebook()) == list(self.kinds)
        assert sum(not run["terminal"] for run in listed) <= 1
        for run in listed:
            self.check_is_stable(run)

    def teardown(self):
        self.session.close()
        executed = Counter(self.execution_log.read_text().split())
        for run_id, kind in self.kinds.items():
            run = result(self.server, {"run_id": run_id}, 0)
            self.check_is_stable(run)
            error = run["error"] or {"type": None, "message": ""}
            killed = error["type"] in ("KernelDied", "KernelUnavailable")
            assert killed or run["status"] in (KINDS[kind][2], "cancelled"), run
            assert executed[run_id] <= ("did not run" not in error["message"])
            assert executed[run_id] >= (run["status"] == "completed")
            self.seen.add(error["type"])
        assert cell_ids_on_disk(self.session) == list(self.kinds)
        wait_for(lambda: not self.server.descendants())


@pytest.mark.timeout(900)
def test_each_run_gets_one_final_status_and_one_cell(start_server):
    server, seen, kinds = start_server(), set(), itertools.cycle(KINDS)
    run_state_machine_as_test(
        lambda: Agent(server, seen, next(kinds)),
        settings=settings(
            max_examples=len(KINDS),
            stateful_step_count=15,
            suppress_health_check=list(HealthCheck),
            phases=[Phase.generate],  # what depends on timing does not shrink
        ),
    )
    assert seen >= {None, "ZeroDivisionError", "Timeout", "Cancelled", "KernelDied"}
    assert "Traceback" not in server.log.read_text()
