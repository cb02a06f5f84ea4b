"""ModelClient with the real client libraries, against a scripted model's server."""

import asyncio

import pytest

from jupyter_exec_agent.errors import ModelNotConfigured
from jupyter_exec_agent.tasks.errors import TaskError

from ..support.server import wait_for
from .conftest import KEY, model_client
from .scripted import STALL, Raw, refusal

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("provider_environment")]


def ask(script, name, url, on_retry=print, **settings):
    async def converse():
        async with model_client(agent_model=name, agent_base_url=url, **settings) as client:
            turns = [script.task, "First try.", "Try again."]
            return await client.ask("Rules.", turns, 2000, lambda: None, on_retry)

    return asyncio.run(converse())


def test_retry_delays_double_unless_the_server_names_one(model):
    script = model.script(refusal(429), refusal(500), refusal(429, Retry_After=1), "Done.")
    retries = []
    assert ask(script, "scripted", model.url, retries.append).text == "Done."
    first, second, third = (float(retry.split()[3]) for retry in retries)
    assert (0.5 <= first <= 0.7, 1 <= second <= 1.3, third) == (True, True, 1)


def test_a_stalled_request_is_given_up_and_sent_again(model):
    script, retries = model.script(STALL, "Done."), []
    reply = ask(script, "scripted", model.url, retries.append, agent_reply_timeout_secs=3)
    assert reply.text == "Done."
    assert "no reply in 3 s" in retries[0]
    wait_for(lambda: script.abandoned)


@pytest.mark.parametrize(
    ("step", "code", "requests", "quoted"),
    [
        (refusal(500, "Broken.", Retry_After=0), "model_unavailable", 6, "HTTP 500: Broken."),
        (refusal(401, f"Wrong key: {KEY}"), "model_key_refused", 1, "Wrong key: [key]"),
        (refusal(404, "No such model."), "model_refused", 1, "No such model."),
        (refusal(429, "Pay.", "insufficient_quota"), "model_refused", 1, "Pay."),
        (Raw(200, "{not json"), "model_reply_malformed", 1, ""),
        (Raw(200, "<p>Hi" * 9999, {"Content-Type": "text/html"}), "model_reply_malformed", 1, ""),
        (Raw(200, {"choices": [{"message": 5}]}), "model_reply_malformed", 1, ""),
        (Raw(200, {"choices": []}), "model_reply_malformed", 1, ""),
    ],
    ids=["down", "key", "name", "quota", "not json", "html", "wrong shape", "no choices"],
)
def test_a_lasting_error_is_named(model, monkeypatch, step, code, requests, quoted):
    monkeypatch.setenv("EXEC_AGENT_API_KEY", KEY)
    script = model.script(step)
    with pytest.raises(TaskError) as raised:
        ask(script, "scripted", model.url)
    error = raised.value.error
    assert (raised.value.status, error.code) == ("failed", code)
    assert len(script.requests) == requests
    assert quoted in error.message
    assert len(error.message) <= 1000


@pytest.mark.parametrize(
    ("name", "has_url", "path", "sent_name", "key"),
    [
        ("anthropic:big", False, "/v1/messages", "big", "Bearer anthropic-key"),
        ("anthropic:big", True, "/v1/messages", "big", "Bearer anthropic-key"),
        ("openai:big", False, "/v1/responses", "big", "Bearer openai-key"),
        ("openai:big", True, "/v1/chat/completions", "big", "Bearer openai-key"),
        ("ollama:small:7b", False, "/v1/chat/completions", "small:7b", "Bearer api-key-not-set"),
        ("ollama:small:7b", True, "/v1/chat/completions", "small:7b", "Bearer api-key-not-set"),
        ("mistral:7b", True, "/v1/chat/completions", "mistral:7b", "Bearer api-key-not-set"),
    ],
)
def test_each_provider_works_by_configuration(
    model, monkeypatch, name, has_url, path, sent_name, key
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "anthropic-key")
    monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
    script, retries = model.script(refusal(500, Retry_After=0), "Done."), []
    url = model.root if "anthropic" in name else model.url
    assert ask(script, name, url if has_url else "", retries.append) == ("Done.", False, 100, 50)
    request, headers = script.requests[-1], script.requests[-1]["headers"]
    assert (request["path"], request["model"], len(retries)) == (path, sent_name, 1)
    assert headers["Authorization"] == key


@pytest.mark.parametrize(
    ("name", "url", "named"),
    [
        ("bare", "", "agent_base_url"),
        ("nobody:big", "", "nobody"),
        ("anthropic:big", "", "ANTHROPIC_API_KEY"),
        ("bare", "localhost:8080", "http://"),
    ],
)
def test_a_wrong_setting_is_explained(name, url, named):
    with pytest.raises(ModelNotConfigured, match=named):
        model_client(agent_model=name, agent_base_url=url)
