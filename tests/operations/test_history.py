"""An agent whose context was cleared finds what it ran."""

import pytest

from jupyter_exec_agent.client import Client

from ..api.mcp_client import call, call_tools, text_of
from ..support.commands import run_command

LONG = "".join(f"value_{n} = {n}\n" for n in range(500))


@pytest.fixture(scope="module")
def session(server):
    opened = server.session()
    opened.run("rows = '100%'.split()", description="Load the Café sales")
    opened.run("rows.group_by('a')", description="Group the sales of Łódź and TROMSØ")
    for _ in range(12):
        opened.run(LONG)
    opened.close()
    return opened


def listed(session, **arguments):
    return session.server.get(f"{session.path}/runs", **arguments)


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"query": "SALES"}, ["Group", "Load"]),
        ({"query": "cafe split"}, ["Load"]),
        ({"query": "group_by("}, ["Group"]),
        ({"query": "sales", "status": "failed"}, ["Group"]),
        ({"query": "lodz tromso"}, ["Group"]),
        ({"query": "%"}, ["Load"]),
        ({"query": "cafe group"}, []),
    ],
)
def test_a_query_needs_every_word_in_the_description_or_the_code(session, arguments, found):
    assert [run["description"].split()[0] for run in listed(session, **arguments)["runs"]] == found


def test_matches_come_in_pages(session):
    first = listed(session, query="sales", limit=1)
    second = listed(session, query="sales", limit=1, cursor=first["next_cursor"])
    assert (second["runs"][0]["description"], second["next_cursor"]) == (
        "Load the Café sales",
        None,
    )


def test_code_comes_on_request_and_is_bounded_unless_one_run_is_asked_for(session):
    assert listed(session)["runs"][0]["code"] is None
    page = listed(session, with_code=True)
    assert sum(len(run["code"]) for run in page["runs"]) < 18_000
    assert page["next_cursor"]
    assert "bytes omitted" in page["runs"][0]["code"]
    (alone,) = listed(session, query=page["runs"][0]["run_id"], with_code=True)["runs"]
    assert alone["code"] == LONG


def test_a_model_and_the_client_read_the_code_and_the_error(server, session):
    arguments = {"session_id": session.id, "query": "group", "with_code": True}
    (result,) = call_tools(server, [call("execution_run_list", **arguments)])
    assert "AttributeError" in text_of(result)
    assert text_of(result).endswith("```python\nrows.group_by('a')\n```")
    with Client(server.url, server.token) as client:
        (run,) = client.session(session.id).runs("group", with_code=True)
        assert run.code == "rows.group_by('a')"
        first = next(client.session(session.id).runs("cafe"))
        assert client.result(first.run_id, since=client.result(first.run_id).cursor).stdout == ""


def test_runs_are_found_across_sessions(server, session):
    other = server.session(name="Second café", language="shell")
    run = other.run("true\necho SALES at the café")
    other.close()

    def found(**arguments):
        runs = server.get("/runs", query="sales cafe", **arguments)["runs"]
        return [(run["session_name"], run["matching_line"]) for run in runs]

    assert found() == [("Second café", "echo SALES at the café"), (None, None)]
    assert found(session_id=session.id) == found(created_before=run["created_at"]) == [(None, None)]
    assert found(status="failed") == found(created_after="2999-01-01") == []
    assert (
        server.http.get("/runs", params={"created_after": "last week"}).json()["code"]
        == "invalid_argument"
    )
    with Client(server.url, server.token) as client:
        assert next(client.find_runs("echo sales")).run_id == run["run_id"]
    listed = run_command(
        server.root, "search", "CAFE", "echo", "--url", server.url, JUPYTER_TOKEN=server.token
    )
    assert listed.stdout.startswith(run["run_id"])
    assert listed.stdout.endswith("completed  Second café: echo SALES at the café\n")
