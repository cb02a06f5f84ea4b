"""Every list has one shape: newest first, with a limit and a cursor."""

import pytest

from ..support.refusals import refused


def all_pages(server, path, plural, key, **arguments):
    found, cursor = [], None
    while True:
        page = server.get(path, limit=2, cursor=cursor, **arguments)
        assert len(page[plural]) <= 2
        found += [item[key] for item in page[plural]]
        if (cursor := page["next_cursor"]) is None:
            return found


def test_runs_jobs_and_attachments_page_newest_first(session):
    server, ids = session.server, []
    for count in (3, 0, 1, 0, 2):
        job = session.job(
            f"for n in $(seq {count}); do touch $EXEC_OUTPUT_DIR/$n; done; [ {count} != 0 ]",
            language="shell",
        )
        ids.insert(0, server.get(f"/runs/{job['job_id']}", wait_secs=60)["run_id"])
    last = session.run("1")["run_id"]
    assert all_pages(server, f"{session.path}/runs", "runs", "run_id") == [last, *ids]
    assert all_pages(server, f"{session.path}/runs", "runs", "run_id", status="failed") == ids[1::2]
    assert all_pages(server, "/jobs", "jobs", "job_id", session_id=session.id) == ids
    paths = all_pages(server, f"{session.path}/artifacts", "artifacts", "path")
    assert [path.split("/", 2)[2] for path in paths] == [
        f"{ids[run]}/{name}" for run, name in [(0, 2), (0, 1), (2, 1), (4, 3), (4, 2), (4, 1)]
    ]
    of_one = all_pages(server, f"{session.path}/artifacts", "artifacts", "path", run_id=ids[4])
    assert of_one == paths[3:]


def test_a_new_run_does_not_shift_the_next_page(shared_session):
    path, ids = (
        f"{shared_session.path}/runs",
        [shared_session.run(str(n))["run_id"] for n in range(2)],
    )
    cursor = shared_session.server.get(path, limit=1)["next_cursor"]
    shared_session.run("2")
    assert shared_session.server.get(path, limit=1, cursor=cursor)["runs"][0]["run_id"] == ids[0]


def test_sessions_page_and_filter_by_state(server, shared_session, session):
    closed = server.session().close()["session_id"]
    listed = all_pages(server, "/sessions", "sessions", "session_id")
    assert (listed[:2], len(listed)) == ([closed, session.id], len(set(listed)))
    idle = all_pages(server, "/sessions", "sessions", "session_id", state="idle")
    assert {shared_session.id, session.id, closed} & set(idle) == {shared_session.id, session.id}
    assert server.get("/sessions", state="Closed")["sessions"][0]["session_id"] == closed


def test_a_page_has_50_items_and_at_most_500(server):
    (server.workspace / "many").mkdir(parents=True)
    for number in range(520):
        (server.workspace / f"many/{number:03}").touch()
    assert len(server.get("/glob", pattern="many/*")["files"]) == 50
    first = server.get("/glob", pattern="many/*", limit=9999)
    rest = server.get("/glob", pattern="many/*", cursor=first["next_cursor"])
    assert (len(first["files"]), len(rest["files"]), rest["next_cursor"]) == (500, 20, None)


@pytest.mark.parametrize("bad", [{"limit": 0}, {"cursor": "abc"}, {"state": "asleep"}])
def test_a_bad_limit_cursor_or_filter_is_named(server, bad):
    message = refused(server.http.get("/sessions", params=bad), 400, "invalid_argument")
    assert message.startswith(*bad)
