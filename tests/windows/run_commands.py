"""Runs each argument as a command line, and prints the exit codes and output as JSON."""

import contextlib
import io
import json
import sys

from jupyter_exec_agent.cli import main

results = {}
for command in sys.argv[1:]:
    with (
        contextlib.redirect_stdout(io.StringIO()) as stdout,
        contextlib.redirect_stderr(io.StringIO()) as stderr,
    ):
        returncode = main(command.split())
    results[command] = (returncode, stdout.getvalue(), stderr.getvalue())
print(json.dumps(results))
