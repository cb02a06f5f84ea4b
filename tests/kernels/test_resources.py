"""A kernel's processes are measured while they come and go."""

import subprocess
import sys

import psutil

from jupyter_exec_agent.kernels import processes, resources
from jupyter_exec_agent.settings import ExecAgentSettings, MiB

from ..support.runs import alive
from ..support.server import wait_for

PARENT_WITH_THREE_FORKS = """
import os, sys
held = b"x" * 100 * 2**20
if all(os.fork() for _ in range(3)):
    print(flush=True)
sys.stdin.read()
"""


def test_forks_that_exit_during_a_measurement_are_not_counted_twice(monkeypatch):
    measure = processes.proportional_memory_bytes

    def measure_and_kill(process):
        size = measure(process)
        if process in alive(forks):
            process.kill()
            wait_for(lambda: not alive([process]))
        return size

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PARENT_WITH_THREE_FORKS], **pipes) as started:
        started.stdout.readline()
        parent = psutil.Process(started.pid)
        forks = parent.children()
        monkeypatch.setattr(processes, "proportional_memory_bytes", measure_and_kill)
        total = sum(processes.memory_by_process(parent, forks).values())
    assert len(forks) == 3
    assert 25 * MiB <= total <= 120 * MiB


def test_a_kernel_that_has_lost_its_launcher_claims_no_other_process(monkeypatch):
    killed = set()
    # Kills are only recorded, so that a failure here harms no real process.
    monkeypatch.setattr(psutil.Process, "kill", lambda process: killed.add(process.pid))
    monkeypatch.setattr(processes, "start_time_now", lambda: 0)  # every process is new
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PARENT_WITH_THREE_FORKS], **pipes) as launcher:
        launcher.stdout.readline()
        kernel, *others = psutil.Process(launcher.pid).children()
        monitor = resources.ResourceMonitor(kernel, ExecAgentSettings(max_processes=2), None)
        assert "3 processes" in monitor.reason_to_kill()
        monitor.kill_new_processes()
        assert killed == {process.pid for process in others}

        killed.clear()
        launcher.kill()
        launcher.wait()
        assert alive([kernel])
        monitor.kill_new_processes()
        assert not killed
        assert monitor.reason_to_kill() is None
        assert monitor.sample() is None
