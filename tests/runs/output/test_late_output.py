"""Output that comes after its run has ended stays with that run, and the next run is told."""

import pytest

from ...support.replies import cell_of, notice, whole_log
from ...support.server import notices, wait_for


def test_late_text_stays_with_the_run_that_caused_it(python):
    first = python.run(
        "import threading\n"
        "go = threading.Event()\n"
        "thread = threading.Thread(target=lambda: go.wait() and print('late'))\n"
        "thread.start(); print('early')"
    )
    second = python.run("go.set(); thread.join(); print('own')")
    assert second["stdout"] == "own\n"
    assert f"{first['run_id']}: 'late'" in notice(second, "late_output")
    assert whole_log(python, first) == "early\nlate\n"
    assert cell_of(python, first).outputs[0].text == "early\nlate\n"
    assert notices(python.run("pass")) == []


def test_a_timer_that_fires_between_runs_is_told_to_the_next(python):
    first = python.run(
        "import os, threading, time\n"
        "def late():\n"
        "    while not os.path.exists(signal): time.sleep(0.01)\n"
        "    print('late')\n"
        "signal = os.environ['EXEC_RUN_ID']\n"
        "threading.Timer(0, late).start()"
    )
    (python.server.workspace / first["run_id"]).touch()
    wait_for(lambda: whole_log(python, first) == "late\n")
    second = python.run("pass")
    assert (second["stdout"], notices(second)) == ("", ["late_output"])


@pytest.mark.parametrize(
    ("set_up", "use", "tear_down"),
    [
        (
            "import logging, logging.handlers, queue, sys, threading\n"
            "records, written = queue.SimpleQueue(), threading.Event()\n"
            "signal = logging.Handler(); signal.emit = lambda _: written.set()\n"
            "listener = logging.handlers.QueueListener(\n"
            "    records, logging.StreamHandler(sys.stdout), signal)\n"
            "listener.start()\n"
            "log = logging.Logger('a'); log.addHandler(logging.handlers.QueueHandler(records))",
            "log.info('now'); written.wait()",
            "listener.stop()",
        ),
        (
            "import sys\nfrom loguru import logger\nlogger.remove()\n"
            "logger.add(sys.stdout, enqueue=True, format='{message}')",
            "logger.info('now'); logger.complete();",
            "logger.remove()",
        ),
        (
            "import queue, threading\nwork = queue.Queue()\n"
            "def serve():\n"
            "    for text in iter(work.get, None): print(text); work.task_done()\n"
            "threading.Thread(target=serve).start()",
            "work.put('now'); work.join()",
            "work.put(None)",
        ),
    ],
    ids=["QueueListener", "loguru", "a worker"],
)
def test_a_thread_that_serves_a_queue_writes_under_the_run_that_uses_it(
    python, set_up, use, tear_down
):
    first = python.run(set_up)
    later = python.run(use)
    python.run(tear_down)
    assert (later["stdout"], notices(later), whole_log(python, first)) == ("now\n", [], "")
