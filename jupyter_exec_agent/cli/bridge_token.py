"""The agent token with which the stdio bridge forwards a model's calls."""

import contextlib
import os
import threading

import httpx2

from .. import models
from ..client import Client
from ..errors import ExecAgentError

# A bridge that is killed cannot revoke its token.
_LIFETIME_SECS = 86400
_REVOKE_TIMEOUT_SECS = 2


class BridgeToken:
    """Made at the first call, so that a client that only connects leaves no record. It blocks."""

    def __init__(self) -> None:
        self._made: tuple[Client, models.NewAgentToken] | None = None
        self._lock = threading.Lock()

    def get(self, jupyter: Client) -> str:
        """An agent token, or else the token that the bridge was given.

        None can be made with an agent's or a reader's token, by an older server, or on a full disk.
        """
        with self._lock:
            if self._made is None or self._made[0] is not jupyter:
                self._made = None
                with contextlib.suppress(ExecAgentError):
                    token = jupyter.access.create_token(
                        f"MCP bridge (process {os.getpid()})",
                        expires_in_secs=_LIFETIME_SECS,
                        all_sessions=True,
                    )
                    self._made = jupyter, token
            return self._made[1].token if self._made else jupyter.token

    def forget(self) -> None:
        self._made = None

    def close(self) -> None:
        if self._made and not self._made[0]._http.is_closed:
            jupyter, token = self._made
            jupyter._http.timeout = httpx2.Timeout(_REVOKE_TIMEOUT_SECS)
            with contextlib.suppress(ExecAgentError):
                jupyter.access.revoke_token(token.token_id)
