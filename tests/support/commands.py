"""Exports from a server, and the command line as its owner or someone else would run it."""

import contextlib
import io
import json
import os
import subprocess
import sys
from unittest import mock

from jupyter_exec_agent import cli

COMMAND = [sys.executable, "-P", "-m", "jupyter_exec_agent.cli"]


def user_environment(home, **extra):
    """`home` holds a user's Jupyter folders. An empty one is an install that has seen nothing."""
    env = {name: value for name, value in os.environ.items() if "JUPYTER" not in name}
    for kind in ("config", "data", "runtime"):
        env[f"JUPYTER_{kind.upper()}_DIR"] = str(home / kind)
    return env | extra


def run_command(home, *arguments, in_subprocess=False, **extra_env):
    """Run `jupyter exec-agent` in `home`. By default in this process, to save the imports."""
    argv = [str(argument) for argument in arguments]
    env = user_environment(home, **extra_env)
    if in_subprocess:
        return subprocess.run(
            [*COMMAND, *argv], env=env, cwd=home, capture_output=True, text=True, check=False
        )
    with (
        mock.patch.dict(os.environ, env, clear=True),
        contextlib.chdir(home),
        contextlib.redirect_stdout(io.StringIO()) as stdout,
        contextlib.redirect_stderr(io.StringIO()) as stderr,
    ):
        try:
            exit_code = cli.main(argv)
        except SystemExit as refusal:  # argparse exits by itself
            exit_code = refusal.code
    return subprocess.CompletedProcess(argv, exit_code, stdout.getvalue(), stderr.getvalue())


def json_report(home, *arguments, **options):
    """The JSON of `verify` or `replay`, after checking that the exit code agrees with it."""
    process = run_command(home, *arguments, "--json", **options)
    assert process.returncode in (0, 1), process.stdout + process.stderr
    assert process.stdout, process.stderr
    report = json.loads(process.stdout)
    assert report.get("verified", report.get("reproduced")) == (process.returncode == 0)
    return report


def export(session, **arguments):
    reply = session.server.http.get(f"{session.path}/notebook", params=arguments)
    assert reply.is_success, reply.text
    return reply.content


def audit_lines(session):
    return session.server.http.get(f"{session.path}/audit").content


def save_export(session, folder, **arguments):
    path = folder / f"export.{arguments.get('format', 'ipynb')}"
    path.write_bytes(export(session, **arguments))
    return path
