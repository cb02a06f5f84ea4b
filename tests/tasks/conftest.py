import os

import pytest

from jupyter_exec_agent.settings import ExecAgentSettings

from .scripted import ScriptedModel

KEY = "key-that-only-the-server-knows"


def model_client(**settings):
    # Imported here because it takes seconds, which collecting the tests should not cost.
    from jupyter_exec_agent.tasks.model import ModelClient

    return ModelClient(ExecAgentSettings(**settings))


@pytest.fixture(scope="package")
def model():
    started = ScriptedModel()
    yield started
    started.close()


@pytest.fixture
def provider_environment(monkeypatch, model):
    """Every provider's address is the scripted server's, and no real key is in reach."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "OLLAMA_", "EXEC_AGENT_")):
            monkeypatch.delenv(name)
    for name, url in (("OPENAI", model.url), ("OLLAMA", model.url), ("ANTHROPIC", model.root)):
        monkeypatch.setenv(f"{name}_BASE_URL", url)
