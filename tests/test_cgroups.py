"""The memory limit is the lowest one among the process's cgroup and its ancestors."""

import subprocess
import sys

import pytest

from jupyter_exec_agent.cgroups import memory_limit

V2 = "30 24 0:26 {} {} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1 = "40 36 0:36 {} {} rw,relatime - cgroup cgroup rw,memory\n"
TOP = "sys/fs/cgroup"


def limit_of(root, cgroup, mountinfo, files):
    for name, text in {
        "proc/self/cgroup": cgroup,
        "proc/self/mountinfo": mountinfo,
        **files,
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return memory_limit(root)


@pytest.mark.parametrize(
    ("parent", "own", "expected"),
    [(300, "max", 300), ("max", 200, 200), (100, 200, 100), (300, 200, 200), ("max", "max", None)],
)
def test_version_2(tmp_path, parent, own, expected):
    files = {
        f"{TOP}/user.slice/memory.max": parent,
        f"{TOP}/user.slice/a:b.service/memory.max": own,
        f"{TOP}/user.slice/sibling/memory.max": 1,
        f"{TOP}/user.slice/a:b.service/child/memory.max": 1,
    }
    cgroup = "0::/user.slice/a:b.service"
    assert limit_of(tmp_path, cgroup, V2.format("/", f"/{TOP}"), files) == expected


def test_version_1_beside_version_2_and_at_an_unusual_mount_point(tmp_path):
    mounts = V1.format("/", r"/my\040groups") + V2.format("/", f"/{TOP}/unified")
    files = {
        "my groups/slurm/job_7/memory.limit_in_bytes": 400,
        "my groups/slurm/job_7/step_0/memory.limit_in_bytes": 9223372036854771712,
        "my groups/other/memory.limit_in_bytes": 1,
    }
    cgroup = "5:cpu:/other\n4:hugetlb,memory:/slurm/job_7/step_0\n0::/"
    assert limit_of(tmp_path, cgroup, mounts, files) == 400


def test_a_container_that_mounts_only_its_own_group(tmp_path):
    mounts = V1.format("/docker/abc", f"/{TOP}/memory")
    files = {
        f"{TOP}/memory/memory.limit_in_bytes": 900,
        f"{TOP}/memory/lab/memory.limit_in_bytes": 500,
    }
    assert limit_of(tmp_path, "4:memory:/docker/abc/lab", mounts, files) == 500
    hidden_ancestor = {f"{TOP}/memory/memory.stat": "cache 1\nhierarchical_memory_limit 250"}
    assert limit_of(tmp_path, "4:memory:/docker/abc/lab", mounts, hidden_ancestor) == 250


def test_a_container_with_a_cgroup_namespace(tmp_path):
    assert limit_of(tmp_path, "0::/", "", {f"{TOP}/memory.max": 700}) == 700


def test_a_system_without_cgroups_has_no_limit(tmp_path):
    assert memory_limit(tmp_path) is None


LIMIT = 2**28
# In a mount namespace of its own, the process sees made-up cgroup files. No real group is touched.
PRINT_DEFAULT_LIMIT = """
mount --bind "$1/groups" /sys/fs/cgroup && mount --bind "$1/cgroup" /proc/$$/cgroup &&
exec "$2" -c 'from jupyter_exec_agent.settings import ExecAgentSettings as S
print(S().max_memory_bytes)'
"""


@pytest.mark.integration
@pytest.mark.needs_root
@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
    ids=["v2", "v1"],
)
def test_the_default_max_memory_bytes_is_half_of_a_parent_groups_limit(tmp_path, membership, file):
    limit = tmp_path / "groups" / file
    (limit.parent / "step").mkdir(parents=True)
    limit.write_text(f"{LIMIT}\n")
    (tmp_path / "cgroup").write_text(f"{membership}\n")
    command = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        PRINT_DEFAULT_LIMIT,
        "sh",
        tmp_path,
        sys.executable,
    ]
    assert int(subprocess.check_output(command)) == LIMIT // 2
