"""The model, through pydantic-ai. Only this module needs the extra, and it is slow to import."""

import asyncio
import os
import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic_ai import exceptions, messages, models
from pydantic_ai.direct import model_request

from ..errors import ModelNotConfigured
from ..outputs.bounds import one_line, valid_text
from ..settings import ExecAgentSettings
from .ending import Ending

KEY_VARIABLE = "EXEC_AGENT_API_KEY"
TRIES = 6
_LONGEST_PAUSE_SECS = 120


class Reply(NamedTuple):
    text: str
    cut_off: bool
    input_tokens: int
    output_tokens: int


class Model:
    def __init__(self, settings: ExecAgentSettings) -> None:
        self._timeout_secs = settings.agent_reply_timeout_secs
        try:
            self._model = _build(settings.agent_model, settings.agent_base_url)
        except (exceptions.UserError, ValueError) as error:
            raise ModelNotConfigured(
                f"The model {settings.agent_model!r} cannot be used: {error}",
                "The server's owner sets ExecAgentApp.agent_model to `provider:model`, with the "
                "provider's key in the server's environment, or to a bare name with "
                "ExecAgentApp.agent_base_url. Then they restart Jupyter.",
            ) from None
        client: Any = getattr(self._model, "client", None)
        self._key = getattr(client, "api_key", None)
        if hasattr(client, "max_retries"):
            client.max_retries = 0  # ours are shown and counted
        for part in ("chat", "responses", "beta"):  # each is imported at its first use
            for resource in ("completions", "messages"):
                getattr(getattr(client, part, None), resource, None)

    async def __aenter__(self) -> Self:
        await self._model.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._model.__aexit__(None, None, None)

    async def ask(
        self,
        rules: str,
        turns: Sequence[str],
        max_tokens: int,
        on_request: Callable[[], None],
        on_pause: Callable[[str], None],
    ) -> Reply:
        """`turns` are ours and the model's by turns. Errors that may pass are tried again."""
        opening = messages.SystemPromptPart(rules), messages.UserPromptPart(turns[0])
        history: list[messages.ModelMessage] = [messages.ModelRequest(opening)]
        for theirs, ours in zip(turns[1::2], turns[2::2], strict=True):
            history.append(messages.ModelResponse([messages.TextPart(theirs)]))
            history.append(messages.ModelRequest([messages.UserPromptPart(ours)]))
        tries = 0
        while True:
            tries += 1
            on_request()
            try:
                return await self._request(history, max_tokens)
            except Exception as error:
                if not _may_pass(error) or tries == TRIES:
                    raise self._ending(error, tries) from None
                backoff = 2 ** (tries - 2) * random.uniform(1, 1.25)
                asked = getattr(error, "retry_after", None)
                secs = min(backoff if asked is None else asked, _LONGEST_PAUSE_SECS)
                on_pause(f"Trying again in {secs:.1f} s: {one_line(self._describe(error), 120)}")
            await asyncio.sleep(secs)

    async def _request(self, history: list[messages.ModelMessage], max_tokens: int) -> Reply:
        # The library's own timeout starts anew with each byte, so a trickle would never end.
        async with asyncio.timeout(self._timeout_secs):
            response = await model_request(
                self._model,
                history,
                model_settings={"max_tokens": max_tokens, "timeout": self._timeout_secs + 1},
            )
        usage, cut_off = response.usage, response.finish_reason == "length"
        text = valid_text(response.text or "")
        return Reply(text, cut_off, usage.input_tokens, usage.output_tokens)

    def _describe(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"no reply in {self._timeout_secs:g} s"
        if isinstance(error, exceptions.ModelHTTPError):
            body = error.body
            body = body.get("error", body) if isinstance(body, dict) else body
            body = body.get("message", body) if isinstance(body, dict) else body
            text = f"HTTP {error.status_code}: {body or 'no details'}"
        else:
            text = str(getattr(error, "message", error)) or type(error).__name__
        # Some servers quote the key that they refuse.
        return text.replace(self._key, "[key]") if self._key else text

    def _ending(self, error: Exception, tries: int) -> Ending:
        status = getattr(error, "status_code", None)
        if _may_pass(error):
            code, what = "model_unavailable", f"The model did not answer in {tries} tries"
            hint = "Check that its server is up and that agent_base_url is right, or try later."
        elif isinstance(error, exceptions.ModelAuthenticationError) or status in (401, 403):
            code, what = "model_key_refused", "The model's server refused the key"
            hint = (
                "The server's owner sets the key in Jupyter's environment (ANTHROPIC_API_KEY, "
                f"OPENAI_API_KEY, or {KEY_VARIABLE} for a bare model name) and restarts it."
            )
        elif isinstance(error, exceptions.ModelContextWindowExceededError):
            code, what = "model_context_exceeded", "The task does not fit the model's context"
            hint = "Shorten the task and its tests, or use a model with a larger context."
        elif status and status >= 400:
            code, what = "model_refused", "The model's server refused the request"
            hint = "Check agent_model, agent_base_url and the account's quota."
        else:
            code, what = "model_reply_malformed", "The model's reply could not be read"
            hint = "Check that agent_base_url is a chat-completions API. It often ends in /v1."
        return Ending("failed", code, f"{what}: {self._describe(error)}", hint)


def _may_pass(error: Exception) -> bool:
    if isinstance(
        error, exceptions.ModelQuotaExceededError | exceptions.ModelContextWindowExceededError
    ):
        return False
    if isinstance(error, exceptions.ModelHTTPError):
        return error.status_code in (408, 409, 429) or error.status_code >= 500
    return isinstance(
        error,
        TimeoutError
        | exceptions.ModelConnectionError
        | exceptions.ModelRateLimitError
        | exceptions.ModelUnavailableError
        | exceptions.ModelServerError,
    )


def _build(setting: str, base_url: str) -> models.Model:
    provider, _, name = setting.partition(":")
    if not base_url:
        if not name:
            raise ValueError("it names no provider, and agent_base_url is not set.")
        if provider != "ollama" or "OLLAMA_BASE_URL" in os.environ:
            return models.infer_model(setting)
        base_url = "http://localhost:11434/v1"
    address = urlsplit(base_url)
    if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
        raise ValueError("agent_base_url must be an http:// or https:// URL.")

    if name and provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(base_url=base_url))

    from pydantic_ai.models.ollama import OllamaModel
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    if name and provider == "ollama":
        return OllamaModel(name, provider=OllamaProvider(base_url=base_url))
    if name and provider in ("openai", "openai-chat"):
        return OpenAIChatModel(name, provider=OpenAIProvider(base_url=base_url))
    # Any other colon is part of the name, as in `mistral:7b`. OpenAI's key is not for this server.
    compatible = OpenAICompatibleProvider(
        "openai-compatible",
        base_url=base_url,
        api_key=os.environ.get(KEY_VARIABLE),
        # Every such server knows `max_tokens`. Some ignore its successor.
        profile=OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False),
    )
    return OpenAIChatModel(setting, provider=compatible)
