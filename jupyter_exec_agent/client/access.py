"""The client's calls on access requests, grants and agent tokens."""

import json
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote

from .. import models
from .calls import POLL_WAIT_SECS, given

if TYPE_CHECKING:
    from .client import Client

_APPLYING_POLL_SECS = 1


class Access:
    """Get it from `Client.access`. With an agent token, it can only read requests and grants."""

    def __init__(self, client: "Client") -> None:
        self._client = client

    def requests(
        self, status: str | None = None, *, session_id: str | None = None
    ) -> Iterator[models.AccessRequest]:
        """Newest first. `status` filters them, as in `"pending"`."""
        conditions = given(status=status, session_id=session_id)
        for item in self._client._get_all("/access-requests", "access_requests", **conditions):
            yield models.AccessRequest(**item)

    def request(self, request_id: str, wait_secs: float | None = 0) -> models.AccessRequest:
        """One request, after waiting this long for its final status. None waits until it has it."""
        while True:
            secs = POLL_WAIT_SECS if wait_secs is None else min(wait_secs, POLL_WAIT_SECS)
            reply = self._client._request(
                "GET", _path("access-requests", request_id), params={"wait_secs": str(secs)}
            )
            request = models.AccessRequest(**reply.json())
            if wait_secs is not None:
                wait_secs -= secs
            if request.status != "pending" or wait_secs == 0:
                return request

    def approve(
        self, request_id: str, scope: models.GrantScope = "session", *, note: str | None = None
    ) -> models.AccessRequest:
        """Returns once it has been applied, with the status `approved` or `failed`."""
        request = self._decide(request_id, approve=True, scope=scope, note=note)
        while request.status == "pending":
            time.sleep(_APPLYING_POLL_SECS)  # a call that waits would count as the agent's
            request = self.request(request_id)
        return request

    def deny(self, request_id: str, *, note: str | None = None) -> models.AccessRequest:
        """The agent gets the note."""
        return self._decide(request_id, approve=False, note=note)

    def grants(self, session_id: str | None = None) -> Iterator[models.Grant]:
        """Those that are in force, for one session or for any, newest first."""
        for item in self._client._get_all("/grants", "grants", **given(session_id=session_id)):
            yield models.Grant(**item)

    def revoke(self, grant_id: str) -> models.Revocation:
        """Connections are cut at once. A folder closes between two runs."""
        return models.Revocation(
            **self._client._request("DELETE", _path("grants", grant_id)).json()
        )

    def create_token(
        self, name: str, *, expires_in_secs: float | None = None, all_sessions: bool = False
    ) -> models.NewAgentToken:
        """A token for an agent. Only this reply has its secret."""
        body = {"name": name, "expires_in_secs": expires_in_secs, "all_sessions": all_sessions}
        reply = self._client._request("POST", "/tokens", content=json.dumps(body))
        return models.NewAgentToken(**reply.json())

    def tokens(self) -> Iterator[models.AgentToken]:
        """Those that are valid, newest first."""
        for item in self._client._get_all("/tokens", "tokens"):
            yield models.AgentToken(**item)

    def revoke_token(self, token_id: str) -> None:
        """Its sessions and their runs go on."""
        self._client._request("DELETE", _path("tokens", token_id))

    def _decide(self, request_id: str, **decision: object) -> models.AccessRequest:
        path = f"{_path('access-requests', request_id)}/decision"
        reply = self._client._request("POST", path, content=json.dumps(decision))
        return models.AccessRequest(**reply.json())


def _path(collection: str, item_id: str) -> str:
    return f"/{collection}/{quote(item_id, safe='')}"
