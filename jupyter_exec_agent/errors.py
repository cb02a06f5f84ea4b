"""Exceptions for calls that are refused. Each has a code, an HTTP status and a hint.

An error in an agent's code raises none of these. It gives a run whose status is `failed`.
"""

from typing import Any, ClassVar

_MAX_MESSAGE_CHARS = 2000
_MAX_HINT_CHARS = 1000


class ExecAgentError(Exception):
    """A call that was not carried out.

    `hint` says what to do next. `details` has the fields of a `RefusalDetails`, if any apply.
    """

    code: ClassVar[str] = "internal_error"
    http_status: ClassVar[int] = 500

    def __init__(self, message: str, hint: str, details: dict[str, Any] | None = None) -> None:
        self.details = details or {}
        # Messages quote their input, which can be of any size and need not be valid Unicode.
        if len(message) > _MAX_MESSAGE_CHARS:
            half = _MAX_MESSAGE_CHARS // 2
            message = f"{message[:half]} … {message[-half:]}"
        self.message = message.encode(errors="replace").decode()
        self.hint = hint[:_MAX_HINT_CHARS].encode(errors="replace").decode()
        super().__init__(f"{self.message} {self.hint}")


class InvalidArgument(ExecAgentError):
    """An argument is missing, unknown or has a bad value."""

    code = "invalid_argument"
    http_status = 400


class DeniedPattern(ExecAgentError):
    """Shell code matches one of the `deny_patterns`."""

    code = "denied_pattern"
    http_status = 400


class OutsideSandbox(ExecAgentError):
    """A path leads out of the workspace, or to a protected file in it."""

    code = "outside_sandbox"
    http_status = 403


class Forbidden(ExecAgentError):
    """The caller is not authenticated, or lacks a permission."""

    code = "forbidden"
    http_status = 403


class NotFound(ExecAgentError):
    """There is no such session, run, file, tool or route."""

    code = "not_found"
    http_status = 404


class MethodNotAllowed(ExecAgentError):
    """The route does not take this HTTP method."""

    code = "method_not_allowed"
    http_status = 405


class SessionBusy(ExecAgentError):
    """The session cannot take this call in its current state."""

    code = "session_busy"
    http_status = 409


class SessionClosed(ExecAgentError):
    """The session has been closed."""

    code = "session_closed"
    http_status = 409


class NameTaken(ExecAgentError):
    """The session name is in use or reserved."""

    code = "name_taken"
    http_status = 409


class CheckpointUnusable(ExecAgentError):
    """A checkpoint is damaged, or could not be loaded in this kernel."""

    code = "checkpoint_unusable"
    http_status = 409


class CellChanged(ExecAgentError):
    """A notebook's cell is no longer what the caller has read."""

    code = "cell_changed"
    http_status = 409


class KernelBusy(ExecAgentError):
    """The kernel of a person's notebook is running their code."""

    code = "kernel_busy"
    http_status = 409


class NotebookUnreadable(ExecAgentError):
    """The file is damaged, or is no notebook."""

    code = "notebook_unreadable"
    http_status = 400


class AlreadyDecided(ExecAgentError):
    """The access request has been answered, or has expired."""

    code = "already_decided"
    http_status = 409


class TooLarge(ExecAgentError):
    """The code, file, checkpoint or request body is over its size limit."""

    code = "too_large"
    http_status = 413


class TooManySessions(ExecAgentError):
    """`max_sessions` sessions already have a kernel."""

    code = "too_many_sessions"
    http_status = 429


class TooManyRequests(ExecAgentError):
    """Access has been asked for too often, or too many requests wait for an answer."""

    code = "too_many_requests"
    http_status = 429


class ExecutionDisabled(ExecAgentError):
    """Running code is turned off, or the server is shutting down."""

    code = "execution_disabled"
    http_status = 503


class IsolationUnavailable(ExecAgentError):
    """The settings require a sandbox that cannot be provided."""

    code = "isolation_unavailable"
    http_status = 503


class KernelUnavailable(ExecAgentError):
    """A kernel could not be started or reached."""

    code = "kernel_unavailable"
    http_status = 503


class StorageUnavailable(ExecAgentError):
    """The record or a file could not be opened or written."""

    code = "storage_unavailable"
    http_status = 503


class ModelNotConfigured(ExecAgentError):
    """`agent_run` has no usable model."""

    code = "model_not_configured"
    http_status = 503


class ExtraMissing(ExecAgentError):
    """The feature needs an optional dependency that is not installed."""

    code = "extra_missing"
    http_status = 503


class UnsupportedPlatform(ExecAgentError):
    """The server, or a command that needs no server, was started on Windows."""

    code = "unsupported_platform"
    http_status = 503


class ServerUnreachable(ExecAgentError):
    """Raised only by the client: no server was found, or it did not answer."""

    code = "server_unreachable"
    http_status = 503
