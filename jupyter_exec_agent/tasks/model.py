"""Sends requests to the model through pydantic-ai, and retries those that fail transiently.

Only this module and `providers` need the `agent` extra. They are slow to import.
"""

import asyncio
import random
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple, Self

from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request

from ..errors import ModelNotConfigured
from ..outputs.bounds import one_line, valid_text
from ..settings import ExecAgentSettings
from .errors import TaskError
from .providers import KEY_VARIABLE, build_model

MAX_TRIES = 6
_FIRST_RETRY_DELAY_SECS = 0.5
_MAX_RETRY_DELAY_SECS = 120
_MAX_JITTER = 1.25
_MAX_RETRY_REASON_LENGTH = 120
_TRANSIENT_STATUSES = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.CONFLICT,
    HTTPStatus.TOO_MANY_REQUESTS,
)


class Reply(NamedTuple):
    """The model's answer to one request. A token count is 0 if the server did not report it."""

    text: str
    truncated: bool
    """Whether it stopped at the request's token limit."""
    input_tokens: int
    output_tokens: int


class ModelClient:
    """A client for the configured model. Constructing it blocks, as it imports libraries."""

    def __init__(self, settings: ExecAgentSettings) -> None:
        self._timeout_secs = settings.agent_reply_timeout_secs
        try:
            self._model = build_model(settings.agent_model, settings.agent_base_url)
        except (exceptions.UserError, ValueError) as error:
            raise ModelNotConfigured(
                f"The model {settings.agent_model!r} cannot be used: {error}",
                "The server's owner sets ExecAgentApp.agent_model to `provider:model`, with the "
                "provider's key in the server's environment, or to a bare name with "
                "ExecAgentApp.agent_base_url. Then they restart Jupyter.",
            ) from None
        client: Any = getattr(self._model, "client", None)
        self._api_key = getattr(client, "api_key", None)
        if hasattr(client, "max_retries"):
            client.max_retries = 0  # `ask` retries instead, so that the task shows and counts it
        _import_lazy_resources(client)

    async def __aenter__(self) -> Self:
        await self._model.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._model.__aexit__(None, None, None)

    async def ask(
        self,
        system_prompt: str,
        turns: Sequence[str],
        max_tokens: int,
        on_request: Callable[[], None],
        on_retry: Callable[[str], None],
    ) -> Reply:
        """The model's reply. Raises TaskError if there is none, even after retries.

        `turns` alternate between our messages and the model's, and start and end with ours.
        `on_request` is called before each try, and `on_retry` with a sentence before each wait.
        """
        conversation = _conversation(system_prompt, turns)
        tries = 0
        while True:
            tries += 1
            on_request()
            try:
                return await self._request(conversation, max_tokens)
            except Exception as error:
                reason = self._describe(error)
                if not _is_transient(error) or tries == MAX_TRIES:
                    raise _task_error(error, reason, tries) from None
                secs = _retry_delay_secs(error, tries)
                reason = one_line(reason, _MAX_RETRY_REASON_LENGTH)
                on_retry(f"Trying again in {secs:.1f} s: {reason}")
            await asyncio.sleep(secs)

    async def _request(self, conversation: list[messages.ModelMessage], max_tokens: int) -> Reply:
        # The library's own timeout restarts with each byte, so a trickle would never end.
        async with asyncio.timeout(self._timeout_secs):
            response = await model_request(
                self._model,
                conversation,
                model_settings={"max_tokens": max_tokens, "timeout": self._timeout_secs + 1},
            )
        return Reply(
            text=valid_text(response.text or ""),
            truncated=response.finish_reason == "length",
            input_tokens=response.usage.input_tokens,
            output_tokens=response.usage.output_tokens,
        )

    def _describe(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"no reply in {self._timeout_secs:g} s"
        if isinstance(error, exceptions.ModelHTTPError):
            details = error.body
            for key in ("error", "message"):
                if isinstance(details, dict):
                    details = details.get(key, details)
            text = f"HTTP {error.status_code}: {details or 'no details'}"
        else:
            text = str(getattr(error, "message", error)) or type(error).__name__
        # Some servers quote the key that they refuse.
        return text.replace(self._api_key, "[key]") if self._api_key else text


def _import_lazy_resources(client: Any) -> None:
    """The SDKs import each of these at its first use, which would block the event loop."""
    for api in ("chat", "responses", "beta"):
        for resource in ("completions", "messages"):
            getattr(getattr(client, api, None), resource, None)


def _conversation(system_prompt: str, turns: Sequence[str]) -> list[messages.ModelMessage]:
    opening = messages.SystemPromptPart(system_prompt), messages.UserPromptPart(turns[0])
    conversation: list[messages.ModelMessage] = [messages.ModelRequest(opening)]
    for reply, feedback in zip(turns[1::2], turns[2::2], strict=True):
        conversation.append(messages.ModelResponse([messages.TextPart(reply)]))
        conversation.append(messages.ModelRequest([messages.UserPromptPart(feedback)]))
    return conversation


def _is_transient(error: Exception) -> bool:
    if isinstance(
        error, exceptions.ModelQuotaExceededError | exceptions.ModelContextWindowExceededError
    ):
        return False
    if isinstance(error, exceptions.ModelHTTPError):
        status = error.status_code
        return status in _TRANSIENT_STATUSES or status >= HTTPStatus.INTERNAL_SERVER_ERROR
    return isinstance(
        error,
        TimeoutError
        | exceptions.ModelConnectionError
        | exceptions.ModelRateLimitError
        | exceptions.ModelUnavailableError
        | exceptions.ModelServerError,
    )


def _retry_delay_secs(error: Exception, tries: int) -> float:
    """The server's Retry-After, or else exponential backoff with jitter."""
    secs: float | None = getattr(error, "retry_after", None)
    if secs is None:
        secs = _FIRST_RETRY_DELAY_SECS * 2.0 ** (tries - 1) * random.uniform(1, _MAX_JITTER)
    return min(secs, _MAX_RETRY_DELAY_SECS)


def _task_error(error: Exception, reason: str, tries: int) -> TaskError:
    status = getattr(error, "status_code", None)
    is_unauthorized = status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    if _is_transient(error):
        code = "model_unavailable"
        summary = f"The model did not answer in {tries} tries"
        hint = "Check that its server is up and that agent_base_url is right, or try later."
    elif is_unauthorized or isinstance(error, exceptions.ModelAuthenticationError):
        code = "model_key_refused"
        summary = "The model's server refused the key"
        hint = (
            "The server's owner sets the key in Jupyter's environment (ANTHROPIC_API_KEY, "
            f"OPENAI_API_KEY, or {KEY_VARIABLE} for a bare model name) and restarts it."
        )
    elif isinstance(error, exceptions.ModelContextWindowExceededError):
        code = "model_context_exceeded"
        summary = "The task does not fit the model's context"
        hint = "Shorten the task and its tests, or use a model with a larger context."
    elif status and status >= HTTPStatus.BAD_REQUEST:
        code = "model_refused"
        summary = "The model's server refused the request"
        hint = "Check agent_model, agent_base_url and the account's quota."
    else:
        code = "model_reply_malformed"
        summary = "The model's reply could not be read"
        hint = "Check that agent_base_url is a chat-completions API. It often ends in /v1."
    return TaskError("failed", code, f"{summary}: {reason}", hint)
