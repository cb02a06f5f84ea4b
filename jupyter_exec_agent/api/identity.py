"""Recognises an agent token. Only our REST and MCP handlers do, so it opens nothing else."""

from jupyter_server.auth import IdentityProvider, User
from tornado import httputil, web

from ..access import tokens
from ..service import Service


def agent_token_in(headers: httputil.HTTPHeaders) -> str | None:
    match = IdentityProvider.auth_header_pat.match(headers.get("Authorization", ""))
    return match[2] if match and match[2].startswith(tokens.PREFIX) else None


class AgentIdentityProvider(IdentityProvider):
    """Stands in for Jupyter's during one request. It reads no login cookie, and sets none."""

    _user: User | None = None

    async def authenticate(self, service: Service, token: str) -> tokens.TokenRecord:
        """Raises `Forbidden`. The token acts as the user who made it."""
        if not service.has_record:
            raise tokens.unknown_token()
        record = (await service.managers()).access.tokens.authenticate(token)
        self._user = User(record.created_by or record.name)
        return record

    def get_user(self, handler: web.RequestHandler) -> User | None:
        return self._user

    def is_token_authenticated(self, handler: web.RequestHandler) -> bool:
        return True
