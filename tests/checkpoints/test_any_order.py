"""After runs, restores, crashes and forks in any order, a session's state is that of its code.

To hunt with more examples: ANY_ORDER_SEEDS=200 pytest tests/checkpoints/test_any_order.py
"""

import os
import random
import shutil
import subprocess
import sys
from dataclasses import dataclass, field

import pytest

from ..support.commands import json_report, save_export, user_environment
from ..support.runs import runs
from ..support.server import Session
from . import programs

SEEDS = range(int(os.environ.get("ANY_ORDER_SEEDS", "3")))
EXPORTED_SEEDS = SEEDS[::3]
PROBE = "any_order_programs"
LOOK = f"print(__import__({PROBE!r}).describe(globals()), end='')"
# The moves of one step follow each other with no run between them.
STEPS = [
    *[["run"]] * 6,
    *[["run", "wait_for_save"]] * 3,
    *[["run", "checkpoint"]] * 2,
    ["restore_by_name"],
    ["restore_before_run"],
    ["restore_before_run", "run"],
    ["restore_by_name", "checkpoint", "restore_before_run"],
    ["run", "restore_before_run", "undo_restore"],
    ["undo_restore"],
]
# Each starts a kernel, which takes as long as many other steps. So an example has only a few.
SLOW_STEPS = [
    ["crash", "restore_lost"],
    ["run", "fork_present"],
    ["fork_checkpoint"],
    ["crash", "run", "restore_by_name", "undo_restore"],
    ["fork_after_run", "fork_present"],
    ["crash", "run", "restore_before_run"],
    ["crash", "fork_present"],
    ["crash", "run", "restore_lost"],
    ["fork_after_run"],
]


@dataclass(frozen=True)
class Run:
    id: str
    code: str = ""


State = tuple[Run, ...]
"""The runs that lead to it from a new interpreter."""


@dataclass
class Model:
    """What one session should be. It knows nothing of how the server follows a lineage."""

    session: Session
    state: State = ()
    order: list[str] = field(default_factory=list)
    """Its own runs' ids."""
    before: dict[str, State] = field(default_factory=dict)
    saved: list[State] = field(default_factory=list)
    """The states that surely have a checkpoint, oldest first. Others may have one by chance."""
    named: dict[str, State] = field(default_factory=dict)
    restores: list[str] = field(default_factory=list)
    undone_by: dict[str, str] = field(default_factory=dict)
    lost: State = ()
    """The state that the last crash ended."""
    crashed: State = ()
    """That state and the run that crashed, until another run follows."""

    def add(self, run, parent):
        self.order.append(run.id)
        self.before[run.id] = self.state
        self.state = (*parent, run)
        self.crashed = ()

    def add_restore(self, run_id, target):
        """It undoes the present runs, and those of lost kernels since the target's first."""
        kept = {run.id for run in target}
        taken_back = [run.id for run in self.state]
        if not target:
            taken_back += [run.id for run in self.crashed]
        elif target[0].id in self.before:
            taken_back += self.order[self.order.index(target[0].id) :]
        else:  # it was inherited
            taken_back += self.order
        undone_by = dict.fromkeys(taken_back, run_id) | self.undone_by
        self.undone_by = {run: restore for run, restore in undone_by.items() if run not in kept}
        self.restores.append(run_id)
        self.saved.append(self.state)
        self.add(Run(run_id), target)
        if target:
            self.saved.append(self.state)


def code_of(state):
    return [run.code for run in state]


def description_of(state):
    with programs.executed(code_of(state)) as namespace:
        return programs.describe(namespace)


def last_id(state):
    return state[-1].id if state else None


