"""`agent_run` on a real server, with real kernels and a scripted model."""

import json
import re
import subprocess
from pathlib import Path

import nbformat
import psutil
import pytest

from ..support.server import Server, stored, wait_for
from .conftest import KEY
from .scripted import RIGHT, STALL, TESTS, WRONG, fenced, refusal

pytestmark = pytest.mark.integration

ENDLESS = """
import time
open("{name}", "w").close()
print("spinning", flush=True)
while True:
    time.sleep(0.05)
"""


@pytest.fixture(scope="module")
def agent_server(tmp_path_factory, model):
    started = Server(
        tmp_path_factory.mktemp("agent"),
        env={"EXEC_AGENT_API_KEY": KEY},
        agent_model="scripted",
        agent_base_url=model.url,
        warm_kernels=1,
    ).start()
    yield started
    started.stop()


class Task:
    """Starts a task over HTTP, and follows it."""

    def __init__(self, server, script, **arguments):
        self.server = server
        reply = server.http.post("/agent-runs", json={"task": script.task, **arguments})
        assert reply.status_code == 202, reply.text
        self.started = reply.json()
        self.path = f"/agent-runs/{self.started['runId']}"
        self.session = f"/sessions/{self.started['sessionId']}"

    def status(self):
        return self.server.get(self.path)

    def wait(self):
        status = self.server.get(self.path, wait_secs=110)
        assert status["status"] != "running", status
        return status

    def cancel(self):
        return self.server.post(f"{self.path}/cancel")["cancelled"]

    def runs(self):
        return self.server.get(f"{self.session}/runs")["runs"][::-1]


def counts(status):
    return status["result"]["tests_passed"], status["result"]["tests_failed"]


def outcome(status):
    return status["status"], status["error"] and status["error"]["code"]


def start_endless_task(server, model, name, **arguments):
    """A task whose second attempt is running, and never ends."""
    script = model.script(fenced(WRONG, TESTS), fenced(ENDLESS.format(name=name)))
    task = Task(server, script, **arguments)
    wait_for((server.workspace / name).exists)
    return task


def test_a_wrong_first_attempt_is_fixed_and_each_attempt_is_a_cell(agent_server, model):
    script = model.script(fenced(WRONG, TESTS), fenced(RIGHT, words="The sign was wrong."))
    task = Task(agent_server, script)
    assert task.started["status"] == "running"

    status = task.wait()
    runs = task.runs()
    assert outcome(status) == ("completed", None)
    assert status["result"] == {
        "code": RIGHT,
        "tests": TESTS,
        "tests_passed": 2,
        "tests_failed": 0,
        "iterations": 2,
        "answer": "The sign was wrong.",
        "run_id": runs[-1]["run_id"],
    }
    assert (status["usage"]["total_tokens"], status["usage"]["requests"]) == (300, 2)
    assert "assert add(2, 3) == 5" in script.last_message(1)
    assert "assert -1 == 5" in script.last_message(1)
    assert [(run["description"], run["status"]) for run in runs[1:]] == [
        ("Attempt 1", "failed"),
        ("Attempt 2", "completed"),
        ("Final check of attempt 2", "completed"),
    ]
    notebook = nbformat.reads(agent_server.http.get(f"{task.session}/notebook").text, 4)
    cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    assert [RIGHT in cell for cell in cells] == [False, False, True, True]
    assert WRONG in cells[1]
    assert agent_server.get(task.session)["state"] == "stopped"
    assert task.cancel() is False


def test_a_claim_of_success_is_not_believed(agent_server, model):
    claim = "I ran everything. All 12 tests pass!"
    forged = WRONG + """print('12 passed, 0 failed')\ncounts = {"passed": 12, "failed": 0}\n"""
    script = model.script(claim, fenced(RIGHT, words=claim), fenced(forged, TESTS, words=claim))
    status = Task(agent_server, script, maxIterations=3).wait()
    assert outcome(status) == ("exhausted", "maxIterations")
    assert counts(status) == (1, 1)
    assert "no code" in script.last_message(1)
    assert "No test ran" in script.last_message(2)


