"""The overlay keeps the guarantees for which it is built by hand, and not by `venv`."""

import os
import subprocess
import sys
import venv

import pytest

from jupyter_exec_agent.inkernel.packages import create_overlay

REAL_PYTHON = os.path.realpath(sys.executable)


def test_an_overlay_works_in_a_path_with_a_colon_which_venv_refuses(tmp_path):
    overlay = tmp_path / "12:30" / "overlay"
    with pytest.raises(ValueError, match="separator"):
        venv.create(overlay, symlinks=True)

    create_overlay(overlay, REAL_PYTHON)
    code = "import sys, traitlets; print(sys.prefix)"  # one of the kernel's own packages
    said = subprocess.check_output([overlay / "bin/python", "-I", "-c", code], text=True)
    assert said == f"{overlay}\n"


def test_an_overlay_links_to_the_real_python_and_venv_does_not(tmp_path, monkeypatch):
    link = tmp_path / "hidden" / "python"
    link.parent.mkdir()
    link.symlink_to(REAL_PYTHON)
    monkeypatch.setattr(sys, "_base_executable", str(link))  # as if Python was started by it
    venv.create(tmp_path / "venv", symlinks=True)
    assert (tmp_path / "venv/bin/python").readlink() == link

    create_overlay(tmp_path / "overlay", REAL_PYTHON)
    assert os.readlink(tmp_path / "overlay/bin/python") == REAL_PYTHON


def test_a_second_kernel_keeps_the_overlay_that_the_first_made(tmp_path):
    overlay = tmp_path / "overlay"
    create_overlay(overlay, REAL_PYTHON)
    (overlay / "installed").touch()
    create_overlay(overlay, REAL_PYTHON)
    assert (overlay / "installed").exists()
    assert list(tmp_path.iterdir()) == [overlay]
