"""A kernel that is forked from the template is confined like any other, and shares nothing."""

import psutil
import pytest

STATE = """
import os, signal, sys, tempfile
private = os.path.dirname(os.environ["TMPDIR"])
def without_own(text):
    return text.replace(os.path.basename(private), "OWN")
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
kept = ("Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp", "SigBlk", "Umask")
def target(number):
    try:
        return without_own(os.readlink(f"/proc/self/fd/{number}")).partition(":")[0]
    except OSError:
        return ""
{
    "status": {name: value for name, value in status.items() if name.startswith(kept)},
    "mounts": [without_own(" ".join(line.split()[4:6])) for line in open("/proc/self/mountinfo")],
    "files": sorted(set(map(target, os.listdir("/proc/self/fd")))),
    "variables": {
        name: without_own(value)
        for name, value in os.environ.items()
        if name not in ("COLD", "EXEC_RUN_ID") and "session-" not in value
    },
    "path": list(map(without_own, sys.path)),
    "python": [str(sys.flags), sys.executable, sys.pycache_prefix, os.getcwd()],
    "temporary": without_own(tempfile.gettempdir()),
    "limits": open("/proc/self/limits").read(),
    "killed first": open("/proc/self/oom_score_adj").read(),
    "leads its group": os.getpgrp() == os.getpid(),
    "ignores SIGPIPE": signal.getsignal(signal.SIGPIPE) == signal.SIG_IGN,
    "has our modules": [name for name in sys.modules if name.startswith("jupyter_exec_agent")],
}
"""
SECRETS = """
import multiprocessing, os, random, ssl, tempfile, uuid
[
    random.random(),
    ssl.RAND_bytes(16).hex(),
    multiprocessing.current_process().authkey.hex(),
    os.path.basename(tempfile.mktemp()),
    get_ipython().kernel.session.key.decode(),
    get_ipython().kernel.session.session,
]
"""
IS_FORK = "import inspect; any('template_process' in call.filename for call in inspect.stack(0))"


@pytest.fixture(scope="module")
def cold(server):
    """A session with variables of its own starts Python anew."""
    session = server.session(env={"COLD": "1"})
    yield session
    session.close()


def test_a_fork_is_in_the_same_state_as_a_kernel_that_started_anew(shared, cold):
    assert [shared.value(IS_FORK), cold.value(IS_FORK)] == [True, False]
    forked, started = (
        each.run(STATE, max_output_bytes=60_000)["result"] for each in (shared, cold)
    )
    assert started["status"]["NoNewPrivs"].strip() == "1"
    for name in started:
        assert forked[name] == started[name], name


def test_two_forks_have_no_key_or_random_state_in_common(shared, neighbour):
    assert neighbour.value(IS_FORK)
    assert not set(shared.value(SECRETS)) & set(neighbour.value(SECRETS))


def test_a_fork_shares_no_writable_memory_but_its_own_crash_log(shared):
    code = "[line.split()[-1] for line in open('/proc/self/maps') if 'w' in line.split()[1] "
    [mapped] = shared.value(code + "and line.split()[1].endswith('s')]")
    assert mapped == shared.value("import os; os.path.dirname(os.environ['TMPDIR']) + '/ring'")


def test_a_fork_cannot_open_the_templates_memory(server, shared):
    [template] = server.templates()
    run = shared.run(f"open('/proc/{template.pid}/mem', 'rb')")
    assert run["error"]["type"] in ("PermissionError", "FileNotFoundError")


def test_under_bubblewrap_a_fork_has_namespaces_of_its_own_and_a_read_only_python(
    shared, neighbour, variant
):
    code = "import os; [os.readlink(f'/proc/%s/ns/{name}') for name in os.listdir('/proc/self/ns')]"
    own, other = (each.value(code % "self") for each in (shared, neighbour))
    common = {name.partition(":")[0] for name in set(own) & set(other)}
    is_read_only = "bool(os.statvfs('/proc/self/exe').f_flag & os.ST_RDONLY)"
    if variant.backend == "bubblewrap":
        assert common <= {"time"}
        assert shared.value("os.getppid()") == 1
        assert shared.value(is_read_only)
    else:
        assert {"mnt", "pid"} <= common
        assert psutil.Process(shared.value("os.getppid()")).parent() in shared.server.templates()
