"""Keeps a person's console on its session's kernel, where Jupyter would start an ordinary one."""

import re
from typing import Any

from ..service import Service

# The Lab plugin marks a session's console by giving it a path in this virtual folder. It has to be
# the folder that carries the id, because Lab requests a kernel under a random file name in it.
_CONSOLE_PATH = re.compile(r"agent-console-(session-\w+)/")


def redirect_kernel_starts(session_manager: Any, service: Service) -> None:
    """Make Jupyter's session manager give such a console the kernel of the agent's session.

    Jupyter starts a kernel for a console that is restarted after its kernel died, or that asks for
    a kernel which has just gone. That kernel would have the session's name, and be neither confined
    nor recorded.
    """
    start_ordinary_kernel = session_manager.start_kernel_for_session

    async def start_kernel(session_id: str, path: str | None, *args: Any, **kwargs: Any) -> str:
        match = _CONSOLE_PATH.match(str(path))
        if match is None:
            return str(await start_ordinary_kernel(session_id, path, *args, **kwargs))
        service.check_enabled()
        sessions = await service.sessions()
        session = sessions.get(match[1])
        kernel = session.slot.ready_kernel or await sessions.idle_kernel(session)
        return kernel.id

    session_manager.start_kernel_for_session = start_kernel
