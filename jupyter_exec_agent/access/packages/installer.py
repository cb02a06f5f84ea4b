"""Runs pip in a sandbox of its own, which has the network but neither project nor workspace.

pip must know what the kernel has, or it would install a second numpy over the one in use. But
starting the kernel's own environment would run its `.pth` files. So pip runs in an empty
environment of the same Python, and sees only copies of the packages' metadata.
"""

import contextlib
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from ...kernels.kernel import KernelPython
from ...kernels.runtime_files import remove_folder
from ...outputs.bounds import one_line
from ...sandbox.confinement import Confinement
from ...sandbox.environment import launcher_environment
from ...sandbox.filesystem import glob_in, real_path
from ...sandbox.installation import is_python_installation
from ...settings import Paths
from ...workers import check_cancelled
from . import pip_child
from .pip_config import read_pip_config
from .requirements import name_of

TIMEOUT_SECS = 1800
_POLL_SECS = 0.05
_MAX_CAUSE_LINES = 6
_MAX_LINE_CHARS = 300
_MAX_OUTPUT_BYTES = 2**16
_SITE_PACKAGES = "lib*/python*/site-packages"
_METADATA_FILES = ("*.dist-info/METADATA", "*.egg-info/PKG-INFO", "*.egg-info/requires.txt")
_PIP_OPTIONS = (
    *("--only-binary=:all:", "--no-input", "--no-cache-dir", "--no-color", "--progress-bar=off"),
    *("--disable-pip-version-check", "--no-warn-script-location"),
)
_CAUSE = re.compile(r"(?i)^(error|warning: retrying)|requested|depends on")
_UNKNOWN_EXTRA = re.compile(r"(?m)^WARNING: (.* does not provide the extra .*)")
_ONLY_WHEELS = "Only wheels are installed: a package that has only source code counts as missing."


class InstallFailed(Exception):
    """Nothing was installed. The message says why, in a few lines."""


@dataclass(frozen=True)
class Installation:
    """What one run of pip added."""

    versions: dict[str, str]
    replaced: dict[str, str]
    """Of those, the ones that the kernel had in another version, with that version."""
    warnings: Sequence[str] = ()


class Installer:
    """Keeps each installation in a folder of `state_dir` that is named after its grant.

    Its methods block.
    """

    def __init__(self, paths: Paths, confinement: Confinement) -> None:
        self.folder = paths.installations
        self._paths = paths
        self._confinement = confinement

    def install(
        self,
        name: str,
        requirements: Sequence[str],
        python: KernelPython,
        earlier: Mapping[str, Collection[str]],
    ) -> Installation:
        """`earlier` has the installations that this one may rely on, oldest first, each with
        the names that were asked for in it."""
        try:
            self.folder.mkdir(exist_ok=True)
            private = Path(tempfile.mkdtemp(prefix="draft-", dir=self.folder))
            try:
                return self._install(private, self.folder / name, requirements, python, earlier)
            finally:
                remove_folder(private)
        except (OSError, subprocess.SubprocessError) as error:
            raise InstallFailed(one_line(str(error), _MAX_LINE_CHARS)) from None

    def remove_all_but(self, names: Iterable[str]) -> None:
        """Call this only while nothing is being installed."""
        for name in set(map(os.path.basename, glob_in(self.folder, "*"))) - set(names):
            self.remove(name)

    def remove(self, name: str) -> None:
        remove_folder(self.folder / name)

    def _install(
        self,
        private: Path,
        target: Path,
        requirements: Sequence[str],
        python: KernelPython,
        earlier: Mapping[str, Collection[str]],
    ) -> Installation:
        executable = self._trusted_executable(python)
        # What was only a dependency is installed again, so that this grant does not end with that.
        wanted = set(map(name_of, requirements))
        left_out = {
            site: wanted - set(asked)
            for name, asked in reversed(list(earlier.items()))
            for site in glob_in(self.folder / name, _SITE_PACKAGES)
        }
        # Code could name any package as a dependency in metadata that it can write.
        own = [site for site in map(real_path, python.site_folders) if not self._is_untrusted(site)]
        present = _copy_metadata({**left_out, **dict.fromkeys(own, ())}, private / "present")
        pip = _find_pip(executable, own)
        (private / "present" / "pip").symlink_to(pip)
        environment = private / "environment"
        _write_empty_environment(environment, executable)
        printed = self._run_pip(private, executable, pip, requirements)

        report = json.loads((private / "report.json").read_bytes())
        versions = {
            str(canonicalize_name(entry["metadata"]["name"])): str(entry["metadata"]["version"])
            for entry in report["install"]
        }
        if versions:
            _detach(environment)
            environment.rename(target)
        replaced = {
            name: present[name] for name, new in versions.items() if present.get(name, new) != new
        }
        warnings = [one_line(text) for text in dict.fromkeys(_UNKNOWN_EXTRA.findall(printed))]
        return Installation(dict(sorted(versions.items())), replaced, warnings[:_MAX_CAUSE_LINES])

    def _is_untrusted(self, path: Path) -> bool:
        return self._confinement.backend.confines and self._confinement.code_can_change(path)

    def _trusted_executable(self, python: KernelPython) -> Path:
        """The kernel named it, and it is about to get the network."""
        executable = real_path(python.executable)
        is_python = executable.name.startswith(("python", "pypy"))
        if not (is_python and is_python_installation(executable.parent.parent)):
            raise InstallFailed(f"The kernel's Python, {executable}, is in no usual installation.")
        if self._is_untrusted(executable):
            raise InstallFailed(f"Code can change the kernel's Python, {executable}.")
        return executable

    def _run_pip(
        self, private: Path, executable: Path, pip: Path, requirements: Sequence[str]
    ) -> str:
        """Returns the end of what it printed."""
        config = read_pip_config()
        script = shutil.copy(pip_child.__file__, private)
        argv = [
            str(private / "environment/bin/python"),
            "-I",
            str(script),
            str(private / "present"),
        ]
        argv += ["install", *_PIP_OPTIONS, f"--report={private}/report.json", "--", *requirements]
        env = {**config.env, "PIP_CONFIG_FILE": os.devnull, "HOME": str(private), "LANG": "C.UTF-8"}
        policy = self._confinement.installer_policy(executable, [pip, *config.readable])
        command = self._confinement.wrap(policy, argv, env, private, private, lifeline=True)
        with (
            tempfile.TemporaryFile(dir=private) as output,
            # Leaving this block closes the launcher's standard input, at which it kills pip.
            subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=private,
                env=launcher_environment([self._paths.workspace], os.environ),
            ) as process,
        ):
            deadline = time.monotonic() + TIMEOUT_SECS
            while process.poll() is None:
                check_cancelled()
                if time.monotonic() > deadline:
                    raise InstallFailed(f"pip did not finish in {TIMEOUT_SECS} s.")
                time.sleep(_POLL_SECS)
            output.seek(max(0, output.seek(0, os.SEEK_END) - _MAX_OUTPUT_BYTES))
            printed = config.redact(output.read().decode(errors="replace"))
        if process.returncode:
            raise InstallFailed(cause_of_failure(printed))
        return printed


