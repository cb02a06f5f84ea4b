"""Agent tokens. Only their hashes are stored."""

import contextlib
import hashlib
import secrets
from dataclasses import dataclass
from datetime import timedelta

from ..errors import Forbidden, NotFound, StorageUnavailable
from ..models import AgentToken, NewAgentToken
from ..models.base import now
from ..record.store import Store

PREFIX = "exec-agent-token-"
"""Tells an agent token from one of Jupyter's, without a look at the store."""
_DAYS_KEPT = 30
_NEW_TOKEN_HINT = "The person can make one with `jupyter exec-agent token create NAME`."


class TokenRecord(AgentToken):
    """What is stored about a token. It is a released format."""

    permissions: list[str]
    """What its maker was allowed, each as an action and a resource. It is never allowed more."""
    has_plain_user: bool
    """Whether the authorizer knew its maker by name alone, and so can be asked again."""
    is_revoked: bool = False

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= now()


@dataclass(frozen=True)
class TokenMaker:
    """The user who makes a token. See `TokenRecord`."""

    name: str | None
    permissions: list[str]
    is_plain_user: bool


class AgentTokens:
    """Makes, recognises and revokes tokens. They are random, so a plain hash hides them."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def create(
        self, name: str, maker: TokenMaker, expires_in_secs: float | None, all_sessions: bool
    ) -> NewAgentToken:
        token = PREFIX + secrets.token_hex(24)
        created_at = now()
        record = TokenRecord(
            token_id=f"token-{secrets.token_hex(6)}",
            name=name,
            all_sessions=all_sessions,
            created_by=maker.name,
            created_at=created_at,
            expires_at=created_at + timedelta(seconds=expires_in_secs) if expires_in_secs else None,
            permissions=maker.permissions,
            has_plain_user=maker.is_plain_user,
        )
        sql = "INSERT INTO tokens (id, hash, record) VALUES (?, ?, ?)"
        self._store.write(sql, record.token_id, _hash(token), record.model_dump_json())
        self._forget_expired()
        return NewAgentToken(**record.model_dump(), token=token)

    def authenticate(self, token: str) -> TokenRecord:
        found = self._select("hash = ?", _hash(token))
        if not found:
            raise unknown_token()
        _, record = found[0]
        if record.is_revoked:
            message = "This agent token has been revoked."
            raise Forbidden(message, _NEW_TOKEN_HINT, {"token": "revoked"})
        if record.has_expired:
            raise Forbidden("This agent token has expired.", _NEW_TOKEN_HINT, {"token": "expired"})
        return record

    def valid(self, before: int) -> list[tuple[int, TokenRecord]]:
        """With their sequence numbers, newest first, from the one below `before`."""
        found = self._select("seq < ? ORDER BY seq DESC", before)
        return [(seq, each) for seq, each in found if not (each.is_revoked or each.has_expired)]

    def revoke(self, token_id: str) -> None:
        """Its row stays, so that its holder can be told why it is refused."""
        found = self._select("id = ?", token_id)
        if not found or found[0][1].is_revoked:
            raise NotFound(f"There is no token {token_id!r}.", "List the tokens.")
        record = found[0][1].model_copy(update={"is_revoked": True})
        sql = "UPDATE tokens SET record = ? WHERE id = ?"
        self._store.write_urgently((sql, (record.model_dump_json(), token_id)))

    def _forget_expired(self) -> None:
        expired_days_ago = "julianday() - julianday(json_extract(record, '$.expires_at'))"
        with contextlib.suppress(StorageUnavailable):
            self._store.write(f"DELETE FROM tokens WHERE {expired_days_ago} > ?", _DAYS_KEPT)

    def _select(self, where: str, *values: object) -> list[tuple[int, TokenRecord]]:
        rows = self._store.query(f"SELECT seq, record FROM tokens WHERE {where}", *values)
        return [(seq, TokenRecord.model_validate_json(record)) for seq, record in rows]


def unknown_token() -> Forbidden:
    message = "This server knows no such agent token."
    return Forbidden(message, _NEW_TOKEN_HINT, {"token": "unknown"})


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
