"""Schemathesis calls each operation of /openapi.json, with input that fits and that does not."""

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi.checks import response_schema_conformance

CODE = "import os; print('out'); open(os.environ['EXEC_OUTPUT_DIR'] + '/a.txt', 'w').write('a')"


class Scene:
    """A session, a run and a file that exist, so that calls get past `not_found`."""

    def __init__(self, server):
        self.server, self.session, self.names = server, None, {}

    def restore(self):
        listed = self.server.get("/sessions", state="starting,idle,busy,stopped")["sessions"]
        ids = {session["session_id"] for session in listed}
        if self.names.get("session_id") not in ids:
            self.session = None
        for session_id in ids - {self.session and self.session.id}:
            self.server.call("DELETE", f"/sessions/{session_id}")
        if self.session is None:
            self.session = self.server.session()
            run = self.session.run(CODE)
            self.names = {"session_id": self.session.id, "path": run["attachments"][0]["path"]}
            self.names |= dict.fromkeys(("run_id", "job_id"), run["run_id"])

    def aim(self, case, at_what_exists):
        for part in (case.path_parameters, case.query, case.body):
            if not isinstance(part, dict):
                continue
            if isinstance(part.get("code"), str):  # random text is sent, and nothing runs it
                part["code"] = "".join(f"#{line}" for line in part["code"].splitlines(True))
            if at_what_exists:
                part.update({name: self.names[name] for name in part.keys() & self.names.keys()})


@pytest.mark.timeout(900)
def test_no_call_meets_an_error_of_the_servers_own(start_server):
    server = start_server(max_sessions=2)
    schema = schemathesis.openapi.from_dict(server.get("/openapi.json"))
    scene, statuses, problems = Scene(server), set(), []

    def fuzz(operation, mode, http):
        @settings(max_examples=8, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(operation.as_strategy(mode), st.booleans())
        def call(case, as_generated):
            scene.aim(case, at_what_exists=not as_generated)
            reply = case.call(
                base_url=str(server.http.base_url).rstrip("/"),
                session=http,
                headers={"Authorization": f"token {server.token}"},
                timeout=300,
                allow_redirects=False,
            )
            statuses.add(reply.status_code)
            if reply.status_code >= 500 and reply.status_code != 503:
                problems.append(case.as_curl_command())
            # A file has no schema to keep to.
            elif reply.status_code < 300 and "content-disposition" not in reply.headers:
                case.validate_response(reply, checks=[response_schema_conformance])

        call()

    with requests.Session() as http:
        http.trust_env = False
        for found in schema.get_all_operations():
            for mode in schemathesis.GenerationMode:
                scene.restore()
                fuzz(found.ok(), mode, http)

    assert problems == [], server.log.read_text()[-5000:]
    assert statuses >= {200, 201, 202, 400, 404}
