"""A simulated agent that saves, restores and forks, and knows what each state must hold."""

import random
import re
import time
import zlib
from typing import NamedTuple

import numpy as np

from tests.support.server import notices

from .agent import HANG_SECS, KILL_ERRORS

TABLE_ITEMS = 3_000_000
TABLE_BYTES = 8 * TABLE_ITEMS
NAMES = ("one", "two")
# A state is the tuple of the numbers that its runs were given. One in three rewrites the table,
# which is then stored anew. The others change one item, which is stored as a patch.
ADVANCE = """\
if "numbers" not in globals():
    import random, zlib, numpy as np
    random.seed({number})
    numbers, table = [], np.arange({items}, dtype="i8")
    held = {{"numbers": numbers, "view": table[::-1]}}
held["numbers"].append({number})
random.random()
if {number} % 3:
    held["view"][{number} % {items}] += {number}
else:
    table += {number}
"""
LOOK = """\
[zlib.crc32(repr((numbers, random.getstate())).encode()), zlib.crc32(table)
] if "numbers" in globals() else [name for name in ("table", "held") if name in globals()]"""
_KILL_REFUSALS = (
    "kernel_unavailable",
    "checkpoint_unusable",
    "storage_unavailable",
    "session_busy",
)


def expected_look(state):
    if not state:
        return []
    generator = random.Random(state[0])
    table = np.arange(TABLE_ITEMS, dtype="i8")
    table += sum(number for number in state if not number % 3)
    for number in state:
        generator.random()
        if number % 3:
            table[-1 - number % TABLE_ITEMS] += number
    return [zlib.crc32(repr((list(state), generator.getstate())).encode()), zlib.crc32(table)]


class Past(NamedTuple):
    """A run, and what came before it in its kernel."""

    run_id: str
    previous_id: str | None
    may_be_first: bool
    """A restore does not say whether a kill has given it a new kernel."""


