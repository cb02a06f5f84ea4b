"""A simulated agent: it sends a random mix of runs to one session, and checks each reply."""

import random
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.server import notices

HANG_SECS = 180
# Each run first appends its idempotency key to this file, which shows how often it was executed.
EXECUTION_LOG = "executed"
SVG = "<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/>"
IGNORES_INTERRUPTS = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(999)"
KILL_ERRORS = ("KernelDied", "KernelUnavailable", "ServerCrashed")


class RunKind(NamedTuple):
    """One kind of run in the mix."""

    weight: int
    code: str
    arguments: dict
    status: str
    """Its status if nothing is killed."""


RUN_KINDS = {
    "value": RunKind(
        600, "globals().setdefault('kernel_mark', os.urandom(8).hex())", {}, "completed"
    ),
    "prints": RunKind(100, "for i in range(300): print(i)", {}, "completed"),
    "flood": RunKind(3, "print('x' * 2_000_000)", {}, "completed"),
    "error": RunKind(70, "1 / 0", {}, "failed"),
    "shell": RunKind(50, "echo out; echo err >&2", {"language": "shell"}, "completed"),
    "child": RunKind(2, "sleep 999 &", {"language": "shell"}, "completed"),
    "image": RunKind(20, f'display({{"image/svg+xml": "{SVG}"}}, raw=True)', {}, "completed"),
    "repeat": RunKind(40, "print('once')", {}, "completed"),
    "job": RunKind(50, "print('working'); time.sleep(0.05)", {}, "completed"),
    "promoted": RunKind(20, "time.sleep(0.1)", {"wait_secs": 0.01}, "completed"),
    "timeout": RunKind(20, "time.sleep(999)", {"timeout_secs": 0.1}, "timeout"),
    "cancel": RunKind(25, "time.sleep(999)", {}, "cancelled"),
    "uninterruptible": RunKind(1, IGNORES_INTERRUPTS, {"timeout_secs": 0.5}, "timeout"),
    "exit": RunKind(1, "os._exit(3)", {}, "failed"),
}


class Agent:
    """Works in a session of its own, and remembers what the server told it."""

    def __init__(self, soak, name):
        self.soak = soak
        self.name = name
        self.path = f"/sessions/{name}"
        self.random = random.Random(f"{soak.options.seed} {name}")
        self.notebook = Path(soak.call("POST", "/sessions", name=name)["notebook_path"]).name
        self.run_ids = []
        self.printed = []  # the key and the id of each completed run of the kind "prints"
        self.kernel_mark = None  # a random value in the kernel, which is lost when it restarts

    def work(self, runs):
        weights = [kind.weight for kind in RUN_KINDS.values()]
        for kind in self.random.choices(list(RUN_KINDS), weights, k=runs):
            self.step(kind)

    def step(self, kind):
        """Make one run of this kind, and return the final reply."""
        key = f"{self.name}:{len(self.run_ids)}"
        began = time.monotonic()
        run = self._run_to_completion(kind, key, deadline=began + HANG_SECS)
        self._check(kind, key, run)
        if kind == "prints" and run["status"] == "completed":
            self.printed.append((key, run["run_id"]))
        self.run_ids.append(run["run_id"])
        self.soak.acknowledged[key] = run
        self.soak.run_secs.append(time.monotonic() - began)
        return run

    def _run_to_completion(self, kind, key, deadline):
        soak = self.soak
        _, code, arguments, _ = RUN_KINDS[kind]
        if arguments.get("language") == "shell":
            code = f"echo {key} >> {EXECUTION_LOG}\n{code}"
        else:
            log_key = f"with open('{EXECUTION_LOG}', 'a') as f: f.write('{key}\\n')"
            code = f"import os, time\n{log_key}\n{code}"
        route = f"{self.path}/{'jobs' if kind in ('job', 'cancel') else 'runs'}"
        run = soak.call("POST", route, code=code, idempotency_key=key, **arguments)
        first_run_id = run["run_id"]
        if kind == "repeat":
            run = soak.call("POST", route, code=code, idempotency_key=key)
        if kind == "cancel":
            time.sleep(self.random.random() / 20)
            run = soak.call("POST", f"/runs/{run['run_id']}/cancel")
        while not run["terminal"]:
            assert time.monotonic() < deadline, f"{key} hangs: {run}"
            run = soak.call("GET", f"/runs/{run['run_id']}", wait_secs=30)
        soak.expect(run["run_id"] == first_run_id, f"{key} has two runs")
        return run

    def _check(self, kind, key, run):
        soak = self.soak
        was_killed = run["error"] is not None and run["error"]["type"] in KILL_ERRORS
        has_expected_status = run["status"] == RUN_KINDS[kind].status
        soak.expect(was_killed or has_expected_status, f"{key} ({kind}) ended as {run}")
        if "fresh_kernel" in notices(run):
            self.kernel_mark = None
        if kind == "value" and run["status"] == "completed":
            is_same_kernel = self.kernel_mark in (None, run["result"])
            soak.expect(is_same_kernel, f"{key} lost its variables unannounced")
            self.kernel_mark = run["result"]
