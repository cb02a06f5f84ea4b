"""jupyter-server-nbmodel: code is posted and its result is polled. No notebook is written."""

import json
import time

from ..connection import expect
from ..server import Server
from .base import ServerSystem, Session
from .messages import text_of


class Nbmodel(ServerSystem):
    """A Jupyter server with the jupyter-server-nbmodel extension."""

    name = "jupyter-server-nbmodel (REST)"
    peer = "jupyter-server-nbmodel"

    def open(self) -> Session:
        return _Requests(self.server)


class _Requests(Session):
    def __init__(self, server: Server) -> None:
        self._http = server.connect()
        self._kernel = f"/api/kernels/{self._http.call('POST', '/api/kernels', {})['id']}"

    def run(self, code: str) -> str:
        began = time.perf_counter()
        reply = self._http.call("POST", f"{self._kernel}/execute", {"code": code})
        url = reply["request_url"]
        while not reply or reply.get("pending"):
            # Each poll carries the output so far, so eager polling would slow a long run.
            time.sleep(max(0.001, (time.perf_counter() - began) / 20))
            reply = self._http.call("GET", url)
        expect(reply["status"] == "ok", reply)
        return "".join(map(text_of, json.loads(reply["outputs"])))

    def close(self) -> None:
        self._http.send("DELETE", self._kernel)
        self._http.close()
