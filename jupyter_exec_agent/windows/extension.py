"""Replaces the server extension on Windows, so Jupyter starts and callers get a clear error."""

from jupyter_server.base.handlers import APIHandler
from jupyter_server.extension.application import ExtensionApp
from tornado import web

from ..models import Refusal
from . import refusal


class RefusalHandler(APIHandler):
    """Answers every REST and MCP request with `unsupported_platform`."""

    @web.authenticated
    def get(self) -> None:
        error = refusal()
        self.set_status(error.http_status)
        body = Refusal(code=error.code, message=error.message, hint=error.hint)
        self.finish(body.model_dump_json())

    post = put = patch = delete = get


class RefusingApp(ExtensionApp):
    """Logs the refusal once, and serves it. It starts nothing and writes no file."""

    name = "jupyter_exec_agent"

    def initialize_handlers(self) -> None:
        self.log.warning("%s", refusal())
        self.handlers.append(("/exec-agent/.*", RefusalHandler))
