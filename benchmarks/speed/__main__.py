"""Runs jupyter-exec-agent and its peers side by side, and writes a table and a chart. The first
time, it installs each peer in an environment of its own. A missed target is a result, not an
error."""

import argparse
import signal
import sys
import time
from pathlib import Path

from . import chart, environments, processes, setting, sizes, table
from .results import Result
from .stage import Stage
from .works import WORKS

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=WORKS, default=WORKS, metavar="WORK", help=", ".join(WORKS)
    )
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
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
    for ending in _ENDINGS:
        signal.signal(ending, _interrupt)
    try:
        _run([name for name in WORKS if name in options.only], options.quick, options.output)
    finally:
        processes.kill(processes.descendants())


def _run(works: list[str], quick: bool, output: Path) -> None:
    for peer in environments.NAMES:
        environments.install(peer)
    facts = setting.describe() | {
        "Sizes": "a quick run, not to be quoted" if quick else "a full run"
    }
    results: list[Result] = []
    with Stage() as stage:
        for name in works:
            print(f"{name}: ", end="", file=sys.stderr, flush=True)
            began = time.monotonic()
            results.append(WORKS[name](stage, sizes.QUICK if quick else sizes.FULL))
            print(f"{time.monotonic() - began:.0f} s", file=sys.stderr)
            # After each work, so that an interruption keeps what was found.
            (output / "speed.md").write_text(table.document(results, facts, "speed.png"), "utf-8")
            chart.draw(results, facts, output / "speed.png")
    print(f"{table.targets(results)}\n\nAll figures are in {output / 'speed.md'}")


def _interrupt(number: int, _: object) -> None:
    for ending in _ENDINGS:  # a second Ctrl-C must not cut the clearing up short
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(128 + number)


if __name__ == "__main__":
    main()
