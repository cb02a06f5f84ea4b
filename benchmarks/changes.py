"""Measures what tracking changes to files adds to a run, as ratios in one run.

Run it from the checkout: python -m benchmarks.changes
"""

import argparse
import contextlib
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from tests.support.server import Server, Session

from .signals import exit_on_stop_signals

FILE_COUNTS = (2000, 20_000)
ENVIRONMENT_FILES, TABLES, TABLE_BYTES, LARGE_FILES, LARGE_BYTES = 30_000, 200, 2**20, 4, 2**27
ROUNDS, RUNS_A_ROUND, SCANNED_RUNS = 20, 25, 20
MODES = ("off", "auto", "scan")
CHANGE_ONE_FILE = "open('src/0/0.py', 'a').write('#')"


def write_files(folder: Path, count: int, size: Callable[[], int]) -> None:
    """Ten to a folder. No two are alike, so none shares its copy with another."""
    for number in range(count):
        (folder / str(number // 10)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number // 10}/{number % 10}.py").write_bytes(random.randbytes(size()))


def make_project(root: Path, file_count: int) -> None:
    write_files(root / "src", file_count, lambda: random.randrange(200, 12_000))
    write_files(root / "data", TABLES, lambda: TABLE_BYTES)
    write_files(root / "data/large", LARGE_FILES, lambda: LARGE_BYTES)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    [packages] = root.glob(".venv/lib/*/site-packages")
    write_files(packages / "filler", ENVIRONMENT_FILES, lambda: 100)


@contextlib.contextmanager
def project_session(home: Path, root: Path, mode: str) -> Iterator[Session]:
    """The servers share the project, and each has a workspace of its own."""
    folders = {"sandbox_dir": str(home / "workspace"), "notebook_dir": str(home / "notebooks")}
    server = Server(home, root=root, track_changes=mode, **folders).start()
    try:
        yield server.session(project=True)
    finally:
        server.stop()


def secs_of(work: Callable[..., object], *arguments: object, **keywords: object) -> float:
    began = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - began


def medians(sessions: dict[str, Session], code: str, rounds: int, runs: int) -> list[float]:
    """The sessions take turns, so that a change in the machine's speed affects them alike."""
    secs = defaultdict(list)
    for _ in range(rounds):
        for mode, session in sessions.items():
            session.value("0")  # so that another server's changes are not this run's to look at
            secs[mode] += [secs_of(session.value, code) for _ in range(runs)]
    return [statistics.median(each) for each in secs.values()]


def ratio(ours: float, base: float) -> str:
    return f"{ours / base:.2f}x ({1000 * ours:,.1f}; {1000 * base:,.1f} ms)"


def measure(folder: Path, file_count: int) -> dict[str, str]:
    root = folder / "project"
    make_project(root, file_count)
    with contextlib.ExitStack() as stack:
        sessions, first_secs = {}, {}
        for mode in MODES:
            sessions[mode] = stack.enter_context(project_session(folder / mode, root, mode))
            sessions[mode].grant(write=["."])
            first_secs[mode] = secs_of(sessions[mode].value, "1 + 1")
        watched = {mode: sessions[mode] for mode in ("auto", "off")}
        scanned = {mode: sessions[mode] for mode in ("scan", "off")}
        rows = {
            "A run that changes nothing": ratio(*medians(watched, "1 + 1", ROUNDS, RUNS_A_ROUND)),
            "A run that changes one file": ratio(
                *medians(watched, CHANGE_ONE_FILE, ROUNDS, RUNS_A_ROUND)
            ),
            "A run that changes nothing, with a scan": ratio(
                *medians(scanned, "1 + 1", SCANNED_RUNS, 1)
            ),
        }

        copy_secs = secs_of(shutil.copytree, root / "src", folder / "copy")
        rows["The first run after the grant, against copying `src`"] = ratio(
            first_secs["auto"], copy_secs
        )
        session = sessions["auto"]
        removal = session.run("rm -r src/*", language="shell", wait_secs=600)
        assert removal["change_count"] == file_count, removal
        undo = {"before_run": removal["run_id"], "files": True, "variables": False}
        rows["Undoing `rm -r src`, against the same"] = ratio(
            secs_of(session.restore, **undo), copy_secs
        )
        assert len(list(root.glob("src/*/*.py"))) == file_count
    return rows


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.changes", description=__doc__).parse_args()
    exit_on_stop_signals()
    random.seed(0)
    columns = {}
    for file_count in FILE_COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            columns[f"{file_count:,} files"] = measure(Path(folder), file_count)
    print(f"| With tracking, against without | {' | '.join(columns)} |\n| --- | --- | --- |")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")


if __name__ == "__main__":
    main()
