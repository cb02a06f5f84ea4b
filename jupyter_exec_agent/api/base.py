"""What every route shares: Jupyter's authentication, a bounded body, and one form of refusal."""

import errno
from typing import Any

from jupyter_core.utils import ensure_async
from jupyter_server.base.handlers import APIHandler
from jupyter_server.utils import url_path_join
from tornado import web

from ..errors import (
    ExecAgentError,
    Forbidden,
    InvalidArgument,
    MethodNotAllowed,
    NotFound,
    StorageUnavailable,
    TooLarge,
)
from ..models import Refusal
from ..operations import Call, Operation
from ..service import Service

PREFIX = "exec-agent/v1"
RESOURCE = "exec_agent"
# Where an ASGI scope holds the handler that authenticated its request.
SCOPE_KEY = "exec_agent.handler"
# A refused body up to this size is read to its end, or the client may never see the refusal.
_DRAINED_BYTES = 64 * 2**20


def refusal_for(error: BaseException | None) -> ExecAgentError:
    if isinstance(error, ExecAgentError):
        return error
    if isinstance(error, OSError) and error.errno in (
        errno.ENOSPC,
        errno.EDQUOT,
        errno.EROFS,
        errno.EFBIG,
        errno.EACCES,
    ):
        return StorageUnavailable(
            f"A file could not be written: {error}.",
            "The owner should check that the disk has room and can be written.",
        )
    if isinstance(error, web.HTTPError):
        kinds: dict[int, type[ExecAgentError]] = {
            403: Forbidden,
            404: NotFound,
            405: MethodNotAllowed,
        }
        hint = (
            "Send Jupyter's token in the header `Authorization: token …`."
            if error.status_code == 403
            else "See /openapi.json."
        )
        return kinds.get(error.status_code, InvalidArgument)(error.log_message or str(error), hint)
    return ExecAgentError("The server met an error of its own.", "Its log has the details.")


@web.stream_request_body
class Handler(APIHandler):
    def initialize(self, service: Service) -> None:
        self.service = service
        self.body = bytearray()
        self._received = 0
        self._body_read = False
        self._refused: ExecAgentError | None = None

    @property
    def call(self) -> Call:
        return Call(self.service, self.current_user.username, url_path_join(self.base_url, PREFIX))

    async def prepare(self) -> None:  # type: ignore[override]
        connection: Any = self.request.connection
        connection.set_max_body_size(2**62)  # our own limits apply, with a clear refusal
        await super().prepare()
        if self.request.method == "OPTIONS":
            return
        if self.current_user is None:
            raise Forbidden(
                "The request is not authenticated.",
                "Send Jupyter's token in the header `Authorization: token …`.",
            )
        length = self.request.headers.get("Content-Length", "")
        announced = int(length) if length.isdecimal() else 0
        try:
            await self.admit()
            self.check_size(announced)
        except (ExecAgentError, OSError) as error:
            if announced > _DRAINED_BYTES:
                raise
            self._refused = refusal_for(error)

    async def admit(self) -> None:
        """Decide on the request from its head, before the body is read."""

    def check_size(self, size: int) -> None:
        limit = max(8 * self.service.settings.max_code_bytes, 16 * 2**20)
        if size > limit:
            raise TooLarge(
                f"The request's body is over {limit:,} bytes.",
                "Send large data with PUT /files/{path}.",
            )

    async def take(self, chunk: bytes) -> None:
        self.body += chunk

    async def data_received(self, chunk: bytes) -> None:
        self._received += len(chunk)
        if self._refused is None:
            try:
                self.check_size(self._received)
                await self.take(chunk)
            except (ExecAgentError, OSError) as error:
                self._refused = refusal_for(error)

    def check_admitted(self) -> None:
        """Call it first in each method, which Tornado calls once the body is read."""
        self._body_read = True
        if self._refused:
            raise self._refused

    async def authorize(self, operation: Operation) -> None:
        for resource in filter(None, (RESOURCE, operation.touches)):
            allowed = self.authorizer.is_authorized(
                self, self.current_user, operation.action, resource
            )
            if not await ensure_async(allowed):
                raise Forbidden(
                    f"This user may not {operation.action} on {resource}.",
                    "Ask the server's owner for that permission.",
                )

    def log_exception(self, typ: Any, value: BaseException | None, tb: Any) -> None:
        if not isinstance(value, ExecAgentError):
            super().log_exception(typ, value, tb)

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        error = refusal_for(kwargs.get("exc_info", (None, None))[1])
        # To Jupyter, a wrong token is no token, so it complains of the missing XSRF cookie.
        is_wrong_token = "_xsrf" in error.message and "Authorization" in self.request.headers
        if is_wrong_token and isinstance(error, Forbidden):
            error = Forbidden("The token was refused.", "Send this server's, as in JUPYTER_TOKEN.")
        self.set_status(error.http_status)
        if not self._body_read:  # Tornado will hang up, and a client must not reuse the connection
            self.set_header("Connection", "close")
        self.finish(
            Refusal(code=error.code, message=error.message, hint=error.hint).model_dump_json()
        )
