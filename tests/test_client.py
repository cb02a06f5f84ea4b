"""The Python client, against a real server."""

import pytest

from jupyter_exec_agent import errors
from jupyter_exec_agent.client import Client


def test_a_session_is_closed_at_the_end_of_its_block(server):
    with Client(f"{server.url}lab?token={server.token}") as client:
        with client.create_session("a/b é", env={"GREETING": "hi"}) as session:
            client.write_file("client/in #1.txt", "3 4")
            run = session.run("n = open('client/in #1.txt').read().split(); n")
            assert run.result == ["3", "4"]
            assert session.run("1/0").error.type == "ZeroDivisionError"
            with pytest.raises(TypeError, match=r"Use start\(\)"):
                session.run("1", wait_secs=1)
            job = session.start("echo $GREETING | tee client/out.txt", language="bash")
            assert client.result(job.run_id).stdout == client.log(job.run_id).text == "hi\n"
            assert client.read_file("client/out.txt") == b"hi\n"
            assert [variable.name for variable in session.variables()] == ["n"]
            assert client.session("a/b é").id == session.id
            assert len(list(session.runs())) == 3
        assert session.describe().state == "closed"
        with pytest.raises(errors.SessionClosed, match="Create a new session"):
            session.run("1")


def test_the_client_names_what_is_wrong_with_its_connection(server):
    with Client(server.url, "wrong") as client, pytest.raises(errors.Forbidden):
        client.info()
    with (
        Client(f"{server.url}elsewhere", server.token) as client,
        pytest.raises(errors.ServerUnreachable, match="answered 40"),
    ):
        client.info()
    with pytest.raises(errors.ServerUnreachable, match="not a server's address"):
        Client("localhost:8888")


def test_an_address_with_a_bad_port_is_refused():
    with pytest.raises(errors.ServerUnreachable, match="not a server's address"):
        Client("http://localhost:port")
