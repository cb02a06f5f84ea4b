"""The real client libraries, against a model's server that is set up in each way, or fails."""

import asyncio
import os

import pytest

from jupyter_exec_agent.errors import ModelNotConfigured
from jupyter_exec_agent.settings import ExecAgentSettings
from jupyter_exec_agent.tasks.model import TRIES, Model

from ..support.server import wait_for
from .conftest import KEY, Task, ending
from .scripted import HANG_UP, RIGHT, STALL, TESTS, WRONG, Raw, fenced, refusal


def test_rate_limits_and_passing_errors_are_retried(agent_server, model):
    script = model.script(refusal(429), refusal(500), HANG_UP, fenced(RIGHT, TESTS))
    task = Task(agent_server, script)
    assert task.end()["status"] == "completed"
    assert (task.status()["usage"]["requests"], task.status()["result"]["iterations"]) == (4, 1)


def test_pauses_double_unless_the_server_names_one(model):
    script = model.script(refusal(429), refusal(500), refusal(429, Retry_After=1), "Done.")
    pauses = []
    assert ask(script, "scripted", model.url, pauses.append).text == "Done."
    first, second, third = (float(pause.split()[3]) for pause in pauses)
    assert (0.5 <= first <= 0.7, 1 <= second <= 1.3, third) == (True, True, 1)


def test_a_long_pause_is_shown_and_can_be_cancelled(agent_server, model):
    task = Task(agent_server, model.script(refusal(429, "Slow down.", Retry_After=100)))
    shown = "Trying again in 100.0 s: HTTP 429: Slow down."
    wait_for(lambda: task.status()["activity"] == shown)
    assert task.cancel() is True


def test_a_stalled_request_is_given_up_and_sent_again(model):
    script, pauses = model.script(STALL, "Done."), []
    reply = ask(script, "scripted", model.url, pauses.append, agent_reply_timeout_secs=3)
    assert reply.text == "Done."
    assert "no reply in 3 s" in pauses[0]
    wait_for(lambda: script.abandoned)


@pytest.mark.parametrize(
    ("step", "code", "requests", "quoted"),
    [
        (refusal(500, "Broken.", Retry_After=0), "model_unavailable", TRIES, "HTTP 500: Broken."),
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
def test_an_error_that_does_not_pass_is_named(agent_server, model, step, code, requests, quoted):
    script = model.script(step)
    status = Task(agent_server, script).end()
    assert ending(status) == ("failed", code)
    assert len(script.requests) == requests
    assert quoted in status["error"]["message"]
    assert len(status["error"]["message"]) <= 1000


def test_a_small_context_gets_a_shorter_history(agent_server, model):
    full = refusal(400, "Too long.", "context_length_exceeded")
    script = model.script("One.", "Two.", full, fenced(RIGHT, TESTS))
    assert Task(agent_server, script).end()["status"] == "completed"
    assert [len(request["messages"]) for request in script.requests] == [2, 4, 6, 4]

    status = Task(agent_server, model.script(fenced(WRONG, TESTS), full)).end()
    assert ending(status) == ("failed", "model_context_exceeded")
    assert status["result"]["code"] == WRONG


def ask(script, name, url, on_pause=print, **settings):
    async def converse():
        settings.update(agent_model=name, agent_base_url=url)
        async with Model(ExecAgentSettings(**settings)) as model:
            turns = [script.task, "First try.", "Try again."]
            return await model.ask("Rules.", turns, 2000, lambda: None, on_pause)

    return asyncio.run(converse())


@pytest.fixture(autouse=True)
def environment(monkeypatch, model):
    """Every provider's address is the scripted server's, and no real key is in reach."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "OLLAMA_", "EXEC_AGENT_")):
            monkeypatch.delenv(name)
    for name, url in (("OPENAI", model.url), ("OLLAMA", model.url), ("ANTHROPIC", model.root)):
        monkeypatch.setenv(f"{name}_BASE_URL", url)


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
    script, pauses = model.script(refusal(500, Retry_After=0), "Done."), []
    url = model.root if "anthropic" in name else model.url
    assert ask(script, name, url if has_url else "", pauses.append) == ("Done.", False, 100, 50)
    request, headers = script.requests[-1], script.requests[-1]["headers"]
    assert (request["path"], request["model"], len(pauses)) == (path, sent_name, 1)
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
        Model(ExecAgentSettings(agent_model=name, agent_base_url=url))


def test_without_a_model_the_answer_says_how_to_set_one(server):
    reply = server.http.post("/agent-runs", json={"task": "Add."})
    assert (reply.status_code, reply.json()["code"]) == (503, "model_not_configured")
    assert "ExecAgentApp.agent_model" in reply.json()["hint"]
    assert server.get("/info")["agent_model"] is None
    assert server.http.get("/agent-runs/task-0").status_code == 404


def test_without_the_extra_the_server_runs_and_names_it(start_server, model, tmp_path):
    (tmp_path / "pydantic_ai.py").write_text("raise ModuleNotFoundError('no pydantic_ai')")
    server = start_server(
        agent_model="scripted", agent_base_url=model.url, env={"PYTHONPATH": str(tmp_path)}
    )
    reply = server.http.post("/agent-runs", json={"task": "Add."})
    assert (reply.status_code, reply.json()["code"]) == (503, "extra_missing")
    assert "jupyter-exec-agent[agent]" in reply.json()["hint"]
    assert server.get("/sessions")["sessions"] == []


def test_a_kernel_without_pytest_costs_no_tokens(start_server, model, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['pytest'] = None")
    server = start_server(
        agent_model="scripted",
        agent_base_url=model.url,
        env={"PYTHONPATH": str(tmp_path)},
        read_paths=[str(tmp_path)],
    )
    script = model.script(fenced(RIGHT, TESTS))
    status = Task(server, script).end()
    assert (ending(status), script.requests) == (("failed", "harness_unavailable"), [])
    assert "pytest is not installed" in status["error"]["message"]
