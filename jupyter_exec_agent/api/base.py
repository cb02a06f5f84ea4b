"""The base of the REST and MCP handlers: authentication, body size limits and error replies."""

import contextlib
import errno
from typing import Any

from jupyter_core.utils import ensure_async
from jupyter_server.auth import IdentityProvider, User
from jupyter_server.base.handlers import APIHandler
from jupyter_server.utils import url_path_join
from tornado import web

from ..access.tokens import TokenMaker, TokenRecord
from ..errors import (
    ExecAgentError,
    Forbidden,
    InvalidArgument,
    MethodNotAllowed,
    NotFound,
    StorageUnavailable,
    TooLarge,
)
from ..models import Refusal, RefusalDetails
from ..operations import OPERATIONS, Call, Operation
from ..service import Service
from ..settings import MiB
from .identity import AgentIdentityProvider, agent_token_in

PREFIX = "exec-agent/v1"
AUTH_RESOURCE = "exec_agent"
# A refused body up to this size is read to its end, or the client may never see the refusal.
_MAX_DRAINED_BYTES = 64 * MiB
_MIN_BODY_LIMIT_BYTES = 16 * MiB
# Code grows when it is escaped as JSON, so the limit on a body is a multiple of that on code.
_BODY_BYTES_PER_CODE_BYTE = 8
_STORAGE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG, errno.EACCES)
_ERRORS_BY_STATUS: dict[int, type[ExecAgentError]] = {
    403: Forbidden,
    404: NotFound,
    405: MethodNotAllowed,
}
_SEND_TOKEN_HINT = "Send Jupyter's token in the header `Authorization: token …`."


def refusal_for(error: BaseException | None) -> ExecAgentError:
    """The error to report to the caller for any exception."""
    if isinstance(error, ExecAgentError):
        return error
    if isinstance(error, OSError) and error.errno in _STORAGE_ERRNOS:
        return StorageUnavailable(
            f"A file could not be written: {error}.",
            "The owner should check that the disk has room and can be written.",
        )
    if isinstance(error, web.HTTPError):
        kind = _ERRORS_BY_STATUS.get(error.status_code, InvalidArgument)
        hint = _SEND_TOKEN_HINT if kind is Forbidden else "See /openapi.json."
        return kind(error.log_message or str(error), hint)
    return ExecAgentError("Internal server error.", "The server's log has the details.")


