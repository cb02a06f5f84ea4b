"""Lets a benchmark clean up after itself when it is told to stop."""

import signal
import sys

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def exit_on_stop_signals() -> None:
    """Turn each signal into SystemExit, so that `finally` blocks run."""
    for number in _STOP_SIGNALS:
        signal.signal(number, _exit)


def _exit(received: int, _: object) -> None:
    for number in _STOP_SIGNALS:  # a second Ctrl-C must not interrupt the clean-up
        signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + received)
