"""Drives many sessions through mixed runs while kernels and the server are killed, then checks
the record against what the agents were told. Meanwhile a reviewer exports, searches and deletes.
With the defaults it takes up to about half an hour.

The server is killed in the first half only. One server lives through the second half, so that
a leak has time to show. The seed fixes the runs and the number of runs before each kill.

With --checkpoints the agents save, restore and fork their variables instead, under a small quota,
and most kills come in mid-save. There is no reviewer. Its runs are much slower, so try
--sessions 4 --runs 3000 --kernel-kills 80 --server-kills 20.
"""

import argparse
import contextlib
import json
import sys
import tempfile
from pathlib import Path

from ..signals import exit_on_stop_signals
from .checkpoints import CheckpointSoak
from .driver import Soak


def non_negative_int(text):
    if int(text) < 0:
        raise argparse.ArgumentTypeError("it must not be negative")
    return int(text)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    for flag, default, meaning in (
        ("--seed", 1, "picks the runs and the moments of the kills"),
        ("--sessions", 16, "sessions that work at once, 1 to 32"),
        ("--runs", 20_000, "runs in all, to which the checks for leaks add a few"),
        ("--review-every", 50, "runs for each export, search or deletion; 0 turns them off"),
        ("--kernel-kills", 200, "kills of a kernel"),
        ("--server-kills", 20, "kills of the server, a quarter of them during a deletion"),
    ):
        text = f"{meaning} (default: {default})"
        parser.add_argument(flag, type=non_negative_int, default=default, metavar="N", help=text)
    parser.add_argument("--checkpoints", action="store_true", help="soak restores and forks")
    parser.add_argument("--keep", action="store_true", help="keep the server's folder and log")
    options = parser.parse_args()
    if not 1 <= options.sessions <= 32:
        parser.error("--sessions must be from 1 to 32")
    if options.runs < 10 * options.sessions:
        parser.error("--runs must be at least ten for each session")
    exit_on_stop_signals()
    with contextlib.ExitStack() as stack:
        if options.keep:
            home = tempfile.mkdtemp(prefix="soak-")
            print(f"The server's folder is {home}", file=sys.stderr)
        else:
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="soak-"))
        soak_class = CheckpointSoak if options.checkpoints else Soak
        report = soak_class(Path(home), options).run()
    print(json.dumps(report, indent=2))
    return 1 if report["findings"] else 0


if __name__ == "__main__":
    sys.exit(main())
