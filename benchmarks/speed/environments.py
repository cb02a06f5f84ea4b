"""An environment of its own for each peer, installed once from its pinned requirements."""

import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

_REPOSITORY = Path(__file__).parents[2]
PEERS = Path(__file__).parent / "peers"
INSTALLED = Path(__file__).parent / ".environments"
NAMES = sorted(path.stem for path in PEERS.glob("*.txt"))
_VERSIONS = (
    "import importlib.metadata as m, json; "
    "print(json.dumps({d.name.lower().replace('_', '-'): d.version for d in m.distributions()}))"
)


def python_of(peer: str) -> Path:
    return INSTALLED / peer / "bin" / "python"


def install(peer: str) -> None:
    requirements, stamp = PEERS / f"{peer}.txt", INSTALLED / peer / "installed-from"
    wanted = f"{sys.version}\n{requirements.read_text()}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {peer}. It is kept for the next time.", file=sys.stderr)
    subprocess.run([sys.executable, "-m", "venv", "--clear", INSTALLED / peer], check=True)
    pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
    subprocess.run([python_of(peer), *pip, "--requirement", requirements], check=True)
    stamp.write_text(wanted)


def has_revision(revision: str) -> bool:
    """False in a shallow clone, or a copy without git's history."""
    command = ["git", "cat-file", "-e", revision]
    if not shutil.which("git"):
        return False
    return (
        subprocess.run(command, cwd=_REPOSITORY, capture_output=True, check=False).returncode == 0
    )


def check_out(revision: str, folder: Path) -> Path:
    """Put our package, as it was at a commit, in this folder."""
    command = ["git", "archive", "--format=zip", revision, "jupyter_exec_agent"]
    archive = subprocess.check_output(command, cwd=_REPOSITORY)
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    return folder


def versions(python: Path) -> dict[str, str]:
    found: dict[str, str] = json.loads(subprocess.check_output([python, "-c", _VERSIONS]))
    return found
