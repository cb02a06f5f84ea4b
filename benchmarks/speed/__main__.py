"""Runs jupyter-exec-agent and its peers side by side, and writes a table and a chart. The first
time, it installs each peer in an environment of its own. A missed target is a result, not an
error."""

import argparse
import sys
import time
from pathlib import Path

from ..signals import exit_on_stop_signals
from . import chart, environments, metadata, processes, sizes, table
from .results import Result
from .systems import ALL_SYSTEMS
from .testbed import Testbed
from .workloads import WORKLOADS


def main() -> None:
    options = _parse_options()
    exit_on_stop_signals()
    try:
        _run(options)
    finally:
        processes.kill(processes.descendants())


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=WORKLOADS,
        default=WORKLOADS,
        metavar="WORKLOAD",
        help=", ".join(f"{name} ({workload.summary})" for name, workload in WORKLOADS.items()),
    )
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
    parser.add_argument(
        "--no-peers",
        action="store_true",
        help="measure only jupyter-exec-agent and a bare kernel, and install nothing",
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=Path(__file__).parent / "results",
        metavar="DIR",
        help="where speed.md and speed.png go (benchmarks/speed/results)",
    )
    options = parser.parse_args()
    try:
        options.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"--output: {error}")
    return options


def _run(options: argparse.Namespace) -> None:
    peers = [] if options.no_peers else environments.NAMES
    for peer in peers:
        environments.install(peer)
    facts = metadata.describe(peers)
    facts["Sizes"] = "a quick run, not to be quoted" if options.quick else "a full run"
    chosen_sizes = sizes.QUICK if options.quick else sizes.FULL
    report = options.output / "speed.md"
    results: list[Result] = []
    with Testbed([kind for kind in ALL_SYSTEMS if peers or not kind.peer]) as testbed:
        for name, workload in WORKLOADS.items():
            if name not in options.only:
                continue
            print(f"{name}: ", end="", file=sys.stderr, flush=True)
            began = time.monotonic()
            results.append(workload.measure(testbed, chosen_sizes))
            print(f"{time.monotonic() - began:.0f} s", file=sys.stderr)
            # Written after each workload, so that an interruption keeps the results so far.
            report.write_text(table.document(results, facts, "speed.png"), "utf-8")
            chart.draw(results, facts, options.output / "speed.png")
    print(f"{table.targets(results)}\n\nAll figures are in {report}")


if __name__ == "__main__":
    main()
