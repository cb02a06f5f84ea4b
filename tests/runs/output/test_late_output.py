"""Output that comes after its run has ended stays with that run, and the next run is told."""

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
