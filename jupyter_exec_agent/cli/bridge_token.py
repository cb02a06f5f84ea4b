"""The agent token with which the stdio bridge forwards a model's calls."""

import contextlib
import os
import threading
from typing import NamedTuple

from ..errors import ExecAgentError, Forbidden
from .upstream import Upstream

# A bridge that is killed cannot revoke its token.
_LIFETIME_SECS = 86400
_REVOKE_TIMEOUT_SECS = 2


class _Token(NamedTuple):
    server: Upstream
    secret: str
    id: str | None
    """None for the token that the bridge was given."""


class BridgeToken:
    """Made at the first call, so that a client that only connects leaves none. It blocks."""

    def __init__(self) -> None:
        self._token: _Token | None = None
        self._lock = threading.Lock()

    def get(self, server: Upstream) -> str:
        """An agent token, or else the token that the bridge was given.

        None can be made with an agent's or a reader's token, by an older server, or on a full disk.
        """
        with self._lock:
            if self._token is None or self._token.server is not server:
                self._token = None
                body = {
                    "name": f"MCP bridge (process {os.getpid()})",
                    "expires_in_secs": _LIFETIME_SECS,
                    "all_sessions": True,
                }
                try:
                    made = server.call("POST", "/tokens", body)
                    self._token = _Token(server, made["token"], made["token_id"])
                except Forbidden:  # asking again before each call would only slow it
                    self._token = _Token(server, server.address.token, None)
                except ExecAgentError:
                    return server.address.token
            return self._token.secret

    def forget(self) -> None:
        self._token = None

    def close(self) -> None:
        token = self._token
        if token and token.id and not token.server.is_closed:
            with contextlib.suppress(ExecAgentError):
                token.server.call("DELETE", f"/tokens/{token.id}", None, _REVOKE_TIMEOUT_SECS)
