"""Drives many sessions through mixed runs while kernels and the server are killed, then checks
the record against what the agents were told. Meanwhile a reviewer exports, searches and deletes.
With the defaults it takes up to about half an hour.

The server is killed in the first half only. One server lives through the second half, so that
a leak has time to show. The seed fixes the runs and the number of runs before each kill.
"""

import argparse
import contextlib
import json
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

import httpx
import nbformat
import psutil

from tests.support.server import Server, notices, wait_for

from .soak_reviewer import Reviewer

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
HANG_SECS = 180
WARM_KERNELS = 2
SVG = "<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/>"
STUBBORN = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(999)"
# For each kind of run: its weight, its code, its arguments, and its status if nothing is killed.
KINDS = {
    "value": (600, "globals().setdefault('life', os.urandom(8).hex())", {}, "completed"),
    "prints": (100, "for i in range(300): print(i)", {}, "completed"),
    "flood": (3, "print('x' * 2_000_000)", {}, "completed"),
    "error": (70, "1 / 0", {}, "failed"),
    "shell": (50, "echo out; echo err >&2", {"language": "shell"}, "completed"),
    "child": (2, "sleep 999 &", {"language": "shell"}, "completed"),
    "image": (20, f'display({{"image/svg+xml": "{SVG}"}}, raw=True)', {}, "completed"),
    "repeat": (40, "print('once')", {}, "completed"),
    "job": (50, "print('working'); time.sleep(0.05)", {}, "completed"),
    "promoted": (20, "time.sleep(0.1)", {"wait_secs": 0.01}, "completed"),
    "timeout": (20, "time.sleep(999)", {"timeout_secs": 0.1}, "timeout"),
    "cancel": (25, "time.sleep(999)", {}, "cancelled"),
    "stubborn": (1, STUBBORN, {"timeout_secs": 0.5}, "timeout"),
    "exit": (1, "os._exit(3)", {}, "failed"),
}
SETTLED = ("status", "error", "result", "exit_code", "stdout", "state_lost", "finished_at")


