import pytest

from ..support.server import Server
from .scripted import ScriptedModel

KEY = "key-that-only-the-server-knows"


class Task:
    def __init__(self, server, script, **arguments):
        self.server = server
        reply = server.http.post("/agent-runs", json={"task": script.task, **arguments})
        assert reply.status_code == 202, reply.text
        self.started = reply.json()
        self.path = f"/agent-runs/{self.started['runId']}"
        self.session = f"/sessions/{self.started['sessionId']}"

    def status(self):
        return self.server.get(self.path)

    def end(self):
        status = self.server.get(self.path, wait_secs=110)
        assert status["status"] != "running", status
        return status

    def cancel(self):
        return self.server.post(f"{self.path}/cancel")["cancelled"]

    def runs(self):
        return self.server.get(f"{self.session}/runs")["runs"][::-1]


def counts(status):
    return status["result"]["tests_passed"], status["result"]["tests_failed"]


def ending(status):
    return status["status"], status["error"] and status["error"]["code"]


@pytest.fixture(scope="package")
def model():
    started = ScriptedModel()
    yield started
    started.close()


@pytest.fixture(scope="package")
def agent_server(tmp_path_factory, model):
    started = Server(
        tmp_path_factory.mktemp("agent"),
        env={"EXEC_AGENT_API_KEY": KEY},
        agent_model="scripted",
        agent_base_url=model.url,
        warm_kernels=1,
    ).start()
    yield started
    started.stop()
