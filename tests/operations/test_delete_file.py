"""Deleting a file in the workspace, and nothing else."""

from urllib.parse import quote

import pytest

from jupyter_exec_agent.client import Client

from ..support.refusals import refused


def delete(server, path):
    return server.http.delete(f"/files/{quote(path, safe='')}")


def test_the_route_and_the_tool_delete_one_file(server):
    for name in ("a é#.txt", "b.txt", "kept.txt"):
        server.post("/tools/write_file", path=f"old/{name}", content="12345")
    assert delete(server, "old/a é#.txt").json() == {"path": "old/a é#.txt", "size_bytes": 5}
    assert server.post("/tools/delete_file", path="old/b.txt")["size_bytes"] == 5
    assert [file.name for file in (server.workspace / "old").iterdir()] == ["kept.txt"]
    for missing in ("old/b.txt", "old/kept.txt/below", "nowhere/b.txt"):
        refused(delete(server, missing), 404, "not_found")


def test_the_python_client_deletes_too(server):
    with Client(server.url, server.token) as client:
        client.write_file("gone.txt", "abc")
        assert client.delete_file("gone.txt").size_bytes == 3
    assert not (server.workspace / "gone.txt").exists()


def test_deleting_a_symlink_leaves_its_target(server, shared_session):
    shared_session.run(
        "mkdir -p real; touch real/x; ln -s real/x to-file; ln -s real to-dir", language="shell"
    )
    for link in ("to-file", "to-dir/"):
        server.post("/tools/delete_file", path=link)
        assert not (server.workspace / link).is_symlink()
    assert (server.workspace / "real/x").exists()


@pytest.mark.parametrize("path", ["full", "full/", "full/.", "full/..", "."])
def test_a_folder_is_refused(server, path):
    server.post("/tools/write_file", path="full/file", content="")
    refused(server.http.post("/tools/delete_file", json={"path": path}), 400, "invalid_argument")
    assert (server.workspace / "full/file").exists()


def test_the_record_and_hidden_files_stay_when_the_workspace_is_the_project(start_server):
    server = start_server(sandbox_dir=".")
    (server.root / "visible").write_text("")
    (server.root / ".env").write_text("KEY=1")
    (server.root / ".link").symlink_to("visible")
    (server.root / "agent-notebooks").mkdir()
    (server.root / "agent-notebooks/a.ipynb").write_text("{}")
    (server.root / "agent-notebooks/link").symlink_to("../visible")
    for path in (".env", ".link", "agent-notebooks/a.ipynb", "agent-notebooks/link"):
        refused(delete(server, path), 403, "outside_sandbox")
        assert (server.root / path).exists()
