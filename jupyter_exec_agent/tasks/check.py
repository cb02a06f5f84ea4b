"""What an attempt's cell calls. This source is run in the task's kernel."""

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
        files = {"solution.py": code, "tests.py": tests, "_harness.py": HARNESS, "tally": ""}
        for file, text in files.items():
            (folder / file).write_text(text.removeprefix("\n"), encoding="utf-8")
        command = [sys.executable, "-u", str(folder / "_harness.py")]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as child:
            try:
                if child.wait(timeout_secs):
                    print(f"The interpreter ended abruptly, with status {child.returncode}.")
            except subprocess.TimeoutExpired:
                with contextlib.suppress(ValueError, subprocess.TimeoutExpired):
                    child.send_signal(signal.SIGINT)  # so that it says where it is
                    child.wait(5)
                print(f"The tests were stopped after {timeout_secs:g} s.")
            finally:
                child.kill()
        tally = (folder / "tally").read_text().splitlines()
    plans = [int(line.split()[1]) for line in tally if line.startswith("planned ")]
    finished = "finished" in tally
    planned = plans[-1] if finished else max(plans, default=0)
    passed = tally.count("passed")
    failed = max(planned - passed - tally.count("skipped"), 0 if finished else 1)
    print(f"{passed} passed, {failed} failed")
    return {"passed": passed, "failed": failed}
