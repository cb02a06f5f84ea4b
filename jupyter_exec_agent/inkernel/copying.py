"""Sends some variables from the kernel of a person's notebook. It is all that we run there.

It is imported for one call, and leaves nothing behind: see `copy_code` in `kernels/bootstrap.py`.
"""

from __future__ import annotations

import contextlib
import json
import signal
import sys
from typing import Any

from .bindings import Bindings
from .part_sender import TooLarge
from .protocol import MAX_LISTED_NAMES, CopyAnswer, CopyArguments
from .save_guard import SaveGuard, Stopped
from .saving import Save


def send_variables(shell: Any, arguments: CopyArguments) -> None:
    """The answer is the last part, as the person's display settings could change a result."""
    bindings = Bindings(shell)
    guard = SaveGuard(sys.maxsize)
    save = Save(bindings, guard, arguments["max_bytes"], True, [])
    interrupt_handler = signal.getsignal(signal.SIGINT)
    try:
        with contextlib.suppress(Stopped), guard.connected(arguments["socket"]):
            answer = _answer(save, bindings.variables(), arguments["names"])
            save.send_answer(json.dumps(answer).encode())
    finally:
        signal.signal(signal.SIGINT, interrupt_handler)


def _answer(save: Save, variables: dict[str, Any], names: list[str]) -> CopyAnswer:
    absent = [name for name in names if name not in variables]
    if absent or not names:
        # The modules that it has imported are the least likely to be wanted.
        present = sorted(variables, key=lambda name: (type(variables[name]) is type(sys), name))
        return CopyAnswer(
            outcome="absent", absent=absent, names=present[:MAX_LISTED_NAMES], count=len(present)
        )
    try:
        saved = save.copy({name: variables[name] for name in names})
    except TooLarge:
        return CopyAnswer(outcome="too_large")
    return CopyAnswer(outcome="saved", manifest=saved["manifest"])