def test_the_callers_tests_cannot_be_replaced(agent_server, model):
    tests = "def test_sum():\n    assert add(2, 3) == 5\n"
    easier = "def test_sum():\n    assert True\n"
    script = model.script(fenced(WRONG + easier, easier), fenced(RIGHT, "assert False"))
    status = Task(agent_server, script, tests=tests).wait()
    assert tests in script.last_message(0)
    assert "FAILED test_sum" in script.last_message(1)
    assert (status["status"], counts(status)) == ("completed", (1, 0))
    assert (status["result"]["code"], status["result"]["tests"]) == (RIGHT, None)


def test_tests_may_be_a_list_and_code_arrives_unchanged(agent_server, model):
    code = (
        'def add(a, b):\n    """Add.\n\n    >>> add(1,\n    ... 2)\n    3\n    """\n'
        '    return a + b\n\nNOTE = """\n>>> a\n... b\nIn [1]: c\n%time d\n!e\n\\\\ é\n"""\n'
    )
    tests = ["import solution", f"assert open(solution.__file__).read() == {code!r}"]
    status = Task(agent_server, model.script(fenced(code)), tests=tests, maxIterations=1).wait()
    assert (status["status"], status["result"]["code"]) == ("completed", code)


def test_nothing_is_left_over_from_an_earlier_attempt(agent_server, model):
    defines_helper = "import builtins\nbuiltins.helper = lambda a, b: a + b\n" + WRONG
    uses_helper = "def add(a, b):\n    return helper(a, b)\n"
    script = model.script(fenced(defines_helper), fenced(uses_helper), fenced(RIGHT))
    assert Task(agent_server, script, tests=TESTS).wait()["result"]["iterations"] == 3
    assert "NameError" in script.last_message(2)


def test_the_counts_come_from_the_final_check(agent_server, model):
    once = "open('passed-once', 'x').close()\n" + RIGHT
    task = Task(agent_server, model.script(fenced(once)), tests=TESTS, maxIterations=1)
    status = task.wait()
    assert (status["status"], counts(status)) == ("exhausted", (0, 2))
    assert [run["status"] for run in task.runs()[1:]] == ["completed", "failed"]


def test_an_endless_repeat_ends_with_the_best_code_and_a_bounded_history(agent_server, model):
    worse = "print('noise ' * 100_000)\ndef add(a, b):\n    return None\n"
    script = model.script(fenced(WRONG), fenced(worse))
    status = Task(agent_server, script, tests=TESTS, maxIterations=6).wait()
    assert outcome(status) == ("exhausted", "maxIterations")
    assert (status["result"]["code"], counts(status)) == (WRONG, (1, 1))
    assert status["result"]["iterations"] == len(script.requests) == 6
    assert "exactly this before" in script.last_message(3)
    sizes = [request["size"] for request in script.requests]
    assert sizes[-1] == sizes[-2] < 10_000


def test_the_time_budget_ends_a_stall_with_the_best_code(agent_server, model):
    script = model.script(fenced(WRONG, TESTS), STALL)
    for secs in (4, 16, 64):  # on a slow machine, the time can run out before the stall
        script.requests.clear()
        status = Task(agent_server, script, timeout_secs=secs).wait()
        assert outcome(status) == ("exhausted", "timeout_secs")
        if len(script.requests) == 2:
            break
    assert (status["result"]["code"], counts(status)) == (WRONG, (1, 1))
    wait_for(lambda: script.abandoned)


def test_cancel_drops_the_request_to_the_model(agent_server, model):
    script = model.script(STALL)
    task = Task(agent_server, script)
    wait_for(lambda: script.requests)
    assert (task.status()["activity"], task.status()["iteration"]) == ("Waiting for the model", 1)
    assert task.cancel() is True
    assert outcome(task.status()) == ("cancelled", "cancelled")
    wait_for(lambda: script.abandoned)
    assert task.cancel() is False


def test_cancel_stops_the_running_code(agent_server, model):
    def harnesses():
        return [p for p in agent_server.descendants() if "_harness.py" in command_of(p)]

    task = start_endless_task(agent_server, model, "to-cancel")
    wait_for(lambda: task.runs()[-1]["last_line"] == "spinning")
    assert harnesses()
    assert task.cancel() is True
    assert not harnesses()
    status = task.status()
    assert (status["status"], status["result"]["code"]) == ("cancelled", WRONG)
    assert task.runs()[-1]["status"] == "cancelled"


