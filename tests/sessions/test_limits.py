"""The limits on sessions and requests, and what closing and deleting free."""

import pytest

from ..support.runs import notebook_file, refusal, result, runs
from ..support.server import Server, notices, stored


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    limits = {"max_sessions": 1, "max_code_bytes": 200, "max_wall_secs": 60}
    started = Server(tmp_path_factory.mktemp("server"), **limits).start()
    yield started
    started.stop()


def test_what_is_over_a_limit_is_refused_and_not_recorded(server, session):
    def refused(path, **body):
        found = refusal(server, "POST", path, **body)
        return found["status"], found["code"], found["message"].partition(":")[0]

    path = f"{session.path}/runs"
    assert refused("/sessions")[:2] == (429, "too_many_sessions")
    assert refused(path, code="é" * 101) == (413, "too_large", "code")
    for name, value in {
        "max_output_bytes": 2**20 + 1,
        "timeout_secs": 0,
        "wait_secs": -1,
        "profile": "huge",
        "cwd": "missing",
        "language": "r",
    }.items():
        assert refused(path, code="1", **{name: value}) == (400, "invalid_argument", name)
    assert runs(session) == []
    assert session.run("#" * 200)["status"] == "completed"


def test_a_timeout_above_the_longest_is_lowered_with_a_notice(session):
    assert notices(session.run("1", timeout_secs=61)) == ["timeout_clamped"]
    assert notices(session.run("2", profile="extended")) == ["timeout_clamped"]
    assert notices(session.run("3", timeout_secs=60)) == notices(session.run("4")) == []


def test_a_closed_session_keeps_its_record_and_frees_its_name(server):
    first = server.session(name="analysis")
    assert refusal(server, "POST", "/sessions", name="analysis")["code"] == "name_taken"
    run = first.run("1")
    first.close()
    assert refusal(server, "POST", f"{first.path}/runs", code="1")["code"] == "session_closed"
    assert result(server, run) == run

    second = server.session(name="analysis")
    assert server.get("/sessions/analysis")["session_id"] == second.id
    second.close()


def test_deleting_a_closed_sessions_record_frees_its_disk(server):
    def used():
        return sum(map(len, stored(server.root, server.home / "data")))

    session = server.session()
    before = used()
    run = session.run("print('x' * 5_000_000)")
    session.run("head -c 3000000 /dev/zero > $EXEC_OUTPUT_DIR/data.bin", language="shell")
    for n in range(30):
        session.run(f"'{n}' * 4000")
    assert refusal(server, "DELETE", f"{session.path}/record")["code"] == "session_busy"
    session.close()
    assert used() > before + 8_000_000

    server.call("DELETE", f"{session.path}/record")

    assert used() <= before
    assert not notebook_file(session).exists()
    for path in (session.path, f"/runs/{run['run_id']}"):
        assert refusal(server, "GET", path)["code"] == "not_found"