class Example:
    """Makes each move both on the server and in the model. Only the seed decides the moves."""

    def __init__(self, session, fork, seed):
        self.chance = random.Random(seed)
        self.fork = fork
        self.model = Model(session)
        self.models = [self.model]

    def play(self, slow_steps):
        steps = [*STEPS, *STEPS, *slow_steps]
        self.chance.shuffle(steps)
        for step in [["run", "checkpoint"], *steps]:
            self.model = self.chance.choice([*self.models, *[self.model] * 4])
            for move in step:
                print(f"# {self.model.session.id}: {move}")  # pytest shows the story if it fails
                getattr(self, move)()
            self.check()
        for model in self.models:  # nothing that one session did has reached another
            self.model = model
            self.check()

    def check(self):
        model = self.model
        look = model.session.run(LOOK)
        model.add(Run(look["run_id"]), model.state)
        assert (look["error"], look["stdout"]) == (None, description_of(model.state))
        found = {run["run_id"]: run["undone_by"] for run in runs(model.session)}
        assert found == {run_id: model.undone_by.get(run_id) for run_id in model.order}

    def run(self):
        model = self.model
        code, fails = programs.next_cell(self.chance, code_of(model.state))
        print(code)
        run = model.session.run(code)
        assert (run["error"] or {}).get("message") == ("halfway" if fails else None), run["error"]
        model.add(Run(run["run_id"], code), model.state)

    def wait_for_save(self):
        model = self.model
        assert model.session.saved_after({"run_id": last_id(model.state)})["missing"] == []
        model.saved.append(model.state)

    def checkpoint(self):
        model = self.model
        name = self.chance.choice(["one", "two", "three"])
        saved = model.session.checkpoint(name)
        assert (saved["after_run_id"], saved["missing"]) == (last_id(model.state), [])
        model.named[name] = model.state
        model.saved.append(model.state)

    def crash(self):
        model = self.model
        self.run()
        self.wait_for_save()
        run = model.session.run("scale = None\nimport os\nos._exit(1)")
        assert run["state_lost"]
        model.lost = model.state
        model.add(Run(run["run_id"]), model.state)
        model.crashed, model.state = model.state, ()

    def restore_lost(self):
        self._restore(self.model.lost)

    def restore_by_name(self):
        name = self._some_name()
        self._restore(self.model.named[name], checkpoint=name)

    def restore_before_run(self):
        model = self.model
        options = [run_id for run_id, state in model.before.items() if state in ((), *model.saved)]
        run_id = self.chance.choice(options)
        self._restore(model.before[run_id], before_run=run_id)

    def undo_restore(self):
        if not self.model.restores:
            self.restore_by_name()
        run_id = self.model.restores[-1]
        self._restore(self.model.before[run_id], before_run=run_id)

    def make_a_mistake_and_go_on(self):
        """Whatever came before, an export then has a run to leave out."""
        self.run()
        self.wait_for_save()
        good = self.model.state
        self.run()
        self._restore(good, before_run=last_id(self.model.state))
        self.run()

    def fork_present(self):
        model = self.model
        model.saved.append(model.state)
        self._fork(model.lost if model.crashed else model.state)

    def fork_checkpoint(self):
        name = self._some_name()
        self._fork(self.model.named[name], checkpoint=name)

    def fork_after_run(self):
        self._some_name()
        state = self.chance.choice([state for state in self.model.saved if state])
        self._fork(state, after_run=last_id(state))

    def _some_name(self):
        if not self.model.named:
            if not self.model.state:
                self.run()
            self.checkpoint()
        return self.chance.choice(sorted(self.model.named))

    def _restore(self, target, **arguments):
        model = self.model
        reply = model.session.restore(**arguments)
        print(f"# {reply['run_id']} goes to {last_id(target)}")
        assert (reply["after_run_id"], reply["missing"]) == (last_id(target), [])
        assert reply["can_undo"]
        model.add_restore(reply["run_id"], target)
        undone = {run for run, restore in model.undone_by.items() if restore == reply["run_id"]}
        assert reply["undone_count"] == len(undone)
        assert set(reply["undone"]) <= undone

    def _fork(self, target, **arguments):
        session = self.fork(self.model.session, **arguments)
        reply = session.created["restore"]
        assert (reply["after_run_id"], reply["missing"]) == (last_id(target), [])
        assert reply["undone"] == []
        self.model = Model(session)
        self.model.add_restore(reply["run_id"], target)
        self.models.append(self.model)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_state_is_that_of_the_code_that_leads_to_it(server, session, fork, tmp_path, seed):
    shutil.copyfile(programs.__file__, server.workspace / f"{PROBE}.py")
    example = Example(session, fork, seed)
    # Three seeds in a row have all of them, and later seeds have other mixes.
    slow_steps = random.Random(seed // 3).sample(SLOW_STEPS, len(SLOW_STEPS))
    example.play(slow_steps[seed % 3 :: 3])
    if seed in EXPORTED_SEEDS:
        example.model = example.chance.choice(example.models)
        example.make_a_mistake_and_go_on()
        check_exports(example.model, tmp_path)


def check_exports(model, folder):
    session, server = model.session, model.session.server
    session.value(f"print('the end', failures)\n{LOOK}")
    notebook = save_export(session, folder)
    assert json_report(server.home, "verify", notebook)["verified"]
    replay = json_report(server.home, "replay", notebook)
    assert replay["reproduced"], [cell for cell in replay["cells"] if cell["outcome"] != "same"]

    command = [sys.executable, save_export(session, folder, format="py", view="clean")]
    script = subprocess.run(
        command, env=user_environment(folder), capture_output=True, text=True, check=False
    )
    assert script.returncode == 0, script.stderr
    ending = script.stdout.rpartition("the end")[2]
    assert ending.partition("\n")[2] == description_of(model.state)
