"""Fits an ipykernel for an agent: nothing waits for a terminal, and no run ends the kernel."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import logging
import os
import re
import sys
import warnings
from typing import Any, NoReturn

from IPython.core.error import StdinNotImplementedError
from IPython.core.getipython import get_ipython

from . import KEY, displays, packages
from .parents import ParentTracker
from .publisher import OutputPublisher
from .runner import Runner
from .shell import ShellExit
from .streams import Streams

_QUIET = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "false",
    "GIT_EDITOR": "false",
    "VISUAL": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "PIP_NO_INPUT": "1",
    "PYTHONUNBUFFERED": "1",
}


def install(options: dict[str, Any]) -> Runner:
    shell: Any = get_ipython()
    kernel = shell.kernel
    origins = ParentTracker()
    outbox = OutputPublisher(kernel, options["crash_log"], options["bytes_per_second"])
    streams = Streams(outbox, origins, options["crash_log"])
    displays.route(kernel, outbox, streams, origins, options["max_display_bytes"])
    runner = Runner(kernel, outbox, streams, origins)

    def on_acknowledge(stream: Any, ident: Any, message: dict[str, Any]) -> None:
        outbox.acknowledge(message["content"]["sent"])

    kernel.control_handlers[f"{KEY}_acknowledge"] = on_acknowledge
    kernel._execute_sleep = 0  # a pause for output to go first; we wait for `idle`

    os.environ.update({**_QUIET, **options["env"]})
    for name in ("FORCE_COLOR", "CLICOLOR_FORCE"):  # colour codes would spoil pipes in a shell
        os.environ.pop(name, None)
    faulthandler.enable(file=2, all_threads=False)
    if options["packages"]:
        packages.use_overlay(options["packages"])
    _tame(shell, runner)
    _keep_code_as_sent(shell, runner)
    _route_shell_code(shell, runner)
    return runner


def preload(modules: list[str]) -> None:
    for module in modules:
        importlib.import_module(module)


def _tame(shell: Any, runner: Runner) -> None:
    def leave(code: Any = None) -> NoReturn:
        raise SystemExit(code)

    def no_debugger(*args: Any, **kwargs: Any) -> None:
        if runner.request is not None:
            raise StdinNotImplementedError
        sys.__breakpointhook__(*args, **kwargs)

    def replace_exit() -> None:
        for namespace in (shell.user_ns, shell.user_ns_hidden):
            namespace.update(exit=leave, quit=leave)

    def init_namespace(original: Any = shell.init_user_ns) -> None:  # as `%reset` does
        original()
        replace_exit()

    replace_exit()
    shell.init_user_ns = init_namespace
    warnings.filterwarnings("ignore", "To exit: use")
    warnings.filterwarnings("ignore", "Output cache limit")
    # Else several debug records are built for each request, and no handler takes them.
    log = shell.kernel.log
    log.setLevel(max(log.level, min((handler.level for handler in log.handlers), default=0)))
    for name in ("Comm", "ipykernel.comm"):  # Lab probes for widgets whenever a console attaches
        logging.getLogger(name).addFilter(lambda entry: "No such comm" not in str(entry.msg))
    sys.breakpointhook = no_debugger
    # IPython keeps a copy of all output and formats each traceback twice, for `%notebook`.
    shell._tee = lambda channel: contextlib.nullcontext()
    shell._format_exception_for_storage = lambda error: {
        "ename": type(error).__name__,
        "evalue": "",
        "traceback": [],
    }


def _keep_code_as_sent(shell: Any, runner: Runner) -> None:
    """IPython tidies pasted code, which also changes strings that hold `>>>` or blank lines."""
    transforms = shell.input_transformer_manager.cleanup_transforms
    originals = list(transforms)

    def tidy(lines: list[str]) -> list[str]:
        first = next((line for line in lines if line.strip() and line[0] != "#"), "")
        is_pasted = re.match(r"\s|>>>|In \[", first) or (first[:2] == "%%" and first != lines[0])
        if runner.request is None or is_pasted:
            for transform in originals:
                lines = transform(lines)
        return lines

    transforms[:] = [tidy]


def _route_shell_code(shell: Any, runner: Runner) -> None:
    """IPython's own `!` runs behind a pseudo-terminal, where a prompt waits for ever."""
    script_magic = shell.find_cell_magic("bash")

    def bash(line: str, cell: str) -> Any:
        if line.strip():
            return script_magic(line, cell)
        # The request holds the code as it was sent. IPython has tidied `cell`.
        status = runner.bash.run((runner.request or {}).get("script", cell))
        if status:
            raise ShellExit(status)
        return None

    def system(command: str) -> None:
        command = shell.var_expand(command, depth=1)
        status = shell.user_ns["_exit_code"] = runner.bash.call(["bash", "-c", command])
        if status and runner.request is not None:  # as in a notebook, the code goes on
            runner.state.failed_command = ShellExit(status, f"`{command[:200]}`")

    shell.register_magic_function(bash, "cell", "bash")
    if os.name == "posix":
        shell.system = system
