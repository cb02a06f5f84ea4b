"""jupyter-mcp-server as a server extension. As a process of its own, it takes a second a cell."""

import re
import uuid

from ..connection import McpConnection, expect
from ..server import Server
from .base import ServerSystem, Session


class JupyterMcpServer(ServerSystem):
    """Its tools act on the notebook that was opened last, so it has one session at a time."""

    name = "jupyter-mcp-server (MCP)"
    peer = "jupyter-mcp-server"

    def open(self) -> Session:
        return _Notebook(self.server)


class _Notebook(Session):
    def __init__(self, server: Server) -> None:
        self._mcp = McpConnection(server.port, server.token, "/mcp")
        self._name = uuid.uuid4().hex
        reply = self._mcp.tool(
            "use_notebook",
            notebook_name=self._name,
            notebook_path=f"{self._name}.ipynb",
            mode="create",
            kernel_id="NEW",
        )
        kernel_ids = re.findall(r"kernel '([\w-]+)'", reply)
        expect(kernel_ids, reply)
        self._kernel = f"/api/kernels/{kernel_ids[0]}"

    def run(self, code: str) -> str:
        return self._mcp.tool(
            "insert_execute_code_cell", cell_index=-1, cell_source=code, stream=False
        )

    def close(self) -> None:
        self._mcp.tool("unuse_notebook", notebook_name=self._name)
        self._mcp.send("DELETE", self._kernel)
        self._mcp.close()
