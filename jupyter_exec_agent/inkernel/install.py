"""Builds our parts in a running ipykernel, and connects them to it."""

from __future__ import annotations

import faulthandler
import importlib
import os
import sys
from typing import Any

from IPython.core.getipython import get_ipython

from . import (
    chart_scripts,
    libraries,
    magics,
    packages,
    patches,
    rich_results,
    spawning,
    unattended,
)
from .bash import Bash
from .cells import CellObserver
from .checkpoints import Checkpoints
from .displays import DisplayRouter
from .event_loop import ScriptLoop
from .figures import FigureObserver
from .modules import ModuleWatcher
from .parents import ParentTracker
from .protocol import ACKNOWLEDGE, InstallOptions
from .publisher import OutputPublisher
from .request import CurrentRequest
from .runner import Runner
from .streams import Streams
from .subshells import Subshells
from .tables import TableObserver


def install(options: InstallOptions) -> Runner:
    """The server calls this once in each Python kernel, before the first run."""
    shell: Any = get_ipython()
    kernel = shell.kernel

    # Output. The publisher comes before the router, so that it gets the unpatched `send`.
    parents = ParentTracker()
    patches.observe_shutdown(kernel, parents.on_shutdown)
    publisher = OutputPublisher(
        kernel.session.send, kernel.iopub_socket, options["crash_log"], options["bytes_per_second"]
    )
    patches.add_control_handler(kernel, ACKNOWLEDGE, publisher.acknowledge)
    streams = Streams(publisher, parents, options["crash_log"])
    DisplayRouter(kernel, publisher, streams, parents, options["max_display_bytes"])

    # Requests
    subshells = Subshells(kernel)
    current = CurrentRequest(subshells)
    bash = Bash(streams)
    figures = FigureObserver(shell, current)
    folders = options["checkpoints"]
    modules = ModuleWatcher(shell)
    checkpoints = Checkpoints(kernel, bash, streams, modules, folders) if folders else None
    runner = Runner(
        kernel, current, subshells, publisher, streams, parents, bash, figures, modules, checkpoints
    )
    CellObserver(shell, current, subshells)
    magics.route_shell_code(shell, current, bash)
    libraries.observe(shell)
    if options["chart_scripts"]:
        chart_scripts.copy_on_import(options["chart_scripts"])
    rich_results.display_result_variables(shell, current)
    TableObserver(shell, current)

    # Code that was written as a script
    patches.replace_arguments(["script.py"])
    ScriptLoop(shell, current)
    spawning.refuse_unimportable_work()

    # The environment
    unattended.avoid_prompts(current)
    unattended.keep_exit_from_ending_kernel(shell)
    os.environ.update(options["env"])
    for name in ("FORCE_COLOR", "CLICOLOR_FORCE"):  # colour codes would spoil pipes in a shell
        os.environ.pop(name, None)
    faulthandler.enable(file=2, all_threads=False)
    if options["packages"]:
        packages.use_overlay(shell, options["packages"])
    if options["library"]:
        _use_grants(shell, options["library"])

    # Work and messages of upstream's that are of no use here
    patches.skip_pause_before_reply(kernel)
    patches.skip_unused_log_records(kernel)
    patches.skip_output_history(shell)
    patches.skip_traceback_history(shell)
    patches.silence_interactive_warnings()
    patches.silence_missing_comm_errors()
    return runner


def _use_grants(shell: Any, library: str) -> None:
    """`sitecustomize.py` does this too, unless a wrapper has reset PYTHONPATH."""
    sys.path.insert(0, library)
    try:
        importlib.import_module("exec_agent_sockets").install()
        patches.add_pre_execute_hook(shell, importlib.import_module("exec_agent_packages").refresh)
    finally:
        sys.path.remove(library)


def preload(modules: list[str]) -> None:
    """Import modules without putting them in the user's namespace."""
    for module in modules:
        importlib.import_module(module)
