"""Which of a project's environments is chosen. Nothing is run."""

import sys

import pytest

from jupyter_exec_agent.errors import KernelUnavailable
from jupyter_exec_agent.sandbox.project_environment import find_environment


def make(folder, marker="pyvenv.cfg", python=sys.executable):
    for name in ("bin", "lib/python3.12/site-packages"):
        (folder / name).mkdir(parents=True)
    (folder / "lib/python3.1").symlink_to("python3.12")
    if marker == "conda-meta":
        (folder / marker).mkdir()
    else:
        (folder / marker).touch()
    if python:
        (folder / "bin/python").symlink_to(python)


@pytest.mark.parametrize(
    ("present", "chosen"),
    [
        (["venv", ".venv", ".conda"], ".venv"),
        ([".pixi/envs/a", ".pixi/envs/default"], ".pixi/envs/default"),
        ([".pixi/envs/test"], ".pixi/envs/test"),
        (["my env"], "my env"),
        (["envs/lab"], "envs/lab"),
        ([".tox/py312", "agent-workspace"], None),
    ],
)
def test_the_usual_names_come_first(tmp_path, present, chosen):
    for name in present:
        make(tmp_path / name, "conda-meta" if "envs" in name else "pyvenv.cfg")
    found = find_environment(tmp_path, lambda folder: folder.name != "agent-workspace")
    assert (found and (found.folder, found.library_name)) == (
        chosen and (tmp_path / chosen, "python3.12")
    )


def test_a_conda_environment_without_python_is_passed_over(tmp_path):
    make(tmp_path / ".conda", "conda-meta", python=None)
    assert find_environment(tmp_path, lambda _: True) is None


def test_a_broken_environment_is_not_silently_replaced_by_another(tmp_path):
    make(tmp_path / ".venv", python="/removed/bin/python3")
    make(tmp_path / "venv")
    with pytest.raises(KernelUnavailable, match=r"\.venv has no working"):
        find_environment(tmp_path, lambda _: True)
