"""A save changes nothing, gives way to runs, and stays within bounds."""

import secrets
from concurrent.futures import ThreadPoolExecutor

from ..support.runs import kernel_id, refusal, runs
from ..support.server import wait_for


def hanging_object(server):
    """Code whose variable `stuck` never ends its pickling, and the file that counts its tries."""
    tries = server.workspace / f"tries-{secrets.token_hex(4)}"
    code = (
        "import time\n"
        "class Stuck:\n"
        "    def __reduce__(self):\n"
        f"        with open({str(tries)!r}, 'a') as file: file.write('x')\n"
        "        time.sleep(999)\n"
        "a = 1; stuck = Stuck()"
    )
    return code, lambda: len(tries.read_text()) if tries.exists() else 0


def test_runs_go_before_a_save_and_what_hangs_is_tried_no_more(session, attach):
    code, tries = hanging_object(session.server)
    console = attach(session.server, kernel_id(session))
    first = session.run(code)
    wait_for(lambda: tries() == 1)
    assert session.value("a += 1; a") == 2
    wait_for(lambda: tries() == 2)
    console.run("a += 1")
    (typed,) = wait_for(lambda: [r for r in runs(session)[2:] if r["terminal"]])

    # Had any save made a run wait, it would have found the variable hopeless, and ended.
    saved = session.saved_after(typed)
    assert session.checkpoints() == [saved]
    (lacking,) = saved["missing"]
    assert (lacking["name"], lacking["run_id"], tries()) == ("stuck", first["run_id"], 3)
    assert session.saved_after(session.run("stuck"))["missing"] == [lacking]
    assert session.checkpoint()["missing"] == [lacking]
    assert tries() == 3


def test_a_named_save_gives_way_too_and_says_so(start_server):
    server = start_server(auto_checkpoint_max_bytes=0)
    session = server.session()
    code, tries = hanging_object(server)
    session.run(code)
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(refusal, server, "POST", f"{session.path}/checkpoints", name="half")
        wait_for(tries)
        last = session.run("del stuck")
        assert saving.result()["code"] == "session_busy"
    assert session.checkpoints() == []

    named = session.checkpoint("whole")
    between, mistake = session.run("a = 2"), session.run("a = 3")
    refused = refusal(server, "POST", f"{session.path}/restore", before_run=mistake["run_id"])
    assert refused["code"] == "not_found"
    for name in (named["checkpoint_id"], last["run_id"], between["run_id"], "turned off"):
        assert name in refused["message"]
    assert session.fork().value("a") == 3
    assert session.restore(checkpoint="whole")["can_undo"] is False
    session.close()
    assert session.checkpoints() == [named]


def test_a_save_prints_nothing_changes_nothing_and_does_not_repeat_a_failure(session):
    loading = session.run(
        "import random, sys, warnings, weakref\n"
        "class Noisy:\n"
        "    tries = 0\n"
        "    def __reduce__(self):\n"
        "        Noisy.tries += 1; print('out'); warnings.warn('careful'); sys.exit(3)\n"
        "class Plain: pass\n"
        "noisy, plain, letters = Noisy(), Plain(), iter('abc')\n"
        "open('lines.txt', 'w').write('1\\n2\\n'); lines = open('lines.txt'); next(lines)\n"
        "state = random.getstate()"
    )
    session.saved_after(loading)
    for code in ("1", "2"):
        lacking = session.saved_after(session.run(code))["missing"]
    assert [variable["name"] for variable in lacking] == ["lines", "noisy"]

    after = session.run(
        "watch = weakref.ref(plain); del plain\n"
        "[Noisy.tries, next(letters), next(lines), state == random.getstate(), watch()]"
    )
    assert (after["result"], after["notices"]) == ([1, "a", "2\n", True, None], [])
    logs = [session.server.get(f"/runs/{run['run_id']}") for run in runs(session)]
    assert {log["stdout"] + log["stderr"] for log in logs} == {""}


def test_a_variable_that_was_mended_is_saved_again(session):
    broken = session.run("settings = {'rows': (n for n in 'ab')}")
    assert len(session.saved_after(broken)["missing"]) == 1
    assert session.saved_after(session.run("del settings['rows']"))["missing"] == []


TABLES = """
import numpy as np, pandas as pd, polars as pl
n = 1_500_000
numbers = pd.DataFrame(np.random.rand(n, 4), columns=list("abcd"))
numbers["day"] = pd.date_range("2026-01-01", periods=n, freq="s")
text = pd.DataFrame({"arrow": "row " + pd.Series(np.arange(n)).astype(str)})
objects = text["arrow"][:500_000].astype(object)
frame = pl.DataFrame({"x": np.random.rand(3 * n)})
log = []
records = [{"id": i, "kind": "row"} for i in range(100_000)]
"""
# A run resets the high-water mark, so a thread of the kernel's own watches the save.
WATCH_MEMORY = """
import mmap, threading, time
def used_mib():
    _, resident, shared, *_ = map(int, open("/proc/self/statm").read().split())
    return (resident - shared) * mmap.PAGESIZE / 2**20
def watch(samples):
    while samples:
        samples[1] = max(samples[1], used_mib()); time.sleep(0.002)
time.samples = [used_mib(), 0]
threading.Thread(target=watch, args=[time.samples], daemon=True).start()
"""


def test_tables_are_saved_without_a_copy_and_only_once(session, server):
    def stored_mib():
        return server.get(f"{session.path}/storage")["checkpoint_bytes"] / 2**20

    session.value(TABLES + WATCH_MEMORY)
    size_mib = session.checkpoint()["size_bytes"] / 2**20
    assert 120 < stored_mib() < size_mib + 1

    assert session.value("time.samples[1] - time.samples[0]") < size_mib / 8

    first = stored_mib()
    session.value(
        "log.append('changed'); numbers.loc[700_000, 'a'] = 0; column = numbers['b']\n"
        "numbers.drop(columns='c', inplace=True); head = text[:1_000_000]; same = objects[:]"
    )
    session.checkpoint("changed")
    assert stored_mib() - first < 1
    expected = session.value("[numbers.a[699_999:700_002].tolist(), column.sum(), len(head)]")
    session.value("del numbers, column, head")
    session.restore(checkpoint="changed")
    assert (
        session.value("[numbers.a[699_999:700_002].tolist(), column.sum(), len(head)]") == expected
    )


def test_a_variable_whose_pickling_would_double_the_memory_is_left_out(session):
    loading = session.run(
        "class Copies:\n"
        "    def __reduce__(self):\n"
        "        return list, (), None, (bytes([1]) * 2**24 for _ in range(100))\n"
        "greedy, modest = Copies(), 1"
    )
    saved = session.saved_after(loading)
    (lacking,) = saved["missing"]
    assert (lacking["name"], "memory" in lacking["reason"]) == ("greedy", True)
    assert saved["size_bytes"] < 2**20
