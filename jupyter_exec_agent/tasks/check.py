"""Defines `check`, which each attempt's cell calls. This source runs in the task's kernel."""

import contextlib
import importlib.util
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

if importlib.util.find_spec("pytest") is None:
    raise ModuleNotFoundError("pytest is not installed in this kernel's environment")

HARNESS = ""


def check(code: str, tests: str, timeout_secs: float) -> dict[str, int]:
    """Test the code in a new interpreter. A test that is not seen to pass has failed."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        files = {"solution.py": code, "tests.py": tests, "_harness.py": HARNESS, "results": ""}
        for file, text in files.items():
            (folder / file).write_text(text.removeprefix("\n"), encoding="utf-8")
        _run_harness(folder / "_harness.py", timeout_secs)
        passed, failed = _count_results((folder / "results").read_text().splitlines())
    print(f"{passed} passed, {failed} failed")
    return {"passed": passed, "failed": failed}


def _run_harness(path: Path, timeout_secs: float) -> None:
    with subprocess.Popen([sys.executable, "-u", str(path)], stdin=subprocess.DEVNULL) as child:
        try:
            if child.wait(timeout_secs) != 0:
                print(f"The interpreter ended abruptly, with status {child.returncode}.")
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ValueError, subprocess.TimeoutExpired):
                child.send_signal(signal.SIGINT)  # the harness then prints the line it was on
                child.wait(timeout=5)
            print(f"The tests were stopped after {timeout_secs:g} s.")
        finally:
            child.kill()


def _count_results(lines: list[str]) -> tuple[int, int]:
    """How many tests passed and how many failed, from the lines that the harness wrote."""
    # The first plan is counted from the source, and the second is what pytest collected.
    plans = [int(line.split()[1]) for line in lines if line.startswith("planned ")]
    passed = lines.count("passed")
    not_failed = passed + lines.count("skipped")
    if "finished" in lines:
        return passed, max(plans[-1] - not_failed, 0)
    # A harness that did not finish has at least one failure, whatever passed before.
    return passed, max(max(plans, default=0) - not_failed, 1)
