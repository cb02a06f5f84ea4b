"""Memory is added up while the processes that share it come and go."""

import subprocess
import sys

import psutil

from jupyter_exec_agent.execution import limits
from jupyter_exec_agent.settings import MiB

from ..execution.scenes import alive
from ..server import wait_for

FAMILY = """
import os, sys
held = b"x" * 100 * 2**20
if all(os.fork() for _ in range(3)):
    print(flush=True)
sys.stdin.read()
"""


def test_forks_that_exit_during_a_measurement_are_not_counted_twice(monkeypatch):
    measure = limits._memory

    def and_then_end(process, shared):
        size = measure(process, shared)
        if process in alive(forks):
            process.kill()
            wait_for(lambda: not alive([process]))
        return size

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", FAMILY], **pipes) as started:
        started.stdout.readline()
        parent = psutil.Process(started.pid)
        forks = parent.children()
        monkeypatch.setattr(limits, "_memory", and_then_end)
        total = sum(limits._shares(parent, forks).values())
    assert len(forks) == 3
    assert 25 * MiB <= total <= 120 * MiB
