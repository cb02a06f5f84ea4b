"""Checks that a new local kernel is confined, answers, and runs the Python that it should."""

import ast
import asyncio
import contextlib
import json
import re
import time

import psutil

from ..errors import IsolationUnavailable, KernelUnavailable
from ..sandbox.diagnosis import StartDiagnosis
from .kernel import Kernel
from .local import LocalKernel
from .processes import cpu_secs

_MAX_IDLE_SECS = 5
_IDLE_CHECK_SECS = 0.5
_IDLE_CPU_SECS = 0.015
"""A kernel that uses no more CPU time than this between two checks is idle."""
_TCP_REMEDY = "install bubblewrap, which gives a kernel TCP ports of its own, or set allow_network"
_MENTIONS_TRANSPORT = re.compile(r"\b(ipc|tcp)\b", re.IGNORECASE)


def require_confined(kernel: Kernel) -> LocalKernel:
    """Raise unless our provisioner started it. A customized kernel manager may have ignored it."""
    if not isinstance(kernel, LocalKernel) or not kernel.provisioner.runs_our_command:
        raise IsolationUnavailable(
            "The server's kernel manager did not start the kernel through this extension, so it "
            "was not confined. It has been stopped, and no code was sent to it.",
            "The owner can use Jupyter's own kernel manager, or report this with the versions of "
            "jupyter_client and jupyter_server.",
        )
    return kernel


async def wait_for_local(kernel: LocalKernel, kernel_name: str) -> None:
    """Wait for a local kernel's first answer. Raises with the remedy if it cannot be used."""
    plan = kernel.provisioner.plan
    is_confined = plan.confinement.backend.confines
    diagnosis = StartDiagnosis(
        kernel_name,
        plan.command,
        plan.policy if is_confined else None,
        plan.confinement.secrets,
    )
    may_lack_ipc = plan.transport == "ipc" and not plan.command.dependencies.has_ipc
    try:
        if may_lack_ipc:
            await _wait_for_ready_unless_idle(kernel)
        else:
            await kernel.wait_for_ready()
    except KernelUnavailable as error:
        explained = await asyncio.to_thread(diagnosis.failure, error, error.message)
        if not explained and plan.transport == "ipc" and not kernel.provisioner.has_ipc_sockets:
            explained = _transport_failure(kernel_name, error, may_lack_ipc)
        raise explained or error from None
    if plan.command.is_wrapped and (prefix_and_path := await _ask_prefix_and_path(kernel)):
        printed = kernel.crash_log.console_text() if kernel.crash_log else ""
        if refusal := await asyncio.to_thread(diagnosis.wrong_python, *prefix_and_path, printed):
            raise refusal


def _transport_failure(
    kernel_name: str, error: KernelUnavailable, may_lack_ipc: bool
) -> KernelUnavailable | None:
    """A better error for a kernel that was to use IPC, and failed before it opened a socket."""
    if _MENTIONS_TRANSPORT.search(error.message):
        return KernelUnavailable(
            f"The kernel {kernel_name!r} cannot be confined: it did not open the IPC transport "
            f"(Unix sockets), and the sandbox has no network for TCP. {error.message}",
            f"The owner can {_TCP_REMEDY}." if may_lack_ipc else "The owner can let it use IPC.",
        )
    if may_lack_ipc:
        return KernelUnavailable(
            error.message,
            "Check that it starts in a notebook. If it does, it may lack the IPC transport, "
            f"which Landlock needs. The owner can then {_TCP_REMEDY}.",
        )
    return None


async def _wait_for_ready_unless_idle(kernel: LocalKernel) -> None:
    """Give up on a kernel that goes idle with no IPC socket: it may be waiting on TCP for ever."""
    provisioner = kernel.provisioner
    ready_task = asyncio.create_task(kernel.wait_for_ready())
    cpu_secs_before = 0.0
    busy_at = time.monotonic()
    try:
        while True:
            await asyncio.wait([ready_task], timeout=_IDLE_CHECK_SECS)
            if ready_task.done() or provisioner.has_ipc_sockets:
                break
            cpu_secs_now = await asyncio.to_thread(_cpu_secs_beneath, provisioner.pid)
            if abs(cpu_secs_now - cpu_secs_before) > _IDLE_CPU_SECS:
                busy_at = time.monotonic()
            elif time.monotonic() - busy_at > _MAX_IDLE_SECS:
                raise KernelUnavailable(
                    f"It was idle for {_MAX_IDLE_SECS} s without opening its IPC sockets.", ""
                )
            cpu_secs_before = cpu_secs_now
        await ready_task
    finally:
        ready_task.cancel()
        await asyncio.gather(ready_task, return_exceptions=True)


def _cpu_secs_beneath(pid: int | None) -> float:
    with contextlib.suppress(psutil.Error):
        return sum(map(cpu_secs, psutil.Process(pid).children(recursive=True)))
    return 0.0


async def _ask_prefix_and_path(kernel: Kernel) -> tuple[str, str] | None:
    """The kernel's `sys.prefix` and PATH, or None if it does not tell them."""
    facts = "[__import__('sys').prefix, __import__('os').environ.get('PATH', '')]"
    expressions = {"facts": f"__import__('json').dumps({facts})"}
    request = {"code": "", "silent": True, "store_history": False, "user_expressions": expressions}
    reply = await kernel.ask("execute_request", request)
    with contextlib.suppress(KeyError, TypeError, ValueError, SyntaxError):
        repr_of_json = reply.content["user_expressions"]["facts"]["data"]["text/plain"]
        prefix, path = json.loads(ast.literal_eval(repr_of_json))
        return prefix, path
    return None
