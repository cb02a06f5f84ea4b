"""The time of `search_text` in a large project, against grep's."""

import contextlib
import itertools
import subprocess
import sysconfig
import time
from pathlib import Path
from statistics import median

from ..connection import Connection, expect
from ..processes import wait_until_idle
from ..results import Metric, Result, Target
from ..sizes import Sizes
from ..systems import OursOverRest
from ..systems.ours import API
from ..testbed import Testbed

_WORD = "zebra_crossing"
_FILES_PER_FOLDER = 10
_MAX_FILE_BYTES = 12_000
_IGNORED = (
    "__pycache__/ *.py[cod] *.so build/ dist/ *.egg-info/ .eggs/ wheels/ htmlcov/ .tox/ .nox/ "
    ".coverage .coverage.* coverage.xml .pytest_cache/ .mypy_cache/ .ruff_cache/ *.log *.mo *.pot "
    "docs/_build/ .ipynb_checkpoints .env .venv venv/ node_modules/ /site *.tmp *.bak .DS_Store"
)
_GREP = "grep -r"


def measure(testbed: Testbed, sizes: Sizes) -> Result:
    with Testbed() as own:
        (ours,) = own.start([OursOverRest])
        project = ours.server.root
        total_bytes, last_file = _fill(project, sizes.searched_files)
        with contextlib.closing(ours.server.connect()) as http:
            wait_until_idle()
            turns = [(_search_ms(http), _grep_ms(project)) for _ in range(sizes.starts)]
            last_file.write_text(_WORD)
            expect(len(_search(http)) == 1, "The search does not reach the last file.")
    ours_ms, grep_ms = map(median, zip(*turns, strict=True))
    title = f"No match in {sizes.searched_files:,} files"
    times = Metric(title, "ms", {OursOverRest.name: ours_ms, _GREP: grep_ms})
    return Result(
        "A search",
        f"`search_text` and `{_GREP}` look for a word in a project of {total_bytes / 1e6:.0f} MB, "
        f"which is in the page cache. Its files are the starts of Python's own modules, "
        f"{_FILES_PER_FOLDER} to a folder, and its `.gitignore` has {len(_IGNORED.split())} rules. "
        f"The medians of {sizes.starts}, taken in turns.",
        [times],
        [Target.of_times(f"{title}: Ours / `{_GREP}`", ours_ms, grep_ms, 5)],
    )


def _fill(project: Path, count: int) -> tuple[int, Path]:
    """Returns the size of the files in all, and the path of the last."""
    (project / ".gitignore").write_text("\n".join(_IGNORED.split()))
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    sources = [module.read_bytes()[:_MAX_FILE_BYTES].rpartition(b"\n")[0] for module in modules]
    total_bytes = 0
    for number, source in zip(range(count), itertools.cycle(sources)):
        package = number // _FILES_PER_FOLDER
        file = project / f"src/part_{package // 50:03}/package_{package:05}/module_{number:06}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        total_bytes += file.write_bytes(source)
    return total_bytes, file


def _search(http: Connection) -> list[object]:
    return list(http.call("GET", f"{API}/search?root=project&pattern={_WORD}")["matches"])


def _search_ms(http: Connection) -> float:
    began = time.perf_counter()
    matches = _search(http)
    expect(not matches, matches)
    return (time.perf_counter() - began) * 1000


def _grep_ms(project: Path) -> float:
    began = time.perf_counter()
    done = subprocess.run([*_GREP.split(), _WORD, project], capture_output=True, check=False)
    expect(done.returncode == 1, done)  # it found nothing
    return (time.perf_counter() - began) * 1000
