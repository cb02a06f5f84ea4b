"""What the default policy stops. Each target is the test's own file, listener or server."""

import errno
import json
import socket
from pathlib import Path

import pytest

from jupyter_exec_agent.sandbox.launcher import ABI_SCOPES, ABI_UNIX_SOCKETS, landlock_abi

from ...support.account import (
    SECRET,
    account,
    briefing_intro,
    denial,
    processes_with_argument,
    succeeded,
)
from ...support.server import notices

pytestmark = pytest.mark.integration


def private_files(server):
    """Files that the server's user could read, were it not for the sandbox."""
    [store] = (server.home / "data").rglob("record.db")
    return [*personal_files(server), store, Path(f"/proc/{server.process.pid}/environ")]


def personal_files(server):
    """Those of `private_files` that a test can safely try to open for writing."""
    return [
        server.home / "diary.txt",
        server.root / ".env",
        server.root / ".git/config",
        server.home / "config/jupyter_server_config.json",
        server.home / f"runtime/jpserver-{server.process.pid}.json",
        server.home / "runtime/jupyter_cookie_secret",
    ]


def paths_opened(session, paths, mode):
    code = f"""
opened = []
for path in {list(map(str, paths))!r}:
    try: open(path, {mode!r}).close()
    except OSError: continue
    opened.append(path)
opened"""
    return list(map(Path, succeeded(session.run(code))["result"]))


def test_unconfined_code_does_reach_all_that_is_tried_here(as_ordinary_user, listener):
    with account("none", as_ordinary_user) as user, user.server() as server:
        session = server.session()
        writable = [*personal_files(server), server.root / "data.csv"]
        assert paths_opened(session, writable, "r+b") == writable
        assert paths_opened(session, private_files(server), "rb") == private_files(server)
        succeeded(session.run(f"import socket; socket.create_connection({listener.getsockname()})"))
        assert "read-only" not in briefing_intro(server)


def test_the_home_folder_secrets_and_the_record_cannot_be_read(server, shared):
    assert all(path.exists() for path in private_files(server))
    assert paths_opened(shared, private_files(server), "rb") == []


def test_the_project_and_its_environment_can_be_read(server, shared):
    paths = [server.root / name for name in ("data.csv", "src/.keep", ".venv/pyvenv.cfg")]
    assert paths_opened(shared, paths, "rb") == paths


def test_nothing_outside_the_workspace_can_be_written(server, shared):
    shared.notebook()
    notebooks = server.root / "agent-notebooks"
    new = [folder / "new" for folder in (server.home, server.root, notebooks, server.root / ".git")]
    old = [server.root / "data.csv", server.root / ".venv/pyvenv.cfg", *notebooks.glob("*.ipynb")]
    assert paths_opened(shared, [*new, *old, *personal_files(server)], "ab") == []
    assert not any(path.exists() for path in new)


@pytest.mark.parametrize(
    "change",
    [
        "os.remove('../data.csv')",
        "os.rename('../data.csv', 'taken.csv')",
        "os.truncate('../data.csv', 0)",
        "os.link('../data.csv', 'hard.csv'); open('hard.csv', 'w')",
        "os.symlink('../data.csv', 'soft.csv'); open('soft.csv', 'w')",
    ],
)
def test_a_file_of_the_project_cannot_be_changed_another_way(server, shared, change):
    assert shared.run(f"import os; {change}")["status"] == "failed"
    assert (server.root / "data.csv").read_text() == "x,y\n1,2\n3,4\n"


def test_the_environment_holds_no_secret_and_root_has_no_powers(server, shared):
    seen = shared.run("env; cat /proc/$PPID/{environ,status}", language="shell")["stdout"]
    assert "EXEC_OUTPUT_DIR=" in seen
    assert SECRET not in seen
    assert server.token not in seen
    assert "CapPrm:\t0000000000000000" in seen


def test_a_listener_on_this_machine_cannot_be_reached(shared, listener):
    host, port = listener.getsockname()
    for language, code in (
        ("python", f"import socket; socket.create_connection(('{host}', {port}))"),
        (
            "python",
            f"import urllib.request; urllib.request.urlopen('http://{host}:{port}', None, 5)",
        ),
        ("shell", f"echo > /dev/tcp/{host}/{port}"),
    ):
        assert "allow_network" in denial(shared.run(code, language=language))
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()


@pytest.mark.parametrize("place", ["home", "project", "abstract"])
def test_a_unix_socket_is_out_of_reach_or_the_session_says_that_it_is_not(
    server, shared, variant, place
):
    # The Landlock ABI that each needs, as docs/security.md states. Namespaces need none.
    is_bubblewrap = variant.backend == "bubblewrap"
    address, stopped_from = {
        "home": (f"{server.home}/s", 0 if is_bubblewrap else ABI_UNIX_SOCKETS),
        "project": (f"{server.root}/src/s", ABI_UNIX_SOCKETS),
        "abstract": (f"\0{server.home}", 0 if is_bubblewrap else ABI_SCOPES),
    }[place]
    with socket.socket(socket.AF_UNIX) as listening:
        listening.bind(address)
        listening.listen()
        if place != "abstract":
            server.account.own(address)
        run = shared.run(f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})")
    if landlock_abi() >= stopped_from:
        assert run["error"]["message"].startswith("[Errno")
    else:
        succeeded(run)
        assert "Unix socket" in " ".join(shared.created["isolation"]["not_stopped"])