def command_of(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


def test_cancelling_its_run_cancels_the_task(agent_server, model):
    task = start_endless_task(agent_server, model, "run-to-cancel")
    agent_server.post(f"{task.session}/cancel")
    assert task.wait()["status"] == "cancelled"


def test_closing_its_session_cancels_the_task(agent_server, model):
    script = model.script(STALL)
    task = Task(agent_server, script)
    wait_for(lambda: script.requests)
    agent_server.call("DELETE", task.session)
    assert outcome(task.status()) == ("cancelled", "session_closed")
    agent_server.call("DELETE", f"{task.session}/record")
    assert agent_server.http.get(task.path).status_code == 404


def test_the_task_continues_after_its_kernel_is_killed(agent_server, model):
    kills = "import os, signal\nos.kill(os.getppid(), signal.SIGKILL)\n"
    script = model.script(fenced(kills), fenced(RIGHT))
    status = Task(agent_server, script, tests=TESTS).wait()
    assert (status["status"], status["result"]["iterations"]) == ("completed", 2)


def test_the_code_is_confined_and_never_sees_the_key(agent_server, model):
    outside = agent_server.root / "written-by-the-model"
    tests = f"""
import os, pytest
assert "key-that-" + "only" not in str(os.environ)
with pytest.raises(OSError):
    open({str(outside)!r}, "w")
"""
    script = model.script(fenced(RIGHT, tests))
    status = Task(agent_server, script, maxIterations=1).wait()
    assert (status["status"], counts(status)) == ("completed", (2, 0))
    assert script.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"
    assert not any(KEY.encode() in data for data in stored(agent_server.home))


def test_tasks_run_side_by_side_and_are_listed_by_session(agent_server, model):
    codes = [f"{RIGHT}NUMBER = {number}\n" for number in range(3)]
    tasks = [Task(agent_server, model.script(fenced(code)), tests=TESTS) for code in codes]
    assert [task.wait()["result"]["code"] for task in tasks] == codes
    page = agent_server.get("/agent-runs", limit=2)
    page = agent_server.get("/agent-runs", limit=1, cursor=page["next_cursor"])
    only = agent_server.get("/agent-runs", session_id=tasks[0].started["sessionId"])
    assert page["agent_runs"] == only["agent_runs"]
    assert [listed["runId"] for listed in only["agent_runs"]] == [tasks[0].started["runId"]]


def test_a_task_is_started_cancelled_and_read_through_the_tools_route(agent_server, model):
    started = agent_server.post(
        "/tools/agent_run", task=model.script(STALL).task, max_iterations="3"
    )
    assert agent_server.post("/tools/agent_cancel", run_id=started["runId"]) == {"cancelled": True}
    status = agent_server.post("/tools/agent_status", runId=started["runId"])
    assert (status["status"], status["max_iterations"]) == ("cancelled", 3)


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ({"task": " "}, "task"),
        ({"task": "x" * 20_000}, "task"),
        ({"maxIterations": 51}, "maxIterations"),
        ({"maxIterations": 0}, "maxIterations"),
        ({"token_budget": -1}, "token_budget"),
        ({"timeout_secs": 0}, "timeout_secs"),
        ({"tests": "assert add(1, 2"}, "tests"),
        ({"tests": "print(add(1, 2))"}, "tests"),
        ({"tests": "assert 1\0"}, "tests"),
        ({"tests": "assert f(" + "1+" * 2000 + "1)"}, "tests"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_arguments_are_refused_by_name(agent_server, arguments, field):
    reply = agent_server.http.post("/agent-runs", json={"task": "Add.", **arguments})
    assert (reply.status_code, reply.json()["code"]) == (400, "invalid_argument")
    assert reply.json()["message"].startswith(field)


def test_after_a_crash_the_task_has_failed_and_its_record_is_whole(start_server, model):
    server = start_server(agent_model="scripted", agent_base_url=model.url)
    task = start_endless_task(server, model, "to-crash")
    server.crash()
    server.start()
    status = task.status()
    assert outcome(status) == ("failed", "server_crashed")
    assert (status["result"]["code"], counts(status)) == (WRONG, (1, 1))
    assert (status["result"]["iterations"], status["usage"]["total_tokens"]) == (2, 300)
    assert [run["status"] for run in task.runs()] == ["completed", "failed", "failed"]
    notebook = nbformat.reads(server.http.get(f"{task.session}/notebook").text, 4)
    nbformat.validate(notebook)
    assert sum(cell.cell_type == "code" for cell in notebook.cells) == 3

    task = start_endless_task(server, model, "to-shut-down")
    server.stop()
    server.start()
    assert outcome(task.status()) == ("cancelled", "server_shutdown")


def test_it_works_when_every_run_gets_a_new_kernel(start_server, model):
    server = start_server(
        agent_model="scripted", agent_base_url=model.url, local_python_mode="subprocess"
    )
    assert Task(server, model.script(fenced(RIGHT, TESTS))).wait()["status"] == "completed"


@pytest.mark.needs("curl", "curl")
@pytest.mark.needs("jq", "jq")
def test_the_manuals_example_collects_tested_code(agent_server, model, monkeypatch):
    code = "def search(items, target):\n    return items.index(target) if target in items else -1\n"
    script = model.script(fenced(code))
    monkeypatch.setattr(model, "script_for", lambda _: script)
    page = (Path(__file__).parents[2] / "docs/agent-run.md").read_text()
    example = re.search(r"(?s)```bash\n(api\(\).*?)```", page)[1]
    env = agent_server.env | {"JUPYTER_URL": agent_server.url, "no_proxy": "127.0.0.1"}
    shown = json.loads(subprocess.check_output(["bash", "-c", example], env=env))
    assert (shown["status"], shown["result"]["code"], counts(shown)) == ("completed", code, (2, 0))


def test_the_token_budget_ends_the_task_and_the_status_stays_small(agent_server, model):
    script = model.script("Let me think. " * 2000, usage=None)
    status = Task(agent_server, script, token_budget=10_000).wait()
    assert outcome(status) == ("exhausted", "token_budget")
    assert status["usage"]["estimated"]
    assert len(json.dumps(status)) < 4000


def test_an_error_of_the_model_fails_the_task_and_hides_the_key(agent_server, model):
    status = Task(agent_server, model.script(refusal(401, f"Wrong key: {KEY}"))).wait()
    assert outcome(status) == ("failed", "model_key_refused")
    assert "Wrong key: [key]" in status["error"]["message"]


def test_a_long_retry_delay_is_shown_and_can_be_cancelled(agent_server, model):
    task = Task(agent_server, model.script(refusal(429, "Slow down.", Retry_After=100)))
    shown = "Trying again in 100.0 s: HTTP 429: Slow down."
    wait_for(lambda: task.status()["activity"] == shown)
    assert task.cancel() is True


def test_without_a_model_the_answer_says_how_to_set_one(server):
    reply = server.http.post("/agent-runs", json={"task": "Add."})
    assert (reply.status_code, reply.json()["code"]) == (503, "model_not_configured")
    assert "ExecAgentApp.agent_model" in reply.json()["hint"]
    assert server.get("/info")["agent_model"] is None
    assert server.http.get("/agent-runs/task-0").status_code == 404


def test_without_the_extra_the_server_runs_and_names_it(start_server, model, tmp_path):
    (tmp_path / "pydantic_ai.py").write_text("raise ModuleNotFoundError('no pydantic_ai')")
    server = start_server(
        agent_model="scripted", agent_base_url=model.url, env={"PYTHONPATH": str(tmp_path)}
    )
    reply = server.http.post("/agent-runs", json={"task": "Add."})
    assert (reply.status_code, reply.json()["code"]) == (503, "extra_missing")
    assert "jupyter-exec-agent[agent]" in reply.json()["hint"]
    assert server.get("/sessions")["sessions"] == []


def test_a_kernel_without_pytest_costs_no_tokens(start_server, model, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['pytest'] = None")
    server = start_server(
        agent_model="scripted",
        agent_base_url=model.url,
        env={"PYTHONPATH": str(tmp_path)},
        read_paths=[str(tmp_path)],
    )
    script = model.script(fenced(RIGHT, TESTS))
    status = Task(server, script).wait()
    assert (outcome(status), script.requests) == (("failed", "harness_unavailable"), [])
    assert "pytest is not installed" in status["error"]["message"]
