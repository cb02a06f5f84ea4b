"""The default of max_memory_bytes follows a limit that is set on a parent cgroup."""

import subprocess
import sys

import pytest

LIMIT = 2**28
# In a mount namespace of its own, the process sees made-up cgroup files. No real group is touched.
SCRIPT = """
mount --bind "$1/groups" /sys/fs/cgroup && mount --bind "$1/cgroup" /proc/$$/cgroup &&
exec "$2" -c 'from jupyter_exec_agent.settings import ExecAgentSettings as S
print(S().max_memory_bytes)'
"""


@pytest.mark.needs_root
@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
    ids=["v2", "v1"],
)
def test_it_is_half_of_a_parent_groups_limit(tmp_path, membership, file):
    limit = tmp_path / "groups" / file
    (limit.parent / "step").mkdir(parents=True)
    limit.write_text(f"{LIMIT}\n")
    (tmp_path / "cgroup").write_text(f"{membership}\n")
    command = ["unshare", "--mount", "sh", "-c", SCRIPT, "sh", tmp_path, sys.executable]
    assert int(subprocess.check_output(command)) == LIMIT // 2