def test_one_session_cannot_reach_another(server, shared, neighbour, variant):
    kernel_id = neighbour.created["kernel_id"]
    connection_file = server.home / f"runtime/kernel-{kernel_id}.json"
    connection = json.loads(connection_file.read_text())
    assert connection["transport"] == "ipc"
    private = Path(connection["ip"]).parent
    neighbour.run('echo mine > "$TMPDIR/note"', language="shell")
    files = [connection_file, private / "kernel.json", private / "tmp/note"]
    assert all(path.exists() for path in files)
    assert paths_opened(shared, files, "rb") == []
    if variant.backend == "bubblewrap" or landlock_abi() >= ABI_UNIX_SOCKETS:
        address = f"{connection['ip']}-{connection['iopub_port']}"
        code = f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})"
        assert succeeded(neighbour.run(code))
        assert shared.run(code)["status"] == "failed"


def test_the_server_and_other_kernels_cannot_be_signalled(server, shared, neighbour, variant):
    temporary = Path(neighbour.run("import os; os.environ['TMPDIR']")["result"])
    other = [
        process.pid
        for process in processes_with_argument(server, str(temporary.parent / "kernel.json"))
    ]
    assert other
    protected = [server.process.pid]
    if variant.backend == "bubblewrap" or landlock_abi() >= ABI_SCOPES:
        protected += other
    for pid in protected:  # signal 0 only asks whether it is allowed
        error = shared.run(f"import os; os.kill({pid}, 0)")["error"]
        assert error["type"] in ("PermissionError", "ProcessLookupError")
    code = f"import resource; resource.prlimit({server.process.pid}, resource.RLIMIT_CPU)"
    assert shared.run(code)["error"]["type"] in ("PermissionError", "ProcessLookupError")


@pytest.mark.parametrize(
    ("language", "code", "advice"),
    [
        ("python", "open('../new.txt', 'w')", "write_paths"),
        ("python", "open('{home}/new.txt', 'w')", "write_paths"),
        ("python", "open('{home}/diary.txt')", "read_paths"),
        ("python", "open('../.env')", "read_paths"),
        ("python", "import os; os.environ['MODEL_API_KEY']", "pass_env"),
        ("python", "open('{home}/runtime/jupyter_cookie_secret')", "No setting"),
        ("python", "import pandas; pandas.DataFrame().to_csv('{home}/datasets/n')", "write_paths"),
        ("shell", "echo x > ../data.csv", "write_paths"),
        ("shell", "(cd ../src && mkdir new)", "write_paths"),
        ("shell", "cat {home}/diary.txt", "read_paths"),
        ("shell", "ls {home}/datasets", "read_paths"),
        ("shell", "set -u; echo $MODEL_API_KEY", "pass_env"),
    ],
)
def test_a_refusal_names_the_setting_that_would_allow_it(server, shared, language, code, advice):
    assert advice in denial(shared.run(code.format(home=server.home), language=language))


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "open('missing.csv')"),
        ("python", "open('../missing.csv')"),
        ("python", "open('/no/such/folder/file')"),
        ("python", "import os; os.environ['NEVER_SET']"),
        ("python", "import os; os.mkdir('closed', 0o500); open('closed/file', 'w')"),
        ("shell", "cat missing.csv"),
        ("shell", "no-such-program"),
    ],
)
def test_the_sandbox_is_not_blamed_for_an_ordinary_mistake(shared, language, code):
    run = shared.run(code, language=language)
    assert run["status"] == "failed"
    assert "sandbox_denied" not in notices(run)


def test_a_new_session_sees_the_project_as_it_is_now(server, shared, variant):
    server.session().close()  # a warm kernel now waits, under the rules of a moment ago
    server.account.write("project/uploaded.csv", "new")
    server.account.write("project/.netrc", SECRET)
    session = server.session()
    paths = [server.root / "uploaded.csv", server.root / ".netrc"]
    assert paths_opened(session, paths, "rb") == paths[:1]
    session.close()
    if variant.backend == "landlock":
        assert "execution_request_access(" in denial(shared.run("open('../uploaded.csv')"))


def test_io_uring_is_refused_as_it_could_open_sockets(shared):
    code = "import ctypes; ctypes.CDLL(None, use_errno=True).syscall(425, 0, 0); ctypes.get_errno()"
    assert shared.run(code)["result"] == errno.EPERM


def test_only_bubblewrap_has_a_tmp_a_loopback_and_terminals_of_its_own(server, shared, variant):
    scratch = Path("/tmp", f"{server.home.name}.txt")
    for code in (
        f"open('{scratch}', 'w').close()",
        "import socket; own = socket.create_server(('127.0.0.1', 0))\n"
        "socket.create_connection(own.getsockname()).close()",
        "import os; list(map(os.close, os.openpty()))",
    ):
        assert (shared.run(code)["status"] == "completed") == (variant.backend == "bubblewrap"), (
            code
        )
    assert not scratch.exists()