class Soak:
    def __init__(self, home, options):
        self.options, self.random = options, random.Random(options.seed)
        self.temporary = home / "tmp"
        self.temporary.mkdir()
        env = {"TMPDIR": str(self.temporary)}
        self.server = Server(
            home, env=env, warm_kernels=WARM_KERNELS, max_processes=2000, max_sessions=40
        )
        self.http = httpx.Client(
            headers={"Authorization": f"token {self.server.token}"},
            timeout=HANG_SECS,
            trust_env=False,
        )
        self.is_up, self.aborted = threading.Event(), threading.Event()
        self.findings, self.kills, self.secs = [], Counter(), []
        self.acknowledged = {}  # the last reply for each idempotency key

    def expect(self, holds, finding):
        if not holds:
            self.findings.append(finding)
            print("FINDING:", finding, file=sys.stderr)

    def call(self, method, path, **arguments):
        reply = self.request(method, path, **arguments)
        assert reply.is_success, f"{method} {path}: {reply.text}"
        return reply.json()

    def url(self, path):
        return f"{self.server.url}exec-agent/v1{path}"

    def request(self, method, path, **arguments):
        """Calls until a server answers, as an agent with idempotency keys may."""
        deadline = time.monotonic() + HANG_SECS
        where = "json" if method == "POST" else "params"
        while not self.aborted.is_set() and self.is_up.wait(deadline - time.monotonic()):
            with contextlib.suppress(httpx.NetworkError, httpx.RemoteProtocolError):
                return self.http.request(method, self.url(path), **{where: arguments})
            assert time.monotonic() < deadline, f"{method} {path} is never answered"
        raise TimeoutError(f"{method} {path} found no server")

    def kill_a_kernel(self):
        kernels = []
        for process in self.server.descendants():
            with contextlib.suppress(psutil.Error):
                if process.cmdline()[1:3] == ["-m", "ipykernel_launcher"]:
                    kernels.append(process)
        # A kernel that is killed as it starts fails its run too, which is a case of its own.
        with contextlib.suppress(psutil.Error, IndexError):
            self.random.choice(kernels).send_signal(signal.SIGKILL)
            self.kills["kernel"] += 1
            return True
        return False

    def kill_the_server(self, just_before=lambda: None):
        self.is_up.clear()
        family = self.server.descendants()
        just_before()
        self.server.crash()
        self.kills["server"] += 1
        self.expect_no_survivors(family)
        self.notebooks()
        self.server.start()
        self.is_up.set()

    def expect_no_survivors(self, family):
        def survivors():
            found = []
            for process in psutil.process_iter(["cmdline", "status"]):
                named = str(self.temporary) in " ".join(process.info["cmdline"] or ())
                if (named or process in family) and process.info["status"] != "zombie":
                    found.append(process)
            return found

        with contextlib.suppress(AssertionError):
            wait_for(lambda: not survivors(), 30)
        for process in survivors():
            self.expect(False, f"left over: {process.pid} {process.info['cmdline'][:3]}")

    def notebooks(self):
        """The run ids in each notebook file, which must be valid."""
        found = {}
        for path in (self.server.root / "agent-notebooks").glob("*.ipynb"):
            notebook = json.loads(path.read_bytes())
            self.expect(nbformat.validator.isvalid(notebook), f"{path.name} is invalid")
            cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
            found[path.name] = [cell["metadata"]["exec_agent"]["run_id"] for cell in cells]
        return found

    def drive(self, agents, reviewer, runs, kernel_kills, server_kills):
        in_deletions = -(-server_kills // 4)
        faults = [self.kill_a_kernel] * kernel_kills
        faults += [self.kill_the_server] * (server_kills - in_deletions)
        faults += [reviewer.kill_the_server_in_a_deletion] * in_deletions
        self.random.shuffle(faults)
        first, each = len(self.secs), -(-runs // len(agents))
        moments = sorted(first + self.random.randrange(runs * 19 // 20) for _ in faults)
        with ThreadPoolExecutor(len(agents) + 1) as threads:
            work = [threads.submit(agent.work, each) for agent in agents]
            reviews = runs // self.options.review_every if self.options.review_every else 0
            work.append(threads.submit(reviewer.work, reviews, first, runs))
            try:
                while faults and not any(future.done() and future.exception() for future in work):
                    if len(self.secs) >= moments[0] and faults[0]() is not False:
                        del faults[0], moments[0]
                        print(f"{len(self.secs)} runs, {dict(self.kills)}", file=sys.stderr)
                    elif all(future.done() for future in work):
                        # The server was killed after the last run, so there is no kernel to kill.
                        assert len(self.secs) < first + 2 * runs, "no kernel is found to kill"
                        agents[0].step("value")
                    time.sleep(0.02)
                for future in wait(work, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                self.aborted.set()
                raise

    def resources(self, agents):
        """What the server holds when each session has a new, idle kernel and the pool is full."""
        for agent in agents:
            agent.step("exit")
            while agent.step("value")["status"] != "completed":
                pass
        server, readings = psutil.Process(self.server.process.pid), []
        while len(readings) < 10 or (len(set(readings[-10:])) > 1 and len(readings) < 120):
            time.sleep(0.5)
            sockets = {connection.fd for connection in server.net_connections("tcp")}
            files = len(list(self.temporary.glob("*/*")))
            readings.append(
                (len(self.server.descendants()), server.num_fds() - len(sockets), files)
            )
        names = ("processes", "descriptors", "kernel_folders")
        return dict(zip(names, readings[-1], strict=True)) | {
            "rss_mib": server.memory_info().rss >> 20
        }

    def check_record(self, agents):
        executed = Counter((self.server.workspace / "ledger").read_text().split())
        for key, told in self.acknowledged.items():
            now = self.call("GET", f"/runs/{told['run_id']}")
            same = all(now[field] == told[field] for field in SETTLED)
            self.expect(same, f"{key} was told as {told}, and is stored as {now}")
            never = told["started_at"] is None or "did not run" in str(told["error"])
            allowed = [1] if told["status"] == "completed" else [0] if never else [0, 1]
            self.expect(executed[key] in allowed, f"{key} was executed {executed[key]} times")
        for agent in agents:
            count = self.call("GET", agent.path)["run_count"]
            self.expect(count == len(agent.run_ids), f"{agent.name} has {count} runs")

    def run(self):
        options, began = self.options, time.monotonic()
        try:
            self.server.start()
            self.is_up.set()
            agents = [Agent(self, f"agent-{number}") for number in range(options.sessions)]
            reviewer = Reviewer(self, agents)
            runs, kills = -(-options.runs // 2), options.kernel_kills // 2
            self.drive(agents, reviewer, runs, kills, options.server_kills)
            before = self.resources(agents)
            self.drive(agents, reviewer, runs, options.kernel_kills - kills, 0)
            after = self.resources(agents)
            self.check_record(agents)
            reviewer.check_the_rest()
        finally:
            family = self.server.descendants() if self.server.process.poll() is None else []
            self.server.stop()
        self.expect_no_survivors(family)
        self.expect(not list(self.temporary.iterdir()), "temporary files are left over")
        for name in ("processes", "descriptors", "kernel_folders"):
            self.expect(after[name] <= before[name], f"{name} grew")
        cells = self.notebooks()
        self.expect(len(cells) == len(agents), f"there are {len(cells)} notebooks")
        for agent in agents:
            self.expect(cells[agent.notebook] == agent.run_ids, f"{agent.notebook} is not whole")
        tracebacks = self.server.log.read_text().count("Traceback (most recent call last)")
        self.expect(not tracebacks, f"the server logged {tracebacks} tracebacks")
        ends = (
            f"{run['status']} {(run['error'] or {}).get('type', '')}".strip()
            for run in self.acknowledged.values()
        )
        return {
            "runs": len(self.acknowledged),
            "kills": self.kills,
            "reviews": dict(sorted(reviewer.outcomes.items())),
            "outcomes": dict(Counter(ends).most_common()),
            "longest_run_secs": round(max(self.secs), 1),
            "before_second_half": before,
            "after_second_half": after,
            "minutes": round((time.monotonic() - began) / 60, 1),
            "findings": self.findings,
        }


class Agent:
    def __init__(self, soak, name):
        self.soak, self.name, self.path = soak, name, f"/sessions/{name}"
        self.random = random.Random(f"{soak.options.seed} {name}")
        self.notebook = Path(soak.call("POST", "/sessions", name=name)["notebook_path"]).name
        self.run_ids = []
        self.printed = []  # the key and the id of each completed run of the kind "prints"
        self.life = None  # the mark in the interpreter that we believe we have

    def work(self, runs):
        for kind in self.random.choices(list(KINDS), [row[0] for row in KINDS.values()], k=runs):
            self.step(kind)

    def step(self, kind):
        soak, key, began = self.soak, f"{self.name}:{len(self.run_ids)}", time.monotonic()
        _, code, arguments, status = KINDS[kind]
        if arguments.get("language") == "shell":
            code = f"echo {key} >> ledger\n{code}"
        else:
            code = f"import os, time\nwith open('ledger', 'a') as f: f.write('{key}\\n')\n{code}"
        route = f"{self.path}/{'jobs' if kind in ('job', 'cancel') else 'runs'}"
        run = first = soak.call("POST", route, code=code, idempotency_key=key, **arguments)
        if kind == "repeat":
            run = soak.call("POST", route, code=code, idempotency_key=key)
        if kind == "cancel":
            time.sleep(self.random.random() / 20)
            run = soak.call("POST", f"/runs/{run['run_id']}/cancel")
        while not run["terminal"]:
            assert time.monotonic() - began < HANG_SECS, f"{key} hangs: {run}"
            run = soak.call("GET", f"/runs/{run['run_id']}", wait_secs=30)

        soak.expect(run["run_id"] == first["run_id"], f"{key} has two runs")
        killed = (run["error"] or {}).get("type") in (
            "KernelDied",
            "KernelUnavailable",
            "ServerCrashed",
        )
        soak.expect(killed or run["status"] == status, f"{key} ({kind}) ended as {run}")
        if "fresh_kernel" in notices(run):
            self.life = None
        if kind == "value" and run["status"] == "completed":
            soak.expect(self.life in (None, run["result"]), f"{key} lost its variables unannounced")
            self.life = run["result"]
        if kind == "prints" and run["status"] == "completed":
            self.printed.append((key, run["run_id"]))
        self.run_ids.append(run["run_id"])
        soak.acknowledged[key] = run
        soak.secs.append(time.monotonic() - began)
        return run


def count(text):
    if int(text) < 0:
        raise argparse.ArgumentTypeError("it must not be negative")
    return int(text)


def interrupt(number, _):
    for ending in ENDINGS:  # a second Ctrl-C must not cut the clearing up short
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(128 + number)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    for flag, default, meaning in (
        ("--seed", 1, "picks the runs and the moments of the kills"),
        ("--sessions", 16, "sessions that work at once, 1 to 32"),
        ("--runs", 20_000, "runs in all, to which the checks for leaks add a few"),
        ("--review-every", 50, "runs for each export, search or deletion; 0 turns them off"),
        ("--kernel-kills", 200, "kills of a kernel"),
        ("--server-kills", 20, "kills of the server, a quarter of them during a deletion"),
    ):
        text = f"{meaning} (default: {default})"
        parser.add_argument(flag, type=count, default=default, metavar="N", help=text)
    parser.add_argument("--keep", action="store_true", help="keep the server's folder and log")
    options = parser.parse_args()
    if not 1 <= options.sessions <= 32:
        parser.error("--sessions must be from 1 to 32")
    if options.runs < 10 * options.sessions:
        parser.error("--runs must be at least ten for each session")
    for ending in ENDINGS:
        signal.signal(ending, interrupt)
    with contextlib.ExitStack() as stack:
        if options.keep:
            home = tempfile.mkdtemp(prefix="soak-")
            print(f"The server's folder is {home}", file=sys.stderr)
        else:
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="soak-"))
        report = Soak(Path(home), options).run()
    print(json.dumps(report, indent=2))
    return 1 if report["findings"] else 0


if __name__ == "__main__":
    sys.exit(main())
