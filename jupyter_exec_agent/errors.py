"""Refusals. Code that fails is not one: it is a run whose status is `failed`."""

from typing import ClassVar


class ExecAgentError(Exception):
    """A call that was not carried out. `hint` says what to do next."""

    code: ClassVar[str] = "internal_error"
    http_status: ClassVar[int] = 500

    def __init__(self, message: str, hint: str) -> None:
        # Messages quote their input, which can be of any size and need not be valid Unicode.
        message = message if len(message) <= 2000 else f"{message[:1000]} … {message[-1000:]}"
        self.message = message.encode(errors="replace").decode()
        self.hint = hint[:1000].encode(errors="replace").decode()
        super().__init__(f"{self.message} {self.hint}")


class InvalidArgument(ExecAgentError):
    code, http_status = "invalid_argument", 400


class DeniedPattern(ExecAgentError):
    code, http_status = "denied_pattern", 400


class OutsideSandbox(ExecAgentError):
    code, http_status = "outside_sandbox", 403


class Forbidden(ExecAgentError):
    code, http_status = "forbidden", 403


class NotFound(ExecAgentError):
    code, http_status = "not_found", 404


class MethodNotAllowed(ExecAgentError):
    code, http_status = "method_not_allowed", 405


class SessionBusy(ExecAgentError):
    code, http_status = "session_busy", 409


class SessionClosed(ExecAgentError):
    code, http_status = "session_closed", 409


class NameTaken(ExecAgentError):
    code, http_status = "name_taken", 409


class TooLarge(ExecAgentError):
    code, http_status = "too_large", 413


class TooManySessions(ExecAgentError):
    code, http_status = "too_many_sessions", 429


class ExecutionDisabled(ExecAgentError):
    code, http_status = "execution_disabled", 503


class IsolationUnavailable(ExecAgentError):
    code, http_status = "isolation_unavailable", 503


class KernelUnavailable(ExecAgentError):
    code, http_status = "kernel_unavailable", 503


class StorageUnavailable(ExecAgentError):
    code, http_status = "storage_unavailable", 503


class ModelNotConfigured(ExecAgentError):
    code, http_status = "model_not_configured", 503


class ExtraMissing(ExecAgentError):
    code, http_status = "extra_missing", 503


class UnsupportedPlatform(ExecAgentError):
    """The server, or a command that needs no server, was started on Windows."""

    code, http_status = "unsupported_platform", 503


class ServerUnreachable(ExecAgentError):
    """Raised by the client alone: no server was found, or it did not answer."""

    code, http_status = "server_unreachable", 503
