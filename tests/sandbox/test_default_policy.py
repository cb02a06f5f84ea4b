"""What the default policy stops, limits and allows, with each back end and as each user.

The three sections are in one file so that they share their servers: files run in separate workers.
"""

import errno
import json
import socket
import sys
import uuid
import zipfile
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
import websocket

from jupyter_exec_agent.sandbox.launcher import ABI_SCOPES, ABI_UNIX_SOCKETS, landlock_abi
from jupyter_exec_agent.settings import MiB

from ..support.account import (
    SECRET,
    account,
    briefing_intro,
    denial,
    processes_with_argument,
    succeeded,
)
from ..support.server import notices, wait_for

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def server(variant):
    """The default policy, with limits that a test can reach harmlessly."""
    limits = {"max_memory_bytes": 600 * MiB, "max_processes": 16, "interrupt_grace_secs": 2}
    profiles = {"small": {"timeout_secs": 120, "memory_bytes": 64 * MiB}}
    with (
        account(*variant) as user,
        user.server(warm_kernels=1, profiles=profiles, **limits) as started,
    ):
        yield started


@pytest.fixture(scope="module")
def shared(server):
    """One session, for tests that do not disturb it."""
    return server.session()


@pytest.fixture(scope="module")
def neighbour(server):
    """A second such session."""
    return server.session()


# What is stopped. Each target is the test's own file, listener or server.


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
        assert "new session" in denial(shared.run("open('../uploaded.csv')"))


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


# Limits on memory and processes. Every load is bounded, and ends by itself if the limit does not.

# 800 MiB at most, and then a pause in which the limit is sure to be noticed.
GROW_MEMORY = """
import time
held = []
for _ in range(40): held.append(b'x' * 20 * 2**20); time.sleep(0.03)
time.sleep(30)"""


def test_a_run_reports_its_cpu_time_and_peak_memory(session):
    burn = "import time\nend = time.process_time() + 0.3\nwhile time.process_time() < end: pass"
    code = f"{burn}\nimport subprocess, sys; subprocess.run([sys.executable, '-c', {burn!r}])"
    usage = succeeded(session.run(f"{code}\nlen(b'x' * 200 * 2**20)"))["usage"]
    assert usage["cpu_ms"] >= 550
    assert usage["peak_memory_bytes"] >= 200 * 2**20
    after = session.run("1")["usage"]
    assert after["cpu_ms"] < usage["cpu_ms"] / 2
    assert after["peak_memory_bytes"] < 150 * 2**20


def test_a_profile_bounds_what_a_run_adds(session):
    succeeded(session.run("kept = b'x' * 100 * 2**20"))
    succeeded(session.run("import time; time.sleep(0.3)", profile="small"))
    run = session.run(GROW_MEMORY, profile="small")
    assert (run["status"], run["error"]["type"]) == ("failed", "MemoryLimit")
    assert "profile 'small'" in run["error"]["message"]
    assert not run["state_lost"]
    # However quickly it is done.
    run = session.run("more = b'x' * 70 * 2**20", profile="small")
    assert (run["status"], run["error"]["type"]) == ("failed", "MemoryLimit")
    assert session.run("len(kept)")["result"] == 100 * 2**20


def test_a_mapped_file_and_memory_that_forks_share_are_not_counted(session):
    code = """
import mmap, multiprocessing, tempfile, time
with tempfile.TemporaryFile() as file:
    file.truncate(100 * 2**20)
    with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        mapped[::4096]
        context = multiprocessing.get_context("fork")
        forks = [context.Process(target=time.sleep, args=[0.4]) for _ in "abc"]
        [fork.start() for fork in forks], [fork.join() for fork in forks]
"""
    succeeded(session.run("held = b'x' * 250 * 2**20"))
    succeeded(session.run(code, profile="small"))


def test_too_much_memory_interrupts_and_keeps_the_variables(server, session):
    run = session.run(GROW_MEMORY)
    assert (run["status"], run["error"]["type"]) == ("failed", "MemoryLimit")
    assert "max_memory_bytes" in run["error"]["message"]
    assert not run["state_lost"]
    # Sessions are checked between runs too. Once a later one has been, so has this one.
    later = server.session()
    gate = "for n in {1..300}; do [ -e go ] && break; sleep 0.1; done"
    succeeded(later.run(f"({gate}; for n in {{1..20}}; do sleep 31 & done) &", language="shell"))
    (server.workspace / "go").touch()
    wait_for(lambda: server.get(later.path)["state"] == "stopped")
    wait_for(lambda: not processes_with_argument(server, "31"))
    notice = later.run("1")["notices"][0]
    assert notice["code"] == "fresh_kernel"
    assert "max_processes" in notice["message"]
    later.close()
    freed = session.run("del held")
    assert (freed["status"], notices(freed)) == ("completed", [])


