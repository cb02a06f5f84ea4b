import subprocess
import sys

import pytest

from jupyter_exec_agent.sandbox.backends import CONFINING_BACKENDS

from ..support.server import Server
from ..support.trees import write_tree

collect_ignore_glob = [] if sys.platform == "linux" else ["*test_*.py"]

SECRET = "hunter2-never-shown"
PRICES = "def total(prices, discount):\n    return sum(prices) + discount\n"
FILES = {
    "pyproject.toml": (
        '[project]\nname = "shop"\nversion = "1"\n'
        '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
    ),
    "src/shop/__init__.py": "",
    "src/shop/prices.py": PRICES,
    "tests/test_prices.py": (
        "from shop.prices import total\n\n\ndef test_total():\n    assert total([5, 7], 2) == 10\n"
    ),
    "README.md": "# Shop\n",
    "AGENTS.md": "Be careful.\n",
    ".gitignore": ".env\n.conda\n.venv\n*.log\n!keep.log\nbuild/\n",
    ".github/workflows/ci.yml": "on: push\n",
    ".env.example": "KEY=\n",
    ".env": f"KEY={SECRET}\n",
}


def git(folder, *arguments):
    """As the person runs it."""
    identity = ["-c", "user.name=Owner", "-c", "user.email=owner@example.test"]
    command = ["git", "-C", folder, *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def make_repository(folder, files=FILES):
    write_tree(folder, files)
    git(folder, "init", "--quiet")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message", "Open the shop")


def shell(session, code):
    return session.run(code, language="shell")


@pytest.fixture(scope="module", params=CONFINING_BACKENDS)
def shop(request, require, tmp_path_factory):
    """A server on each back end, for a repository that has no environment of its own."""
    require(request.param)
    server = Server(tmp_path_factory.mktemp("shop"), isolation=request.param)
    server.backend = request.param
    make_repository(server.root)
    yield server.start()
    server.stop()
    assert "Traceback" not in server.log.read_text()