@web.stream_request_body
class BaseHandler(APIHandler):
    """Authenticates a request and streams its body, within a size limit.

    Tornado calls `prepare` when the headers arrive, `data_received` for each chunk of the body, and
    then the HTTP method. A refusal from the first two steps is held until the body has been read.
    """

    _agent_identity: AgentIdentityProvider | None = None
    _token: TokenRecord | None = None

    def initialize(self, service: Service) -> None:
        self.service = service
        self.body = bytearray()
        self._received_bytes = 0
        self._body_read = False
        self._refusal: ExecAgentError | None = None

    @property
    def call(self) -> Call:
        return Call(
            self.service,
            self.current_user.username,
            url_path_join(self.base_url, PREFIX),
            token=self._token,
            describe_user=self._describe_user,
        )

    @property
    def identity_provider(self) -> IdentityProvider:
        """Jupyter's own never accepts an agent token, so no other handler does."""
        return self._agent_identity or super().identity_provider

    async def prepare(self) -> None:  # type: ignore[override]
        connection: Any = self.request.connection
        connection.set_max_body_size(2**62)  # our own limits apply, with a clear refusal
        if token := agent_token_in(self.request.headers):
            self._agent_identity = AgentIdentityProvider()
            self.current_user = None  # for the log, if it is refused
            self._token = await self._agent_identity.authenticate(self.service, token)
        await super().prepare()
        if self.request.method == "OPTIONS":
            return
        if self.current_user is None:
            raise Forbidden("The request is not authenticated.", _SEND_TOKEN_HINT)
        length = self.request.headers.get("Content-Length", "")
        content_length = int(length) if length.isdecimal() else 0
        try:
            await self.check_request()
            self.check_body_size(content_length)
        except (ExecAgentError, OSError) as error:
            if content_length > _MAX_DRAINED_BYTES:
                raise
            self._refusal = refusal_for(error)

    def check_xsrf_cookie(self) -> None:
        """JupyterHub replaces Jupyter's check with one that knows only its own tokens."""
        if self._token is None:
            super().check_xsrf_cookie()

    async def check_request(self) -> None:
        """Raise to refuse the request on its URL and headers, before the body is read."""

    def check_body_size(self, size: int) -> None:
        limit = max(
            _BODY_BYTES_PER_CODE_BYTE * self.service.settings.max_code_bytes, _MIN_BODY_LIMIT_BYTES
        )
        if size > limit:
            raise TooLarge(
                f"The request's body is over {limit:,} bytes.",
                "Send large data with PUT /files/{path}.",
            )

    async def write_chunk(self, chunk: bytes) -> None:
        self.body += chunk

    async def data_received(self, chunk: bytes) -> None:
        self._received_bytes += len(chunk)
        if self._refusal is None:
            try:
                self.check_body_size(self._received_bytes)
                await self.write_chunk(chunk)
            except (ExecAgentError, OSError) as error:
                self._refusal = refusal_for(error)

    def raise_if_refused(self) -> None:
        """Raise the refusal that was held, if any. Each HTTP method must call this first."""
        self._body_read = True
        if self._refusal:
            raise self._refusal

    async def authorize(self, operation: Operation) -> None:
        if operation.person_only and self._token:
            raise Forbidden(
                "Only a person may do this, and the call came with an agent token.",
                "Ask them to do it in JupyterLab, or with `jupyter exec-agent`.",
            )
        for resource in _resources_of(operation):
            if not await self._is_authorized(operation.action, resource):
                raise Forbidden(
                    f"This user lacks the permission {operation.action!r} on {resource}.",
                    "Ask the server's owner for that permission.",
                )

    async def warm_up(self) -> None:
        """The caller is an agent. If it may open a session, have a kernel ready for that."""
        with contextlib.suppress(Forbidden):
            await self.authorize(OPERATIONS["execution_session_create"])
            self.service.warm_up()

    async def _is_authorized(self, action: str, resource: str) -> bool:
        if self._token and f"{action} {resource}" not in self._token.permissions:
            return False
        if self._token and not self._token.has_plain_user:
            return True  # the authorizer may need more than a name, such as JupyterHub's scopes
        allowed = self.authorizer.is_authorized(self, self.current_user, action, resource)
        return bool(await ensure_async(allowed))

    async def _describe_user(self) -> TokenMaker:
        pairs = {
            (op.action, resource) for op in OPERATIONS.values() for resource in _resources_of(op)
        }
        allowed = [" ".join(pair) for pair in sorted(pairs) if await self._is_authorized(*pair)]
        return TokenMaker(self.current_user.username, allowed, type(self.current_user) is User)

    def log_exception(self, typ: Any, value: BaseException | None, tb: Any) -> None:
        if not isinstance(value, ExecAgentError):
            super().log_exception(typ, value, tb)

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        _, exception, _ = kwargs.get("exc_info", (None, None, None))
        error = refusal_for(exception)
        # Jupyter treats a wrong token like a missing one, and so reports a missing XSRF cookie.
        is_wrong_token = "_xsrf" in error.message and "Authorization" in self.request.headers
        if is_wrong_token and isinstance(error, Forbidden):
            error = Forbidden("The token was refused.", "Send this server's token (JUPYTER_TOKEN).")
        self.set_status(error.http_status)
        if not self._body_read:  # Tornado will close the connection, so clients must not reuse it
            self.set_header("Connection", "close")
        details = RefusalDetails(**error.details) if error.details else None
        refusal = Refusal(code=error.code, message=error.message, hint=error.hint, details=details)
        self.finish(refusal.model_dump_json())


def _resources_of(operation: Operation) -> list[str]:
    return list(filter(None, (AUTH_RESOURCE, operation.jupyter_resource)))
