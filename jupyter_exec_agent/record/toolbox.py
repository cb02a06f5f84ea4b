"""The store's tables of tool calls, mail and stated states."""

from .. import models
from .store import Store

USER = "user"


class ToolCallTable:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add_call(self, run_id: str, call: models.ToolCall) -> None:
        self._store.write(
            "INSERT INTO tool_calls (run_id, record) VALUES (?, ?)", run_id, call.model_dump_json()
        )

    def calls(self, run_id: str, after: int, limit: int) -> list[tuple[int, models.ToolCall]]:
        sql = "SELECT seq, record FROM tool_calls WHERE run_id = ? AND seq > ? ORDER BY seq LIMIT ?"
        rows = self._store.query(sql, run_id, after, limit)
        return [(seq, models.ToolCall.model_validate_json(record)) for seq, record in rows]

    def add_mail(self, mail: models.Mail) -> None:
        """It is kept with the session that it is for, or that sent it to the user."""
        self._store.write(
            "INSERT INTO mail (session_id, with_user, unread, record) VALUES (?, ?, ?, ?)",
            mail.sender if mail.to == USER else mail.to,
            USER in (mail.sender, mail.to),
            mail.to != USER,
            mail.model_dump_json(),
        )

    def unread_count(self, session_id: str) -> int:
        return self._count("session_id = ? AND unread", session_id)

    def take_unread(self, session_id: str, limit: int) -> list[models.Mail]:
        """The oldest first. They count as read from now."""
        found = self._mail("session_id = ? AND unread ORDER BY seq LIMIT ?", session_id, limit)
        if found:
            sql = "UPDATE mail SET unread = 0 WHERE session_id = ? AND unread AND seq <= ?"
            self._store.write(sql, session_id, found[-1][0])
        return [mail for _, mail in found]

    def latest_received(self, session_id: str, limit: int) -> list[models.Mail]:
        where = (
            "session_id = ? AND json_extract(record, '$.to') = session_id ORDER BY seq DESC LIMIT ?"
        )
        return [mail for _, mail in reversed(self._mail(where, session_id, limit))]

    def with_user(self, session_id: str, before: int, limit: int) -> list[tuple[int, models.Mail]]:
        where = "session_id = ? AND with_user = 1 AND seq < ? ORDER BY seq DESC LIMIT ?"
        return self._mail(where, session_id, before, limit)

    def with_user_count(self, session_id: str) -> int:
        return self._count("session_id = ? AND with_user = 1", session_id)

    def stated(self, session_id: str) -> str | None:
        rows = self._store.query("SELECT state FROM stated WHERE session_id = ?", session_id)
        return (rows[0][0] or None) if rows else None

    def set_stated(self, session_id: str, state: str) -> None:
        self._store.write("INSERT OR REPLACE INTO stated VALUES (?, ?)", session_id, state)

    def _count(self, where: str, *values: object) -> int:
        return int(self._store.query(f"SELECT count(*) FROM mail WHERE {where}", *values)[0][0])

    def _mail(self, where: str, *values: object) -> list[tuple[int, models.Mail]]:
        rows = self._store.query(f"SELECT seq, record FROM mail WHERE {where}", *values)
        return [(seq, models.Mail.model_validate_json(record)) for seq, record in rows]
