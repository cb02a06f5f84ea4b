"""Tools that confined code calls, and the mail between sessions."""

from datetime import datetime
from typing import Literal

from .base import Model, Page


class ToolCall(Model):
    """One call. What was sent and answered is never recorded."""

    name: str
    started_at: datetime
    duration_ms: int
    sent_bytes: int
    received_bytes: int
    outcome: Literal["ok", "failed", "timeout", "refused", "cancelled"]


class ToolCallList(Page):
    tool_calls: list[ToolCall]


class ToolUse(Model):
    """A run's calls of one tool, added up."""

    name: str
    calls: int = 0
    failures: int = 0
    duration_ms: int = 0
    sent_bytes: int = 0
    received_bytes: int = 0


class Mail(Model):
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
    messages: list[Mail]
