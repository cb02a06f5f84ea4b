"""An environment of its own for each peer, installed once from its pinned requirements."""

import json
import subprocess
import sys
from pathlib import Path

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


def versions(python: Path) -> dict[str, str]:
    found: dict[str, str] = json.loads(subprocess.check_output([python, "-c", _VERSIONS]))
    return found
