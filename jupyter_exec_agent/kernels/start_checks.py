"""Checks that a kernel which has just started is the one that its session will be told it has."""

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
from .provisioner import ConfinedProvisioner

_IDLE_SECS = 5
_TCP_REMEDY = "install bubblewrap, which gives a kernel TCP ports of its own, or set allow_network"
_ABOUT_TRANSPORT = re.compile(r"\b(ipc|tcp)\b", re.IGNORECASE)


def require_confined(kernel: Kernel) -> LocalKernel:
    if not isinstance(kernel, LocalKernel) or not kernel.provisioner.runs_our_command:
        raise IsolationUnavailable(
            "The server's kernel manager did not start the kernel through this extension, so it "
            "was not confined. It has been stopped, and no code was sent to it.",
            "The owner can use Jupyter's own kernel manager, or report this with the versions of "
            "jupyter_client and jupyter_server.",
        )
    return kernel


async def wait_for_local(kernel: Kernel, kernel_name: str) -> None:
    """Wait for a local kernel's first answer. Raises with the remedy if it cannot be used."""
    kernel = require_confined(kernel)
    provisioner = kernel.provisioner
    launch = provisioner.launch
    is_confined = launch.confinement.isolation.backend != "none"
    diagnosis = StartDiagnosis(
        kernel_name,
        launch.command,
        launch.policy if is_confined else None,
        launch.confinement.secrets,
    )
    may_lack_ipc = launch.transport == "ipc" and not launch.command.found.has_ipc
    try:
        await (_greet_or_give_up(kernel, provisioner) if may_lack_ipc else kernel.wait_for_ready())
    except KernelUnavailable as error:
        better = await asyncio.to_thread(diagnosis.failure, error, error.message)
        if launch.transport == "ipc" and not provisioner.has_sockets:
            better = better or _transport_failure(kernel_name, error, may_lack_ipc)
        raise better or error from None
    if launch.command.is_wrapped and (python := await _prefix_and_path(kernel)):
        printed = kernel.crash_log.console_text() if kernel.crash_log else ""
        if refusal := await asyncio.to_thread(diagnosis.wrong_python, *python, printed):
            raise refusal


def _transport_failure(
    kernel_name: str, error: KernelUnavailable, may_lack_ipc: bool
) -> KernelUnavailable | None:
    """For a kernel that was to use IPC, and ended before it had opened a socket."""
    if _ABOUT_TRANSPORT.search(error.message):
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


async def _greet_or_give_up(kernel: Kernel, provisioner: ConfinedProvisioner) -> None:
    """A kernel that does not know IPC may wait for ever on some other address."""
    greeting = asyncio.create_task(kernel.wait_for_ready())
    try:
        used, busy_at = 0.0, time.monotonic()
        while not (await asyncio.wait([greeting], timeout=0.5))[0] and not provisioner.has_sockets:
            before, used = used, await asyncio.to_thread(_cpu_secs, provisioner.pid)
            if abs(used - before) > 0.015:
                busy_at = time.monotonic()
            elif time.monotonic() - busy_at > _IDLE_SECS:
                raise KernelUnavailable(
                    f"It was idle for {_IDLE_SECS} s without opening its IPC sockets.", ""
                )
        await greeting
    finally:
        greeting.cancel()
        await asyncio.gather(greeting, return_exceptions=True)


def _cpu_secs(pid: int | None) -> float:
    with contextlib.suppress(psutil.Error):
        return sum(sum(child.cpu_times()[:4]) for child in psutil.Process(pid).children(True))
    return 0.0


async def _prefix_and_path(kernel: Kernel) -> tuple[str, str] | None:
    """Its `sys.prefix` and PATH."""
    facts = "[__import__('sys').prefix, __import__('os').environ.get('PATH', '')]"
    question = {"facts": f"__import__('json').dumps({facts})"}
    request = {"code": "", "silent": True, "store_history": False, "user_expressions": question}
    reply = await kernel.ask("execute_request", request)
    with contextlib.suppress(KeyError, TypeError, ValueError, SyntaxError):
        answer = reply.content["user_expressions"]["facts"]["data"]["text/plain"]
        prefix, path = json.loads(ast.literal_eval(answer))
        return prefix, path
    return None


async def enter_session(kernel: Kernel) -> None:
    """The last step of a start: from here on, the kernel can import the workspace's modules."""
    if isinstance(kernel, LocalKernel) and kernel.provisioner.startup_code:
        reply = (await kernel.run_silently(kernel.provisioner.startup_code)).content
        if reply.get("status") != "ok":
            raise KernelUnavailable(
                f"The kernel could not enter the session's folder: {reply.get('evalue')}",
                "Choose another cwd, or correct the folder's permissions.",
            )
