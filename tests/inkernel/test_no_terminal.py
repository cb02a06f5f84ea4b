"""Code that expects a terminal, or ends its shell, gets an answer and never hangs."""

import pytest

from ..support.server import FAST_STARTUP


@pytest.fixture(scope="module")
def session(server):
    """One for all these tests, which also shows that the session survives each."""
    # As a user's kernel does, this one loads debugpy, which takes over `breakpoint()`.
    opened = server.session(env={"PYTHONPATH": str(FAST_STARTUP)})
    assert opened.run("'debugpy' in __import__('sys').modules")["result"] is True
    yield opened
    opened.close()


@pytest.mark.parametrize(
    "code", ["input('Name? ')", "import getpass; getpass.getpass()", "breakpoint()"]
)
def test_code_that_asks_for_input_is_told_that_there_is_no_stdin(session, code):
    run = session.run(code)
    assert (run["status"], run["state_lost"]) == ("failed", False)
    assert "stdin" in run["error"]["message"]


@pytest.mark.parametrize(
    ("language", "code", "stdout"),
    [
        ("python", "import sys; print(repr(sys.stdin.read()))", "''\n"),
        ("python", "!cat; echo over", "over\n"),
        ("python", "import os; os.system('cat; echo over');", "over\n"),
        ("shell", "cat; echo over", "over\n"),
        ("shell", "read answer; echo $?", "1\n"),
        ("shell", "seq 3 | $PAGER; $EDITOR notes || echo off", "1\n2\n3\noff\n"),
    ],
)
def test_reading_stdin_finds_its_end_at_once(session, language, code, stdout):
    run = session.run(code, language=language)
    assert (run["status"], run["stdout"]) == ("completed", stdout)


@pytest.mark.needs("git", "git")
def test_git_opens_no_pager_and_no_editor(session):
    code = """( git init -q history && cd history
    git config user.name agent && git config user.email agent@example.org
    git config core.pager 'sleep 999' && git config core.editor 'sleep 999'
    git commit -q --allow-empty -m first && git --paginate log --format=%s
    git commit --allow-empty )"""
    run = session.run(code, language="shell")
    assert (run["status"], run["stdout"]) == ("failed", "first\n")
    assert "editor" in run["stderr"]


def test_pip_does_not_wait_for_a_yes(session):
    code = """( mkdir -p site/x-1.dist-info && cd site && touch x.py
    printf 'Metadata-Version: 2.1\\nName: x\\nVersion: 1\\n' > x-1.dist-info/METADATA
    printf 'x.py,,\\nx-1.dist-info/METADATA,,\\nx-1.dist-info/RECORD,,\\n' > x-1.dist-info/RECORD
    PYTHONPATH=$PWD {python} -m pip uninstall x )"""
    python = session.run("import sys; sys.executable")["result"]
    run = session.run(code.format(python=python), language="shell")
    assert run["terminal"]
    assert "Found existing installation: x 1" in run["stdout"]


@pytest.mark.parametrize(
    ("code", "exit_code", "stdout", "in_stderr"),
    [
        ("set -euo pipefail; false; echo no", 1, "", ""),
        ("echo before; exit 3", 3, "before\n", ""),
        ("set -x; echo traced", 0, "traced\n", "echo traced"),
        ("cat <<END\nopen", 0, "open\n", "here-document"),
        ("echo 'open", 2, "", "unexpected EOF"),
        ("echo 'a\tb'\n\techo c", 0, "a\tb\nc\n", ""),
        ("sleep 99 & echo started", 0, "started\n", ""),
        ("exec true", 0, "", ""),
        ("kill -9 $$", 137, "", ""),
    ],
)
def test_awkward_shell_code_ends_with_its_exit_code(session, code, exit_code, stdout, in_stderr):
    run = session.run(code, language="shell")
    assert (run["exit_code"], run["stdout"]) == (exit_code, stdout)
    assert run["status"] == ("failed" if exit_code else "completed")
    assert in_stderr in run["stderr"]
    after = session.run("false; echo $NOT_SET next", language="shell")
    assert (after["status"], after["stdout"], after["stderr"]) == ("completed", "next\n", "")
