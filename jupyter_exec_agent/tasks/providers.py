"""Picks pydantic-ai's model class for the settings `agent_model` and `agent_base_url`."""

import os
from urllib.parse import urlsplit

from pydantic_ai import models

KEY_VARIABLE = "EXEC_AGENT_API_KEY"
_DEFAULT_OLLAMA_URL = "http://localhost:11434/v1"


def build_model(agent_model: str, base_url: str) -> models.Model:
    """Raises ValueError or pydantic-ai's UserError if the settings cannot work."""
    provider, _, name = agent_model.partition(":")
    if not base_url:
        if not name:
            raise ValueError("it names no provider, and agent_base_url is not set.")
        if provider != "ollama" or "OLLAMA_BASE_URL" in os.environ:
            return models.infer_model(agent_model)
        base_url = _DEFAULT_OLLAMA_URL
    address = urlsplit(base_url)
    if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
        raise ValueError("agent_base_url must be an http:// or https:// URL.")

    # Each provider's library is slow to import, so only the one in use is.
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
    # Any other colon is part of the name, as in `mistral:7b`.
    compatible = OpenAICompatibleProvider(
        "openai-compatible",
        base_url=base_url,
        api_key=os.environ.get(KEY_VARIABLE),  # OpenAI's key must not go to another server
        # Every such server knows `max_tokens`, but some ignore `max_completion_tokens`.
        profile=OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False),
    )
    return OpenAIChatModel(agent_model, provider=compatible)
