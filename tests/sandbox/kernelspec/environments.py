"""Real conda and uv environments. Those that take long to make are kept between runs."""

import contextlib
import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[3]
CACHES = REPOSITORY / ".test-environments"
MAMBA_ROOT = CACHES / "micromamba"
UV = str(Path(sys.executable).with_name("uv"))
IPYKERNEL_ARGUMENTS = ["-m", "ipykernel_launcher", "-f", "{connection_file}"]


def run(*command, cwd=None, **variables):
    caches = {"UV_CACHE_DIR": CACHES / "uv-cache"}
    env = {name: str(value) for name, value in (os.environ | caches | variables).items()}
    for name in ("VIRTUAL_ENV", "PYTHONPATH"):
        env.pop(name, None)
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def conda_environment(name, *packages):
    """Made once. The packages are part of its name, so a change makes a new one."""
    name += "-" + hashlib.sha256(repr(packages).encode()).hexdigest()[:8]
    folder = MAMBA_ROOT / "envs" / name
    with one_at_a_time():
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            micromamba_create("--name", name, "--channel", "conda-forge", *packages)
            (folder / "complete").touch()
    return folder


def lab_environment():
    return conda_environment("lab", "python=3.12", "ipykernel", "pytest", "conda")


def micromamba_create(*arguments):
    command = ["micromamba", "create", "--yes", "--quiet", "--root-prefix", MAMBA_ROOT]
    run(*command, *arguments, HOME=MAMBA_ROOT)  # it lists each environment in a file under HOME


@contextlib.contextmanager
def one_at_a_time():
    """Several of pytest's workers may want the same environment."""
    CACHES.mkdir(exist_ok=True)
    with (CACHES / "lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def uv_pythons(source):
    """Lays out the Python of a conda environment as `uv python install` would.

    The folder of the minor version is a symlink to that of the full version.
    """
    ask = [source / "bin/python", "-c", "import platform; print(platform.python_version())"]
    version = subprocess.check_output(ask, text=True).strip()
    pythons = CACHES / f"uv-pythons-{source.name}"
    full, minor = (
        pythons / f"cpython-{number}-linux-{platform.machine()}-gnu"
        for number in (version, version.rpartition(".")[0])
    )
    with one_at_a_time():
        if not minor.exists():
            shutil.rmtree(full, ignore_errors=True)
            left_out = shutil.ignore_patterns("conda-meta", "site-packages", "share", "include")
            shutil.copytree(source, full, symlinks=True, ignore=left_out, copy_function=os.link)
            minor.symlink_to(full)
    return pythons


def uv_project(folder, pythons, *packages):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pyproject.toml").write_text(
        f'[project]\nname = "analysis"\nversion = "1"\nrequires-python = ">=3.12"\n'
        f"dependencies = {list(packages)}\n"
    )
    (folder / ".python-version").write_text("3.12\n")
    run(UV, "venv", "--managed-python", cwd=folder, UV_PYTHON_INSTALL_DIR=pythons)
    pinned = ["--constraint", REPOSITORY / "constraints.txt"]
    run(UV, "pip", "install", *pinned, *packages, cwd=folder, UV_PYTHON_INSTALL_DIR=pythons)
    return folder / ".venv"
