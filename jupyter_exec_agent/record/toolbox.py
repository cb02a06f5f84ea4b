"""The store's tables for the toolbox: tool calls, mail, and the states that sessions report."""

from .. import models
from .store import Store

USER = "user"
"""The mail address of the person. Every other address is a session's id."""


class ToolCallTable:
    """Reads and writes what code does through tools: the calls, and the mail and states they set.

    A method that returns pairs gives each row's sequence number, as a cursor for paging.
    """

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
        """Mail is stored under its recipient, or under its sender if it is for the user."""
        self._store.write(
            "INSERT INTO mail (session_id, with_user, unread, record) VALUES (?, ?, ?, ?)",
            mail.sender if mail.to == USER else mail.to,
            USER in (mail.sender, mail.to),
            mail.to != USER,
            mail.model_dump_json(),
        )

    def unread_count(self, session_id: str) -> int:
        return self._count_mail("session_id = ? AND unread", session_id)

    def take_unread(self, session_id: str, limit: int) -> list[models.Mail]:
        """Return the oldest unread mail, and mark it as read."""
        rows = self._select_mail(
            "session_id = ? AND unread ORDER BY seq LIMIT ?", session_id, limit
        )
        if rows:
            sql = "UPDATE mail SET unread = 0 WHERE session_id = ? AND unread AND seq <= ?"
            self._store.write(sql, session_id, rows[-1][0])
        return [mail for _, mail in rows]

    def latest_received(self, session_id: str, limit: int) -> list[models.Mail]:
        """The latest mail to a session, read or not, oldest first."""
        where = (
            "session_id = ? AND json_extract(record, '$.to') = session_id ORDER BY seq DESC LIMIT ?"
        )
        return [mail for _, mail in reversed(self._select_mail(where, session_id, limit))]

    def user_mail(self, session_id: str, before: int, limit: int) -> list[tuple[int, models.Mail]]:
        """The mail between a session and the user, newest first."""
        where = "session_id = ? AND with_user = 1 AND seq < ? ORDER BY seq DESC LIMIT ?"
        return self._select_mail(where, session_id, before, limit)

    def user_mail_count(self, session_id: str) -> int:
        return self._count_mail("session_id = ? AND with_user = 1", session_id)

    def stated_state(self, session_id: str) -> str | None:
        """The state that a session last reported about itself."""
        rows = self._store.query("SELECT state FROM stated WHERE session_id = ?", session_id)
        return (rows[0][0] or None) if rows else None

    def set_stated_state(self, session_id: str, state: str) -> None:
        self._store.write("INSERT OR REPLACE INTO stated VALUES (?, ?)", session_id, state)

    def _count_mail(self, where: str, *values: object) -> int:
        rows = self._store.query(f"SELECT count(*) FROM mail WHERE {where}", *values)
        return int(rows[0][0])

    def _select_mail(self, where: str, *values: object) -> list[tuple[int, models.Mail]]:
        rows = self._store.query(f"SELECT seq, record FROM mail WHERE {where}", *values)
        return [(seq, models.Mail.model_validate_json(record)) for seq, record in rows]