def test_code_that_ignores_the_interrupt_is_killed(session):
    run = session.run(f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\n{GROW_MEMORY}")
    assert (run["error"]["type"], run["state_lost"]) == ("MemoryLimit", True)
    assert "max_memory_bytes" in run["error"]["message"]
    assert session.run("1")["result"] == 1


def test_the_memory_of_children_adds_up(server, session):
    child = "import time; held = b'x' * 250 * 2**20; time.sleep(32)"
    run = session.run(f'for n in 1 2 3; do python -c "{child}" & done; wait', language="shell")
    assert (run["error"]["type"], run["state_lost"]) == ("MemoryLimit", False)
    assert run["usage"]["peak_memory_bytes"] > 600 * 2**20
    assert not processes_with_argument(server, child)


def test_too_many_processes_are_stopped_even_if_they_detach(server, session):
    code = """
import subprocess, time
children = [subprocess.Popen(["sleep", "33"], start_new_session=True) for _ in range(24)]
time.sleep(30)
"""
    run = session.run(code)
    assert (run["status"], run["error"]["type"]) == ("failed", "ProcessLimit")
    assert "max_processes (16)" in run["error"]["message"]
    assert not processes_with_argument(server, "33")
    assert succeeded(session.run("time.sleep(0.3)"))["notices"] == []


def test_closing_a_session_ends_its_orphans(server):
    session = server.session()
    session.run("(setsid sleep 34 >/dev/null 2>&1 &)", language="shell")
    [orphan] = wait_for(
        lambda: [p for p in processes_with_argument(server, "34") if p.name() == "sleep"]
    )
    session.close()
    wait_for(lambda: not orphan.is_running(), 25)


# What people do every day works unchanged.


def test_the_server_says_how_it_confines(server, shared, variant):
    backend = variant.backend
    assert psutil.Process(server.process.pid).uids().real == server.account.uid
    for isolation in (server.get("/info")["isolation"], shared.created["isolation"]):
        assert (isolation["backend"], isolation["network"]) == (backend, False)
        assert isolation["not_stopped"]
    assert f"confined by {backend}" in server.log.read_text()
    assert f"confined by {backend}" in shared.notebook().cells[0].source


def test_an_analysis_reads_the_project_and_writes_in_the_workspace(server, shared):
    run = shared.run(
        "import pandas as pd, matplotlib.pyplot as plt, sqlite3\n"
        "table = pd.read_csv('../data.csv')\n"
        "table.to_sql('t', sqlite3.connect('table.db'))\n"
        "table.plot(); plt.savefig('plot.png'); plt.show()\n"
        "int(table.y.sum())",
        wait_secs=110,
    )
    assert (succeeded(run)["result"], run["stderr"]) == (6, "")
    assert [attachment["mime"] for attachment in run["attachments"]].count("image/png") >= 1
    assert (server.workspace / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert list(server.workspace.glob(".exec_agent/home/.cache/matplotlib/fontlist*"))


def test_processes_work_in_parallel(session):
    code = """
import multiprocessing, joblib
from multiprocessing.shared_memory import SharedMemory
found = []
for method in ("fork", "spawn", "forkserver"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        found += pool.map(abs, [-1])
with multiprocessing.Manager() as manager:
    found += manager.list([2])
block = SharedMemory(create=True, size=8); block.close(); block.unlink()
child = multiprocessing.Process(target=print, args=["from a fork"]); child.start(); child.join()
found + joblib.Parallel(2)(joblib.delayed(pow)(n, 2) for n in (2, 3))
"""
    run = succeeded(session.run(code, wait_secs=110))
    assert (run["result"], run["stdout"]) == ([1, 1, 1, 2, 4, 9], "from a fork\n")


def test_subprocesses_temporary_files_and_asyncio_work(shared):
    code = """
import asyncio, getpass, os, shutil, subprocess, sys, tempfile, uuid
with tempfile.TemporaryDirectory() as folder:
    open(f"{folder}/made", "w").close()
    shutil.move(f"{folder}/made", "moved")
os.makedirs("a/b"); os.rename("moved", "a/b/moved"); os.symlink("b", "a/link"); shutil.rmtree("a")
getpass.getuser(), uuid.uuid1()
child = await asyncio.create_subprocess_exec("sleep", "60"); child.terminate()
[await child.wait(), subprocess.check_output([sys.executable, "-c", "print(6 * 7)"], text=True)]
"""
    assert succeeded(shared.run(code))["result"] == [-15, "42\n"]


def test_shell_code_works(shared):
    code = """set -e
printf '#!/bin/sh\\necho script\\n' > "$TMPDIR/own"; chmod +x "$TMPDIR/own"; "$TMPDIR/own"
diff <(sort ../data.csv) <(sort ../data.csv) >/dev/null
cat "$(mktemp)" - <<< here >/dev/stdout
python -c 'import nbformat; print("python")'
"""
    assert succeeded(shared.run(code, language="shell"))["stdout"] == "script\nhere\npython\n"


def test_a_home_is_kept_between_sessions_and_a_temporary_folder_is_not(server, shared):
    first = server.session()
    code = "import os, pathlib; pathlib.Path('~/kept').expanduser().write_text('cache')\n"
    # A folder that its owner closed must not get in the way of clearing up.
    code += "tmp = os.environ['TMPDIR']; os.makedirs(tmp + '/a/b'); os.chmod(tmp + '/a', 0); tmp"
    temporary = Path(succeeded(first.run(code))["result"])
    assert temporary.is_dir()
    first.close()
    wait_for(lambda: not temporary.parent.exists())
    assert shared.run("cat ~/kept", language="shell")["stdout"] == "cache"


def make_wheel(folder):
    path, info = folder / "greeting-1.0-py3-none-any.whl", "greeting-1.0.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("greeting.py", "def main(): print('hello')")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n"
                       "Requires-Dist: traitlets\n")  # fmt: skip
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\ngreet = greeting:main\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path


def test_pip_installs_into_the_workspace(server, shared, neighbour):
    wheel = make_wheel(server.workspace)
    succeeded(shared.run(f"%pip install --no-index {wheel.name}", wait_secs=110))
    for each in (shared, neighbour):
        installed = Path(succeeded(each.run("import greeting; greeting.__file__"))["result"])
        assert installed.is_relative_to(server.workspace)
    assert shared.run("greet", language="shell")["stdout"] == "hello\n"
    assert find_spec("greeting") is None
    assert not Path(sys.prefix, "bin", "greet").exists()


def test_python_still_starts_after_the_installed_packages_are_removed(shared):
    succeeded(shared.run("import shutil; shutil.rmtree('.exec_agent/packages')"))
    run = shared.run("import subprocess, sys; subprocess.call([sys.executable, '-c', ''])")
    assert succeeded(run)["result"] == 0


@pytest.mark.needs("R", "r-cran-irkernel")
def test_r_is_confined_too(server):
    session = server.session(language="r")
    run = session.run('t <- read.csv("../data.csv"); write.csv(t, "from-r.csv"); cat(sum(t$y))')
    assert succeeded(run)["stdout"] == "6"
    assert (server.workspace / "from-r.csv").exists()
    assert "write_paths" in denial(session.run('writeLines("x", "../from-r.txt")'))
    assert "read_paths" in denial(session.run(f'readLines("{server.home}/diary.txt")'))
    assert session.run('cat(Sys.getenv("MODEL_API_KEY", "unset"))')["stdout"] == "unset"
    session.close()


def run_in_console(server, kernel_id, code):
    """What a console prints, when it attaches as JupyterLab's does."""
    url = f"ws{server.url[4:]}api/kernels/{kernel_id}/channels?session_id={uuid.uuid4()}"
    header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "version": "5.3"}
    request = {
        "channel": "shell",
        "header": {**header, "session": "console", "username": "person"},
        "parent_header": {},
        "metadata": {},
        "content": {"code": code, "silent": False},
    }
    console = websocket.create_connection(
        url, 60, header=[f"Authorization: token {server.token}"], http_no_proxy=["127.0.0.1"]
    )
    try:
        console.send(json.dumps(request))
        printed = ""
        while True:
            message = json.loads(console.recv())
            if message["parent_header"].get("msg_id") == header["msg_id"]:
                printed += message["content"].get("text", "")
                if message["content"].get("execution_state") == "idle":
                    return printed
    finally:
        console.close()


def test_a_console_attaches_and_stays_confined_after_a_restart(server, session):
    kernel_id = session.created["kernel_id"]
    session.run("x = 21")
    assert run_in_console(server, kernel_id, "print(x * 2)") == "42\n"
    server.account.write("project/.added-later", "private")
    server.post(f"{server.url}api/kernels/{kernel_id}/restart")
    code = "try: print(open('../.added-later').read())\nexcept OSError: print('refused')"
    assert run_in_console(server, kernel_id, code) == "refused\n"
    assert succeeded(session.run("1 + 1"))["result"] == 2
