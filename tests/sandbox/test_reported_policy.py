"""The policy that the API and the briefing report is the one that a kernel really has."""

import pytest

from ..support.account import account, briefing_intro, reports_a_writable_project, succeeded
from ..support.server import notices

pytestmark = pytest.mark.integration


def test_a_project_in_write_paths_is_not_reported_as_read_only(require):
    require("landlock")
    with account("landlock") as user, user.server(write_paths=["."]) as server:
        succeeded(server.session().run(f"open('{server.root}/data.csv', 'a').close()"))
        assert "read-only" not in briefing_intro(server)
        assert reports_a_writable_project(server)


def test_a_stopped_session_shows_what_its_next_run_will_have(require):
    require("bubblewrap")
    with account("bubblewrap") as user:
        with user.server() as server:
            server.session(name="open").run("1")
            closed = server.session()
            closed.close()
        with user.server(allow_network=True) as server:
            listed = {each["state"]: each for each in server.get("/sessions")["sessions"]}
            assert listed["stopped"]["isolation"] == server.get("/info")["isolation"]
            assert listed["closed"]["isolation"] == closed.created["isolation"]
            assert server.get("/sessions/open")["isolation"]["network"] is True
            run = server.post("/sessions/open/runs", code="2")
            assert notices(run) == ["fresh_kernel"]
            notice = run["notices"][0]
            assert "network off" in notice["message"]
            assert "network on" in notice["message"]
        with user.server() as server:
            assert server.get("/sessions/open")["isolation"]["network"] is False
            assert server.call("DELETE", "/sessions/open")["isolation"]["network"] is True


def test_the_briefing_follows_the_settings_on_time_variables_and_running_at_all(start_server):
    server = start_server(max_wall_secs=8, local_python_mode="subprocess", enabled=False)
    briefing = server.http.get("/briefing").text
    assert "stopped after 8 s" in briefing
    assert "turned off" in briefing
    for untrue in ("variables persist", "still there", "keeps the variables"):
        assert untrue not in briefing
