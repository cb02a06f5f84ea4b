"""Operations on what waits for the person who watches."""

from typing import Annotated

from pydantic import Field

from .. import models
from .arguments import Arguments, Name
from .paging import PageArguments
from .table import Call, operation


class ListAttentionArguments(PageArguments):
    """Arguments of `list_attention`."""


class MarkSeenArguments(Arguments):
    """Arguments of `mark_seen`."""

    item_ids: Annotated[list[Name], Field(max_length=500)]


@operation("GET /attention", tool=False, person_only=True)
async def list_attention(call: Call, arguments: ListAttentionArguments) -> models.AttentionList:
    """The messages, access requests, and ended jobs and tasks that the person has not seen."""
    if not call.service.has_record:
        return models.AttentionList(items=[], total=0)
    attention = (await call.service.managers()).attention
    items, cursor = arguments.page(attention.page(arguments.before, arguments.fetch_count))
    return models.AttentionList(items=items, total=attention.count(), next_cursor=cursor)


@operation("POST /attention/seen", action="write", status=204, tool=False, person_only=True)
async def mark_seen(call: Call, arguments: MarkSeenArguments) -> None:
    """Take items off that list. An id that is not on it is ignored."""
    if call.service.has_record:
        (await call.service.managers()).attention.mark_seen(arguments.item_ids)
