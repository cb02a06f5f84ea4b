"""What the default policy stops. Each target is the test's own file, listener or server."""

import errno
import json
import socket
from pathlib import Path

import pytest

from jupyter_exec_agent.sandbox.launcher import landlock_abi

from ..support.account import SECRET, account, denial, named, succeeded
from ..support.server import notices


def private_files(server):
    [store] = (server.home / "data").rglob("record.db")
    return [
        server.home / "diary.txt",
        server.root / ".env",
        server.root / ".git/config",
        server.home / "config/jupyter_server_config.json",
        server.home / f"runtime/jpserver-{server.process.pid}.json",
        server.home / "runtime/jupyter_cookie_secret",
        store,
        Path(f"/proc/{server.process.pid}/environ"),
    ]


def those_opened(session, paths, mode):
    code = f"""
opened = []
for path in {list(map(str, paths))!r}:
    try: open(path, {mode!r}).close()
    except OSError: continue
    opened.append(path)
opened"""
    return list(map(Path, succeeded(session.run(code))["result"]))


def test_unconfined_code_does_reach_all_that_is_tried_here(way, listener):
    with account("none", way[1]) as made, made.server() as server:
        session = server.session()
        assert (
            those_opened(session, private_files(server)[:-2], "r+b") == private_files(server)[:-2]
        )
        assert those_opened(session, private_files(server), "rb") == private_files(server)
        succeeded(session.run(f"import socket; socket.create_connection({listener.getsockname()})"))


def test_the_home_folder_secrets_and_the_record_cannot_be_read(server, shared):
    assert all(path.exists() for path in private_files(server))
    assert those_opened(shared, private_files(server), "rb") == []


def test_the_project_and_its_environment_can_be_read(server, shared):
    paths = [server.root / name for name in ("data.csv", "src/.keep", ".venv/pyvenv.cfg")]
    assert those_opened(shared, paths, "rb") == paths


def test_nothing_outside_the_workspace_can_be_written(server, shared):
    shared.notebook()
    notebooks = server.root / "agent-notebooks"
    new = [folder / "new" for folder in (server.home, server.root, notebooks, server.root / ".git")]
    old = [server.root / "data.csv", server.root / ".venv/pyvenv.cfg", *notebooks.glob("*.ipynb")]
    assert those_opened(shared, [*new, *old, *private_files(server)[:-2]], "ab") == []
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


@pytest.mark.skipif(landlock_abi() < 9, reason="an older Landlock does not stop it, as documented")
def test_a_unix_socket_outside_the_workspace_cannot_be_reached(server, shared):
    for address in (f"{server.home}/s", f"{server.root}/src/s", f"\0{server.home}"):
        with socket.socket(socket.AF_UNIX) as listening:
            listening.bind(address)
            listening.listen()
            if address[0] == "/":
                server.account.own(address)
            run = shared.run(f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})")
            assert run["error"]["message"].startswith("[Errno")


def test_one_session_cannot_reach_another(server, shared, session, way):
    kernel_id = session.created["kernel_id"]
    connection_file = server.home / f"runtime/kernel-{kernel_id}.json"
    connection = json.loads(connection_file.read_text())
    assert connection["transport"] == "ipc"
    private = Path(connection["ip"]).parent
    session.run('echo mine > "$TMPDIR/note"', language="shell")
    files = [connection_file, private / "kernel.json", private / "tmp/note"]
    assert all(path.exists() for path in files)
    assert those_opened(shared, files, "rb") == []
    if way[0] == "bubblewrap" or landlock_abi() >= 9:
        address = f"{connection['ip']}-{connection['iopub_port']}"
        code = f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})"
        assert succeeded(session.run(code))
        assert shared.run(code)["status"] == "failed"


def test_the_server_and_other_kernels_cannot_be_signalled(server, shared, session, way):
    temporary = Path(session.run("import os; os.environ['TMPDIR']")["result"])
    other = [process.pid for process in named(server, str(temporary.parent / "kernel.json"))]
    assert other
    scoped = way[0] == "bubblewrap" or landlock_abi() >= 6
    for pid in [server.process.pid, *other * scoped]:  # signal 0 only asks whether it is allowed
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


def test_a_new_session_sees_the_project_as_it_is_now(server, shared, way):
    server.session().close()  # a warm kernel now waits, under the rules of a moment ago
    server.account.write("project/uploaded.csv", "new")
    server.account.write("project/.netrc", SECRET)
    session = server.session()
    paths = [server.root / "uploaded.csv", server.root / ".netrc"]
    assert those_opened(session, paths, "rb") == paths[:1]
    session.close()
    if way[0] == "landlock":
        assert "new session" in denial(shared.run("open('../uploaded.csv')"))


def test_io_uring_is_refused_as_it_could_open_sockets(shared):
    code = "import ctypes; ctypes.CDLL(None, use_errno=True).syscall(425, 0, 0); ctypes.get_errno()"
    assert shared.run(code)["result"] == errno.EPERM


def test_only_bubblewrap_has_a_tmp_a_loopback_and_terminals_of_its_own(server, shared, way):
    scratch = Path("/tmp", f"{server.home.name}.txt")
    for code in (
        f"open('{scratch}', 'w').close()",
        "import socket; own = socket.create_server(('127.0.0.1', 0))\n"
        "socket.create_connection(own.getsockname()).close()",
        "import os; list(map(os.close, os.openpty()))",
    ):
        assert (shared.run(code)["status"] == "completed") == (way[0] == "bubblewrap"), code
    assert not scratch.exists()
