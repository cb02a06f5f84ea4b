"""A person's console, on the WebSocket that JupyterLab uses."""

import json
import uuid

import websocket


class Console:
    def __init__(self, server, kernel_id):
        self._id = uuid.uuid4().hex
        self._subshell = {}
        url = f"{server.url.replace('http', 'ws', 1)}api/kernels/{kernel_id}/channels"
        self._socket = websocket.create_connection(
            f"{url}?session_id={self._id}",
            header={"Authorization": f"token {server.token}"},
            http_no_proxy=["127.0.0.1"],
            timeout=120,
        )

    def move_to_subshell(self):
        """As "New Subshell Console" does: later cells run beside the kernel's main thread."""
        created = self.reply_to(self._request("control", "create_subshell_request", {}))
        self._subshell = {"subshell_id": created["subshell_id"]}

    def send(self, code, **content):
        content = {"code": code, "silent": False, "allow_stdin": False, **content}
        return self._request("shell", "execute_request", content)

    def _request(self, channel, kind, content):
        header = {"msg_id": uuid.uuid4().hex, "msg_type": kind, "version": "5.3"}
        header |= {"session": self._id, "username": "owner", **self._subshell}
        message = {"header": header, "parent_header": {}, "metadata": {}, "content": content}
        self._socket.send(json.dumps({**message, "channel": channel}))
        return header["msg_id"]

    def reply_to(self, message_id):
        while True:
            message = json.loads(self._socket.recv())
            is_reply = message["channel"] in ("shell", "control")
            if is_reply and message["parent_header"]["msg_id"] == message_id:
                return message["content"]

    def run(self, code):
        return self.reply_to(self.send(code))

    def leave(self):
        self._socket.shutdown()
