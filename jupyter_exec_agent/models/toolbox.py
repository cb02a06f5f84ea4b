"""Tools that confined code calls, and the mail between sessions."""

from datetime import datetime
from typing import Literal

from .base import Model, Page


class ToolCall(Model):
    """One tool call made by a run's code. Its arguments and its result are never recorded."""

    name: str
    started_at: datetime
    duration_ms: int
    sent_bytes: int
    received_bytes: int
    outcome: Literal["ok", "failed", "timeout", "refused", "cancelled"]


class ToolCallList(Page):
    """A page of tool calls."""

    tool_calls: list[ToolCall]


class ToolUse(Model):
    """Totals over a run's calls to one tool."""

    name: str
    calls: int = 0
    failures: int = 0
    duration_ms: int = 0
    sent_bytes: int = 0
    received_bytes: int = 0


class Mail(Model):
    """A message from a session or the user to another."""

    message_id: str
    sender: str
    """A session's id, or `user`. The server sets it."""
    sender_name: str | None
    to: str
    """A session's id, or `user`."""
    subject: str
    body: str
    type: str
    sent_at: datetime


class MailList(Page):
    """A page of messages."""

    messages: list[Mail]
