"""What waits for the person who watches."""

from datetime import datetime
from typing import Literal

from .base import Model, Page

AttentionKind = Literal["message", "job", "task", "access"]


class AttentionItem(Model):
    """A message, an access request, or a job or task that has ended, not yet seen by the person."""

    item_id: str
    """The id of the message, the request, the job or the task."""
    kind: AttentionKind
    """Later releases may add kinds."""
    session_id: str
    session_name: str | None = None
    title: str
    """One line: a message's subject or start, what is asked for, or a job's or task's text."""
    status: str | None
    """How the job or the task ended."""
    created_at: datetime


class AttentionList(Page):
    """A page of what waits for the person."""

    items: list[AttentionItem]
    total: int