class RestoringAgent:
    """Works in one session at a time, and sometimes moves on to a fork of it."""

    def __init__(self, soak, name):
        self.soak = soak
        self.name = name
        self.random = random.Random(f"{soak.options.seed} {name}")
        self.run_count = 0
        self.states = {None: ()}  # after each run
        self.kills_when_alive = 0  # the count of kills when its kernel last proved to be alive
        self._enter(soak.call("POST", "/sessions")["session_id"], None)

    def _enter(self, session_id, last_id):
        self.session_id = session_id
        self.last_id = last_id  # of the present kernel's runs
        self.past = []
        self.named = {}  # the run after which each name was saved

    @property
    def path(self):
        return f"/sessions/{self.session_id}"

    @property
    def may_be_hit(self):
        return self.soak.kills_begun > self.kills_when_alive

    def work(self):
        moves = {self.advance: 60, self.checkpoint: 8, self.restore: 24, self.fork: 5}
        while not self.soak.is_done.is_set():
            self.random.choices([*moves], [*moves.values()])[0]()
            if self.last_id is None and self.random.random() < 0.8:
                self.restore({})

    def advance(self):
        number = self.random.randrange(10**9)
        self.run(ADVANCE.format(number=number, items=TABLE_ITEMS), (number,))
        # The next call comes before the automatic save, during it, or after it.
        time.sleep(self.random.choice([0, 0.11, 0.13, 0.16, 0.3, 0.3]))

    def run(self, code="", added=()):
        """Checks the state after the code. Returns whether it had the earlier variables."""
        soak = self.soak
        self.run_count += 1
        key = f"{self.name}:{self.run_count}"
        began, kills = time.monotonic(), soak.kills_ended
        run = soak.call("POST", f"{self.path}/runs", code=code + LOOK, idempotency_key=key)
        while not run["terminal"]:
            assert time.monotonic() < began + HANG_SECS, f"{key} hangs: {run}"
            run = soak.call("GET", f"/runs/{run['run_id']}", wait_secs=30)
        soak.run_secs.append(time.monotonic() - began)
        if run["status"] != "completed":
            was_killed = self.may_be_hit and run["error"]["type"] in KILL_ERRORS
            soak.expect(was_killed, f"{key} ended as {run}")
            self.last_id = None
            return False
        is_fresh = "fresh_kernel" in notices(run)
        soak.expect(self.may_be_hit or not is_fresh, f"{key} lost its kernel without a kill")
        previous_id = None if is_fresh else self.last_id
        state = self.states[previous_id] + added
        is_right = run["result"] == expected_look(state)
        soak.expect(is_right, f"{run['run_id']} in {self.session_id} saw a wrong state")
        self.kills_when_alive = kills
        self._add(Past(run["run_id"], previous_id, may_be_first=False), state)
        return not is_fresh

    def checkpoint(self):
        name = self.random.choice(NAMES)
        if saved := self._call("checkpoint", f"{self.path}/checkpoints", name=name):
            self.soak.count("named checkpoints")
            self._expect_state(saved["after_run_id"], [self.last_id], f"checkpoint {saved}")
            self.named[name] = saved["after_run_id"]
        elif listed := [each for each in self.checkpoints() if each["name"] == name]:
            # A kill can come between the save and its reply.
            allowed = [self.last_id, self.named.get(name, self.last_id)]
            self._expect_state(listed[0]["after_run_id"], allowed, f"checkpoint {listed[0]}")
            self.named[name] = listed[0]["after_run_id"]

    def restore(self, arguments=None):
        """Without arguments of its own, it goes to a name or to before a recent run."""
        allowed = None
        if arguments is None:
            arguments, allowed = self._choose_state("before_run")
        if reply := self._call("restore", f"{self.path}/restore", allowed, **arguments):
            self.soak.count(f"restores by {next(iter(arguments), 'default')}")
            self._on_restored(reply, allowed, self.may_be_hit)
            if self.run():
                self.soak.count("restores whose state was checked")

    def fork(self):
        arguments, allowed = self._choose_state("after_run")
        if self.random.random() < 0.4:
            arguments, allowed = {}, None
        fork = self._call("fork", "/sessions", allowed, fork_of=self.session_id, **arguments)
        if not fork:
            return
        self.soak.count(f"forks by {next(iter(arguments), 'default')}")
        forked_id = fork["restore"]["after_run_id"]
        if not arguments and self._state_after(forked_id) != self.states[self.last_id]:
            is_lost = self.last_id is None or not self.run()
            self.soak.expect(is_lost, f"{fork['session_id']} lacks its live parent's last runs")
        self._retire()
        self._enter(fork["session_id"], None)
        self._on_restored(fork["restore"], allowed, may_be_first=False)
        if self.run():
            self.soak.count("forks whose state was checked")

    def checkpoints(self):
        return self.soak.checkpoints_of(self.session_id)

    def check_names(self):
        """Named checkpoints never make room for others."""
        listed = {each["name"]: each["after_run_id"] for each in self.checkpoints() if each["name"]}
        self.soak.expect(listed == self.named, f"{self.session_id} has {listed}, not {self.named}")

    def _retire(self):
        """Named checkpoints outlive their session, and would fill the quota."""
        self.check_names()
        for each in self.checkpoints():
            if each["name"]:
                self.soak.delete_checkpoint(self.session_id, each["checkpoint_id"])
        self.soak.call("DELETE", self.path)

    def _choose_state(self, by_run):
        """The arguments, and the runs whose states they may mean."""
        if self.named and self.random.random() < 0.3:
            name = self.random.choice(sorted(self.named))
            return {"checkpoint": name}, [self.named[name]]
        if not self.past:
            return {}, None
        past = self.random.choice(self.past[-self.random.choice([1, 2, 4, 30]) :])
        if by_run == "after_run":
            return {by_run: past.run_id}, [past.run_id]
        return {by_run: past.run_id}, [past.previous_id, *([None] if past.may_be_first else [])]

    def _on_restored(self, reply, allowed, may_be_first):
        after_id = reply["after_run_id"]
        self.soak.expect(not reply["missing"], f"{reply} lacks variables")
        self.soak.expect(not allowed or after_id in allowed, f"{reply} is not after {allowed}")
        self._add(Past(reply["run_id"], self.last_id, may_be_first), self._state_after(after_id))

    def _add(self, past, state):
        self.past.append(past)
        self.states[past.run_id] = state
        self.last_id = past.run_id

    def _state_after(self, run_id):
        """The only runs that it does not know are restores whose replies a kill cut off."""
        if run_id not in self.states:
            run = self.soak.call("GET", f"/runs/{run_id}")
            assert run["is_restore"], f"a state was saved after {run}"
            source = re.search(r"after (run-\w+)", run["first_line"])
            self.states[run_id] = self._state_after(source[1] if source else None)
        return self.states[run_id]

    def _expect_state(self, run_id, allowed, what):
        is_right = run_id in allowed or (run_id is None and self.may_be_hit)
        self.soak.expect(is_right, f"{what} is not after {allowed}")

    def _call(self, what, path, wanted=None, /, **arguments):
        """The reply, or None after a refusal, which must have a cause that the agent can see."""
        reply = self.soak.request("POST", path, **arguments)
        if reply.is_success:
            return reply.json()
        refusal = reply.json()
        cause = self._cause_of(refusal, wanted, arguments)
        self.soak.expect(cause, f"{what} {arguments} in {self.session_id} answered {refusal}")
        self.soak.count(f"{what} refused: {cause}")
        return None

    def _cause_of(self, refusal, wanted, arguments):
        code = refusal["code"]
        if code == "too_large" and "history_max_bytes" in refusal["message"]:
            return "over the quota"
        if code in _KILL_REFUSALS and "damaged" not in refusal["message"]:
            if self.may_be_hit:
                return "a kill"
            return "no kernel yet" if code == "session_busy" and not self.last_id else None
        if code != "not_found" or "checkpoint" in arguments:
            return None
        listed = self.checkpoints()
        if wanted:
            is_saved = any(each["after_run_id"] == wanted[0] for each in listed)
            return None if is_saved else "not saved, or evicted"
        return None if any(each["variable_count"] for each in listed) else "nothing saved"
