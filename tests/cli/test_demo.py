"""`jupyter exec-agent demo`, with the JupyterLab that it starts."""

import json
import subprocess
import sys

import nbformat
import pytest

from ..support.server import Server

pytestmark = pytest.mark.integration


def test_the_demo_leaves_a_valid_notebook_with_its_plot(tmp_path):
    unstarted = Server(tmp_path)
    command = [sys.executable, "-m", "jupyter_exec_agent.cli", "demo", "--headless", "--json"]
    command += ["--root-dir", unstarted.root]
    done = subprocess.run(command, env=unstarted.env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *replies, last = map(json.loads, done.stdout.splitlines())
    assert [reply["status"] for reply in replies] == [
        "completed",
        "completed",
        "failed",
        "completed",
        "completed",
    ]
    assert replies[3]["result"]["Gentoo"] == 5076
    notebook = nbformat.read(last["notebook"], 4)
    nbformat.validate(notebook)
    assert "image/png" in notebook.cells[-1].outputs[0].data
    assert not list(tmp_path.glob("runtime/jpserver-*.json"))
