"""A real session's report, through the route, the client and the command line."""

import json

from jupyter_exec_agent.api.text import as_text
from jupyter_exec_agent.client import Client
from jupyter_exec_agent.models import Report

from ..support.commands import run_command
from .pages import Page

PLOTS = """\
import os, matplotlib.pyplot as plt
plt.plot([1, 2]); plt.title("Growth; of sales")
plt.savefig(os.environ["EXEC_OUTPUT_DIR"] + "/a.png")
plt.savefig(os.environ["EXEC_OUTPUT_DIR"] + "/b.svg")
plt.show()"""
SAVED_AND_SHOWN = """\
plt.plot([2, 1]); plt.savefig("report-decline.png"); plt.show()
open(os.environ["EXEC_TASK_SUMMARY"], "w").write("![Decline](report-decline.png)")"""


def test_a_closed_session_is_reported_by_each_way_in(server, session):
    session.run(PLOTS)
    session.run(SAVED_AND_SHOWN)
    session.close()

    default = server.post(f"{session.path}/report")
    page = Page((server.workspace / default["path"]).read_text("utf-8"))
    assert page.texts("figcaption") == ["Growth; of sales", "Decline"]
    assert server.get(f"{session.path}/reports")["files"] == []

    with Client(server.url, server.token) as client:
        written = client.session(session.id).report("![](a.png)", title=session.id)
    assert server.get(f"{session.path}/reports")["files"][0]["path"] == written.path

    (server.home / "findings.md").write_text("![](missing.png)")
    command = ("report", session.id, "--url", f"{server.url}?token={server.token}")
    assert run_command(server.home, *command).stdout == f"{server.workspace / default['path']}\n"
    refused = run_command(server.home, *command, "--markdown", "findings.md", "--json")
    assert (refused.returncode, json.loads(refused.stdout)["code"]) == (2, "not_found")


def test_a_model_reads_what_was_not_shown():
    assert "a.json" in as_text(Report(path="a.html", size_bytes=1, not_shown=["a.json"]))
