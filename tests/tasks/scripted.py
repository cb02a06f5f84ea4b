"""A model's server that follows a script, in the wire formats of OpenAI and Anthropic.

`python scripted.py PORT` serves it alone. A task without a script gets a wrong `add` and then a
right one, or no reply at all if its text contains "stall".
"""

import json
import re
import select
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def fenced(*blocks, words="Here it is."):
    return "\n\n".join([words, *(f"```python\n{block.strip()}\n```" for block in blocks)])


WRONG = "def add(a, b):\n    return a - b\n"
RIGHT = "def add(a, b):\n    return a + b\n"
TESTS = "assert add(1, 0) == 1\nassert add(2, 3) == 5\n"
STALL, HANG_UP = object(), object()


@dataclass
class Raw:
    """An HTTP response that is sent as it is."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def refusal(status, message="Not now.", code=None, **headers):
    return Raw(status, {"error": {"message": message, "code": code}}, headers)


@dataclass
class Script:
    """Each request takes the next step, and the last step is repeated."""

    task: str
    steps: list
    usage: tuple | None = (100, 50)
    requests: list = field(default_factory=list)
    abandoned: int = 0
    """Stalled requests whose connection the client has closed."""

    def last_message(self, number):
        """The text of the last message in the request with this index."""
        return self.requests[number]["messages"][-1]["content"]


class ScriptedModel:
    """The HTTP server. A request finds its script by the number in its task."""

    def __init__(self, port=0):
        self.scripts = []
        self._http = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self._http.model = self
        self.root = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.root}/v1"
        self.thread = threading.Thread(target=self._http.serve_forever, daemon=True)
        self.thread.start()

    def script(self, *steps, **options):
        task = f"Write add(a, b). (script {len(self.scripts)})"
        self.scripts.append(Script(task, list(steps), **options))
        return self.scripts[-1]

    def script_for(self, text):
        if found := re.search(r"\(script (\d+)\)", text):
            return self.scripts[int(found[1])]
        reply = fenced(RIGHT if "FAILED" in text else WRONG, TESTS)
        return Script(text, [STALL if "stall" in text else reply])

    def close(self):
        self._http.shutdown()
        self._http.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        script = self.server.model.script_for(text)
        step = script.steps[min(len(script.requests), len(script.steps) - 1)]
        path = self.path.partition("?")[0]
        script.requests.append(
            {**json.loads(text), "path": path, "headers": self.headers, "size": len(text)}
        )
        if step is STALL:
            disconnected, _, _ = select.select([self.connection], [], [], 600)
            if disconnected:
                script.abandoned += 1
        elif isinstance(step, Raw):
            self._send(step)
        elif step is not HANG_UP:
            self._send(Raw(200, RESPONSE_BUILDERS[path](step, script.usage)))

    def _send(self, raw):
        body = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.send_response(raw.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(body), **raw.headers}
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def chat_completion(text, usage, finish_reason="stop"):
    message = {"role": "assistant", "content": text}
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": usage
        and {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)},
    }


def openai_response(text, usage):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"id": "m", "type": "message", "role": "assistant", "status": "completed"}
    return {
        "id": "reply",
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "status": "completed",
        "parallel_tool_calls": False,
        "tool_choice": "auto",
        "tools": [],
        "output": [{**message, "content": content}],
        "usage": {"input_tokens": usage[0], "output_tokens": usage[1], "total_tokens": sum(usage)},
    }


def anthropic_message(text, usage):
    return {
        "id": "reply",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [{"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": usage[0], "output_tokens": usage[1]},
    }


RESPONSE_BUILDERS = {
    "/v1/chat/completions": chat_completion,
    "/v1/responses": openai_response,
    "/v1/messages": anthropic_message,
}

if __name__ == "__main__":
    ScriptedModel(int(sys.argv[1])).thread.join()
