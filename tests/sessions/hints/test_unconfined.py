"""An unconfined session also has a home and an environment of its own, and is told so."""

import json
import subprocess

import pytest

from ...support.account import SECRET, account, succeeded
from ...support.server import notices
from .helpers import hint

VARIABLES = {
    "AWS_PROFILE": SECRET,
    "HTTPS_PROXY": f"http://me:{SECRET}@proxy.invalid",
    "TEAM_BUCKET": SECRET,
    "PASSED_ON": "yes",
}
# No request is made: the name lookup is replaced, and fails as it does behind a proxy.
REQUEST = """
import socket, urllib.request
from unittest import mock
with mock.patch("socket.getaddrinfo", side_effect={failure}):
    urllib.request.urlopen("https://data.invalid/a.csv")
"""


@pytest.fixture(scope="module")
def server():
    with account("none") as made, made.server(env=VARIABLES, pass_env=["PASSED_ON"]) as started:
        yield started


@pytest.fixture(scope="module")
def shared_session(server):
    return server.session()


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "import os; open(os.path.expanduser('~/datasets/table.csv'))"),
        ("python", "from pathlib import Path; (Path.home() / 'datasets/table.csv').exists()"),
        ("shell", "cat ~/datasets/table.csv"),
    ],
)
def test_a_file_in_the_persons_home_is_named_by_its_real_path(server, session, language, code):
    path = server.home / "datasets/table.csv"
    assert str(path) in hint(session.run(code, language=language))
    assert notices(succeeded(session.run(f"open({str(path)!r}).close()"))) == []


@pytest.mark.parametrize(
    ("name", "language", "code"),
    [
        ("AWS_PROFILE", "python", "import os; os.environ['AWS_PROFILE']"),
        ("AWS_PROFILE", "python", "import os; os.environ['AWS_' + 'PROFILE']"),
        ("AWS_PROFILE", "python", "raise RuntimeError('Unable to locate credentials')"),
        (
            "HTTPS_PROXY",
            "python",
            REQUEST.format(failure="socket.gaierror(-2, 'Name or service not known')"),
        ),
        ("TEAM_BUCKET", "shell", "set -u; echo $TEAM_BUCKET"),
        ("TEAM_BUCKET", "shell", "python -c 'import os; os.environ[\"TEAM_BUCKET\"]'"),
    ],
)
def test_a_missing_variable_is_named_and_its_value_is_not(shared_session, name, language, code):
    run = shared_session.run(code, language=language)
    assert name in hint(run)
    assert "pass_env" in hint(run)
    assert SECRET not in json.dumps(run)


def test_a_request_that_hangs_until_the_timeout_names_the_proxy(shared_session):
    succeeded(shared_session.run("import time, urllib.request, unittest.mock"))
    run = shared_session.run(REQUEST.format(failure="lambda *_: time.sleep(600)"), timeout_secs=3)
    assert (run["status"], "HTTPS_PROXY" in hint(run)) == ("timeout", True)


def test_code_that_goes_on_without_the_variable_is_told_once(session):
    assert "AWS_PROFILE" in hint(succeeded(session.run("import os; os.getenv('AWS_PROFILE')")))
    assert notices(session.run("os.environ.get('AWS_PROFILE')")) == []


def test_variables_that_the_session_has_get_no_hint(server):
    session = server.session(env={"AWS_PROFILE": "own"})
    session.run("export TEAM_BUCKET=own", language="shell")
    run = session.run("echo $AWS_PROFILE $TEAM_BUCKET $PASSED_ON $NEVER_SET", language="shell")
    assert (run["stdout"], notices(run)) == ("own own yes\n", [])
    assert notices(session.run("import os; os.environ['JUPYTER_TOKEN']")) == []
    session.close()


@pytest.mark.needs("git", "git")
def test_a_commit_does_not_go_to_the_persons_repository_by_accident(server, shared_session):
    (server.root / ".git/config").unlink()
    subprocess.run(["git", "init", "-q", server.root], check=True)
    # Without this, git makes up an identity on a machine whose name has a domain.
    commit = "git -c user.useConfigOnly=true commit -qm first --allow-empty"
    run = shared_session.run(commit, language="shell")
    assert (run["status"], "git init" in hint(run)) == ("failed", True)
    assert (
        notices(succeeded(shared_session.run(f"git init -q && {commit}", language="shell"))) == []
    )
