"""The command line, as the server's owner or as someone on another machine runs it."""

import json
import os
import subprocess
import sys

COMMAND = [sys.executable, "-P", "-m", "jupyter_exec_agent.cli"]


def environment(home, **more):
    """`home` holds a user's Jupyter folders. An empty one is an install that has seen nothing."""
    env = {name: value for name, value in os.environ.items() if "JUPYTER" not in name}
    env |= {f"JUPYTER_{n.upper()}_DIR": str(home / n) for n in ("config", "data", "runtime")}
    return env | more


def command(home, *arguments, **env):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=environment(home, **env),
        cwd=home,
        capture_output=True,
        text=True,
        check=False,
    )


def report(home, *arguments, **env):
    """The command's JSON, whose verdict must agree with its exit code."""
    done = command(home, *arguments, "--json", **env)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    assert done.stdout, done.stderr
    found = json.loads(done.stdout)
    assert found.get("verified", found.get("reproduced")) == (done.returncode == 0)
    return found


def export(session, **arguments):
    reply = session.server.http.get(f"{session.path}/notebook", params=arguments)
    assert reply.is_success, reply.text
    return reply.content


def audit_lines(session):
    return session.server.http.get(f"{session.path}/audit").content


def saved(session, folder, **arguments):
    path = folder / f"export.{arguments.get('format', 'ipynb')}"
    path.write_bytes(export(session, **arguments))
    return path
