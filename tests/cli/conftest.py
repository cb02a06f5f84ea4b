import io
import os
import sys
from subprocess import CompletedProcess
from unittest import mock

import pytest

from jupyter_exec_agent.cli import main


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process, which saves starting Python. Returns a CompletedProcess."""

    def run(*arguments, env, cwd, stdin=b""):
        arguments = [str(argument) for argument in arguments]
        capsys.readouterr()
        with monkeypatch.context() as patch, mock.patch.dict(os.environ, env, clear=True):
            patch.chdir(cwd)
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
            returncode = main(arguments)
        return CompletedProcess(arguments, returncode, *capsys.readouterr())

    return run


@pytest.fixture
def owner_cli(cli, server):
    """Like `cli`, as the owner of `server`."""
    return lambda *arguments, **options: cli(*arguments, env=server.env, cwd=server.home, **options)
