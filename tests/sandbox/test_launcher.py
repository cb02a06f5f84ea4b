"""The launcher kills a kernel's processes on macOS too, where it cannot adopt orphans."""

import marshal
import os
import subprocess
import sys

import psutil
import pytest

from jupyter_exec_agent.sandbox import launcher

from ..support.server import wait_for

pytestmark = pytest.mark.needs("ps", "procps")
AS_ON_MACOS = """
import runpy, sys
sys.platform = "darwin"
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""
KERNEL = """
import subprocess, time
def start(*argv, **options):
    return subprocess.Popen(argv, start_new_session=True, stdout=subprocess.PIPE, **options)
orphan = start("sh", "-c", "sleep 100 & echo $!")
orphan.wait()
children = start("sleep", "100"), start("/bin/sleep", "100", env={})
print(int(orphan.stdout.readline()), *(child.pid for child in children), flush=True)
time.sleep(100)
"""


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("ending", ["close", "crash"])
def test_children_in_sessions_of_their_own_end_with_the_kernel(tmp_path, ending):
    plan = dict.fromkeys(("confined", "landlock", "seccomp")) | {
        "argv": [sys.executable, "-c", KERNEL],
        "env": {"HOME": str(tmp_path), "PATH": os.environ["PATH"]},
        "lifeline": True,
        "server": os.getpid(),
    }
    (tmp_path / "plan").write_bytes(marshal.dumps(plan))
    command = [sys.executable, "-c", AS_ON_MACOS, launcher.__file__, tmp_path / "plan"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as started:
        children = [psutil.Process(int(pid)) for pid in started.stdout.readline().split()]
        try:
            assert len(children) == 3
            # After a crash, nothing shows whose the child without our variables was.
            expected = children if ending == "close" else children[:2]
            if ending == "close":
                started.stdin.close()
            else:
                children[1].parent().kill()
            started.wait()
            wait_for(lambda: not any(map(is_running, expected)), 10)
        finally:
            for child in filter(is_running, children):
                child.kill()