def cause_of_failure(output: str) -> str:
    """The few lines of pip's output that say why it failed."""
    if pip_child.REFUSAL in output:
        return "It depends on a package that has only source code. Only wheels are installed."
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    retries = [line for line in lines if line.startswith("WARNING: Retrying")]
    causes = [line for line in lines if _CAUSE.search(line) and line not in retries[:-1]]
    shown = [one_line(line, _MAX_LINE_CHARS) for line in (causes or lines)[-_MAX_CAUSE_LINES:]]
    if "No matching distribution" in output and not retries:
        shown.append(_ONLY_WHEELS)
    return "\n".join(shown) or "pip failed without a message."


def _copy_metadata(site_folders: Mapping[Path, Collection[str]], target: Path) -> dict[str, str]:
    """Each folder comes with the names to leave out. Returns each package's version, theirs too.

    Of two with one name, Python imports the first.
    """
    target.mkdir()
    chosen: dict[str, Path] = {}
    versions: dict[str, str] = {}
    for site, left_out in site_folders.items():
        for file in (file for pattern in _METADATA_FILES for file in glob_in(site, pattern)):
            name = canonicalize_name(file.parent.stem.partition("-")[0])
            versions.setdefault(name, f"{file.parent.stem}-".split("-")[1])
            if name not in left_out and chosen.setdefault(name, file.parent) == file.parent:
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    (target / file.parent.name).mkdir(exist_ok=True)
                    shutil.copyfile(file, target / file.parent.name / file.name)
    return versions


def _find_pip(executable: Path, site_folders: Sequence[Path]) -> Path:
    """The server's pip may be too new for another Python, so that uses its own if it has one."""
    if executable != real_path(sys.executable):
        own = [folder / "pip" for folder in site_folders]
        own += glob_in(executable.parent.parent, f"lib/{executable.name}/site-packages/pip")
        for folder in own:
            if (folder / "__pip-runner__.py").exists():  # it came with `--report`, in pip 22.2
                return folder
    spec = importlib.util.find_spec("pip")
    assert spec is not None and spec.origin is not None  # noqa: PT018
    return real_path(spec.origin).parent


def _write_empty_environment(folder: Path, python: Path) -> None:
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / "python").symlink_to(python)
    configuration = f"home = {python.parent}\ninclude-system-site-packages = false\n"
    (folder / "pyvenv.cfg").write_text(configuration, "utf-8")


def _detach(environment: Path) -> None:
    """Leave only the packages, with scripts that start whichever Python the session has."""
    python = environment / "bin" / "python"
    python.unlink()
    (environment / "pyvenv.cfg").unlink()
    for script in (environment / "bin").iterdir():
        if script.is_file() and not script.is_symlink():
            with script.open("rb") as file:
                is_text = file.read(2) == b"#!"
            if is_text:
                # If the path is long or has a space, it stands on the second line, for `sh`.
                text = script.read_bytes().replace(
                    b"#!%s" % bytes(python), b"#!/usr/bin/env python"
                )
                script.write_bytes(text.replace(bytes(python), b"python"))
