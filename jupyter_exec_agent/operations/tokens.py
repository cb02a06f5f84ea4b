"""Operations that make, list and revoke agent tokens."""

from typing import Annotated

from pydantic import Field

from .. import models
from .arguments import Arguments, Label, Name
from .paging import PageArguments
from .table import Call, operation


class CreateTokenArguments(Arguments):
    """Arguments of `create_token`."""

    name: Label
    """Whose it is. The person sees it beside each request."""
    expires_in_secs: Annotated[float, Field(gt=0, le=1e9)] | None = None
    """By default it lasts until it is revoked."""
    all_sessions: bool = False
    """Whether it sees every session, and not only those that it makes."""


class ListTokensArguments(PageArguments):
    """Arguments of `list_tokens`."""


class RevokeTokenArguments(Arguments):
    """Arguments of `revoke_token`."""

    token_id: Name


@operation("POST /tokens", action="execute", status=201, tool=False, person_only=True)
async def create_token(call: Call, arguments: CreateTokenArguments) -> models.NewAgentToken:
    """Make a token for an agent. It opens only this extension's routes, and decides nothing."""
    assert call.describe_user is not None
    maker = await call.describe_user()
    tokens = (await call.service.managers()).access.tokens
    return tokens.create(arguments.name, maker, arguments.expires_in_secs, arguments.all_sessions)


@operation("GET /tokens", tool=False, person_only=True)
async def list_tokens(call: Call, arguments: ListTokensArguments) -> models.AgentTokenList:
    """The agent tokens that are valid, newest first."""
    if not call.service.has_record:
        return models.AgentTokenList(tokens=[])
    tokens = (await call.service.managers()).access.tokens
    page, cursor = arguments.page(tokens.valid(arguments.before))
    views = [models.AgentToken(**token.model_dump()) for token in page]
    return models.AgentTokenList(tokens=views, next_cursor=cursor)


@operation("DELETE /tokens/{token_id}", action="execute", status=204, tool=False, person_only=True)
async def revoke_token(call: Call, arguments: RevokeTokenArguments) -> None:
    """Refuse a token from now on. Its sessions and their runs go on."""
    (await call.service.managers()).access.tokens.revoke(arguments.token_id)
