"""The owner widens or narrows the policy."""

import shutil

import psutil
import pytest

from jupyter_exec_agent.sandbox.launcher import ABI_MINIMUM, landlock_abi

from ..support.account import (
    SECRET,
    account,
    briefing_intro,
    denial,
    reports_a_writable_project,
    succeeded,
)

pytestmark = pytest.mark.integration

# Adds an option to the server's command line, as Binder does with the token.
WITH_SECRET_OPTION = ("/bin/sh", "-c", f'exec "$@" --GatewayClient.auth_token={SECRET}', "sh")


@pytest.fixture(scope="module")
def widened(variant):
    """A session on a server that has every policy setting changed."""
    with account(*variant) as user:
        user.write("project/agent-workspace/keep", "")
        (user.home / "project/agent-workspace/link").symlink_to(user.home)
        temporary = user.home / "results"  # so the kernels' own folders must go elsewhere
        settings = {
            "allow_network": True,
            "read_paths": ["~/datasets", ".git", "~/runtime", "agent-workspace/link"],
            "write_paths": [str(temporary)],
            "pass_env": ["LAB_*", "JUPYTER_*"],
            "allowed_commands": ["cat", "sort"] if landlock_abi() >= ABI_MINIMUM else None,
            "deny_patterns": {"no rehearsals": r"^\s*echo rehearsal"},
        }
        env = {"LAB_NAME": "optics", "TMPDIR": str(temporary)}
        with user.server(WITH_SECRET_OPTION, env, **settings) as server:
            yield server.session()


def test_read_paths_are_read_and_not_written(widened):
    home = widened.server.home
    run = widened.run(f"cat {home}/datasets/table.csv ../.git/config", language="shell")
    assert succeeded(run)["stdout"] == f"a\n1\n{SECRET}"
    assert "write_paths" in denial(widened.run(f"open('{home}/datasets/table.csv', 'a')"))
    assert "read_paths" in denial(widened.run("open('../.env')"))


def test_a_path_from_the_persons_home_is_explained(widened):
    message = denial(widened.run("import os\nopen(os.path.expanduser('~/datasets/table.csv'))"))
    assert f"{widened.server.home}/datasets/table.csv. Name it so." in message


def test_write_paths_are_written(widened):
    results = widened.server.home / "results"
    succeeded(widened.run(f"echo new > {results}/new.txt", language="shell"))
    assert (results / "new.txt").read_text() == "new\n"


def test_the_briefing_names_the_added_paths_and_says_that_the_project_is_read_only(widened):
    server = widened.server
    assert widened.run(f"open('{server.root}/data.csv', 'a').close()")["status"] == "failed"
    intro = briefing_intro(server)
    assert "read-only" in intro
    assert f"write in `{server.home}/results`" in intro
    assert f"read `{server.home}/datasets`" in intro
    assert not reports_a_writable_project(server)


def test_no_setting_opens_the_secrets(widened):
    server = widened.server
    assert "No setting" in denial(
        widened.run(f"open('{server.home}/runtime/jupyter_cookie_secret')")
    )
    assert widened.run("import os; os.environ.get('JUPYTER_TOKEN', 'unset')")["result"] == "unset"


def test_a_link_that_code_could_have_made_opens_nothing(widened):
    assert denial(widened.run("open('link/diary.txt')"))


def test_secrets_on_the_servers_command_line_are_not_shown(widened, variant):
    pid = widened.server.process.pid
    run = widened.run(f"cat /proc/{pid}/cmdline", language="shell")
    assert SECRET not in run["stdout"]
    assert ("--GatewayClient.auth_token=***" in run["stdout"]) == (variant.backend == "landlock")
    assert "jupyter_server" in psutil.Process(pid).cmdline()


def test_pass_env_passes_what_it_names(widened):
    run = widened.run('echo "$LAB_NAME ${MODEL_API_KEY-unset}"', language="shell")
    assert run["stdout"] == "optics unset\n"


def test_allow_network_opens_the_network(widened, listener):
    address = listener.getsockname()
    succeeded(widened.run(f"import socket; socket.create_connection({address}).sendall(b'hi')"))
    with listener.accept()[0] as connection:
        assert connection.recv(2) == b"hi"
    assert widened.created["isolation"]["network"] is True


@pytest.mark.skipif(landlock_abi() < ABI_MINIMUM, reason="allowed_commands needs Landlock")
def test_only_allowed_commands_start(widened):
    run = widened.run("cat ../data.csv | sort -r; python -c 'print(1)'", language="shell")
    assert succeeded(run)["stdout"] == "x,y\n3,4\n1,2\n1\n"
    assert "send_message" in succeeded(widened.run("tools ls", language="shell"))["stdout"]
    shutil.copy(shutil.which("ls"), widened.server.workspace / "copied")
    for language, code in (
        ("shell", "ls"),
        ("shell", "./copied"),
        ("python", "import subprocess; subprocess.run(['ls'])"),
        ("python", "!ls"),
    ):
        assert "allowed_commands" in denial(widened.run(code, language=language))


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("shell", "echo rehearsal > ran"),
        ("python", "!echo rehearsal > ran"),
        ("python", "%%bash\necho rehearsal > ran"),
    ],
)
def test_code_that_matches_a_rule_is_refused_before_it_runs(widened, language, code):
    server = widened.server
    for route in ("runs", "jobs"):
        reply = server.http.post(
            f"{widened.path}/{route}", json={"code": code, "language": language}
        )
        assert (reply.status_code, reply.json()["code"]) == (400, "denied_pattern")
        assert "no rehearsals" in reply.json()["message"]
    assert not (server.workspace / "ran").exists()


def test_an_agent_can_work_in_the_project_itself(variant):
    backend = variant.backend
    state = "var/state" if backend == "bubblewrap" else ""
    with account(*variant) as user, user.server(sandbox_dir=".", state_dir=state) as server:
        session = server.session()
        succeeded(session.run("echo 5,6 >> data.csv; echo new > src/new.py", language="shell"))
        assert (server.root / "data.csv").read_text().endswith("5,6\n")
        assert (server.root / "src/new.py").exists()
        assert denial(session.run("open('../diary.txt')"))
        assert "read-only" not in briefing_intro(server)
        assert reports_a_writable_project(server)
        if backend == "landlock":  # it cannot hide what is in a writable folder, and says so
            assert "dot entries" in session.created["isolation"]["not_stopped"][-2]
            return
        for code in (
            "open('.env')",
            "open('.git/config')",
            "open('.venv/pyvenv.cfg', 'a')",
            "open('agent-notebooks/forged.ipynb', 'w')",
            "import os; os.rename('var', 'moved')",
        ):
            assert session.run(code)["status"] == "failed", code
        # All that it sees of the record is its own lent folder, with its /etc/hosts.
        seen = session.value("import glob; glob.glob('**/*', root_dir='var/state', recursive=True)")
        assert seen == ["lent", seen[1], f"{seen[1]}/hosts"]
