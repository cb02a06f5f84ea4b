"""The extension in a single-user server behind a real JupyterHub."""

import json
import os
import secrets
import sys
from datetime import UTC, datetime
from pathlib import Path

import httpx2
import pytest

from jupyter_exec_agent.client import Client
from jupyter_exec_agent.errors import Forbidden

from ...support.daemons import daemon, free_port, isolated_jupyter_env
from ...support.server import PANEL_EXTENSION, wait_for

PROXY = Path(__file__).parent / "node_modules/.bin/configurable-http-proxy"
UNUSED_EXTENSIONS = ("jupyter_lsp", "jupyter_server_terminals", "notebook", "notebook_shim")

pytestmark = pytest.mark.integration


@pytest.fixture
def hub(tmp_path):
    port, token = free_port(), secrets.token_hex(16)
    scopes = ["admin:users", "admin:servers", "tokens"]
    config = {
        "JupyterHub": {
            "bind_url": f"http://127.0.0.1:{port}",
            "hub_bind_url": f"http://127.0.0.1:{free_port()}",
            "authenticator_class": "null",
            "spawner_class": "simple",
            "last_activity_interval": 0,  # the proxy's view, which would count our own calls
            "services": [{"name": "test", "api_token": token}],
            "load_roles": [{"name": "tester", "services": ["test"], "scopes": scopes}],
        },
        "ConfigurableHTTPProxy": {
            "command": [str(PROXY)],
            "api_url": f"http://127.0.0.1:{free_port()}",
        },
        "Spawner": {
            "cmd": [sys.executable, "-m", "jupyterhub.singleuser"],
            "args": ["--allow-root", "--ExecAgentApp.warm_kernels=0"],
            "environment": {"JUPYTERHUB_ACTIVITY_INTERVAL": "1"},
            "http_timeout": 120,
            "start_timeout": 120,
        },
        "SimpleLocalProcessSpawner": {"home_dir_template": f"{tmp_path}/{{username}}"},
    }
    (tmp_path / "hub.json").write_text(json.dumps(config))
    user_config = tmp_path / "owner/.jupyter/jupyter_server_config.json"
    user_config.parent.mkdir(parents=True)
    extensions = dict.fromkeys([*UNUSED_EXTENSIONS, PANEL_EXTENSION], False)  # slow to load
    user_config.write_text(json.dumps({"ServerApp": {"jpserver_extensions": extensions}}))
    command = [sys.executable, "-m", "jupyterhub", "-f", "hub.json"]
    with (
        daemon(
            command,
            tmp_path / "hub.log",
            port=port,
            cwd=tmp_path,
            env=isolated_jupyter_env(tmp_path),
        ),
        httpx2.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"token {token}"},
            trust_env=False,
            timeout=120,
        ) as http,
    ):
        wait_for(lambda: http.get("/hub/api/users").is_success)
        yield http


@pytest.mark.skipif(not os.path.exists(PROXY), reason="run: npm ci --prefix tests/kernels/remote")
def test_hub_tokens_work_and_a_silent_job_counts_as_activity(hub):
    def token(user, *scopes):
        made = hub.post(f"/hub/api/users/{user}/tokens", json={"scopes": scopes})
        return made.raise_for_status().json()["token"]

    def server():
        return hub.get("/hub/api/users/owner").json()["servers"][""]

    hub.post("/hub/api/users", json={"usernames": ["owner", "other"]}).raise_for_status()
    hub.post("/hub/api/users/owner/server").raise_for_status()
    wait_for(lambda: server()["ready"], 120)
    url = f"{hub.base_url}/user/owner/"
    secret = token("owner", "access:servers!user=owner")
    for wrong in (token("other", "access:servers!user=other"), token("owner", "read:users!user")):
        reply = hub.post(
            f"{url}exec-agent/v1/sessions", headers={"Authorization": f"token {wrong}"}
        )
        assert reply.status_code == 403

    with Client(url, secret) as client, client.create_session() as session:
        run = session.run("import os\n[name for name in os.environ if 'TOKEN' in name]")
        assert (run.status, run.result) == ("completed", [])
        call = {"name": "execute_python", "arguments": {"code": "print(6 * 7)"}}
        reply = hub.post(
            f"{url}exec-agent/mcp",
            headers={"Authorization": f"Bearer {secret}", "Accept": "*/*"},
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
        )
        assert "\\n42" in reply.text

        agents = client.access.create_token("agent").token
        with Client(url, agents) as agent, agent.create_session() as own:
            assert own.run("6 * 7").result == 42
            assert [each.session_id for each in agent.sessions()] == [own.id]
            request = own.request_access("To test.", hosts=["10.9.8.7:80"], wait_secs=0)
            with pytest.raises(Forbidden):
                agent.access.approve(request.request_id)
            assert client.access.approve(request.request_id).decided_by == "owner"
        for path in (f"{url}api/kernels", f"{url}api/contents", "/hub/api/user"):
            assert hub.get(path, headers={"Authorization": f"token {agents}"}).status_code == 403

        session.start("import time; time.sleep(600)")
        last_call = datetime.now(UTC)

        def active_secs_later():
            return (datetime.fromisoformat(server()["last_activity"]) - last_call).total_seconds()

        wait_for(lambda: active_secs_later() > 5)
