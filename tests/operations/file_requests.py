"""Puts files in a server's workspace, and reads them back."""

from urllib.parse import quote


def put(server, path, data):
    reply = server.http.put(f"/files/{quote(path)}", content=data)
    assert reply.json() == {"path": path, "size_bytes": len(data)}


def read(server, path, **arguments):
    return server.post("/tools/read_file", path=path, **arguments)
