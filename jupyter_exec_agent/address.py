"""A server's address and token, as the client and the stdio bridge both use them.

The bridge must start quickly, so this imports nothing slow.
"""

import json
import os
import ssl
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from .errors import ExecAgentError, Forbidden, ServerUnreachable

TOKEN_REMEDY = (
    "Restart that Jupyter with JUPYTER_TOKEN set to a long random string, and with no empty "
    "`token` in its configuration. Its password keeps working."
)


class ExtensionMissing(ServerUnreachable):
    """Something answers at the address, but not this extension."""


class Address(NamedTuple):
    """Where a Jupyter server is, and the token for it."""

    url: str
    """Its base URL, which ends with a slash."""
    token: str

    @classmethod
    def parse(cls, url: str, token: str | None = None) -> "Address":
        """The token defaults to the one in `url`, and then to `JUPYTER_TOKEN`."""
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise invalid_url(url)
        # People paste the address that Jupyter prints.
        path = parts.path.rstrip("/").removesuffix("/lab").removesuffix("/tree")
        token_in_url = parse_qs(parts.query).get("token", [""])[0]
        token = token or token_in_url or os.environ.get("JUPYTER_TOKEN", "")
        return cls(f"{parts.scheme}://{parts.netloc}{path}/", token)

    @property
    def may_use_proxy(self) -> bool:
        """A proxy cannot reach this machine, and should not see the token."""
        return urlsplit(self.url).hostname not in ("localhost", "127.0.0.1", "::1")

    def tls_context(self) -> ssl.SSLContext:
        """Trust certifi's authorities and the system's, unless the environment names others.

        httpx2 trusts only the system's. Some machines have none, and some people have added their
        site's authority to certifi's file.
        """
        import certifi
        import httpx2

        trust_env = self.may_use_proxy
        context = httpx2.create_ssl_context(trust_env=trust_env)
        if not (trust_env and (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"))):
            context.load_verify_locations(certifi.where())
        return context

    def error_for(self, status: int, body: bytes) -> ExecAgentError:
        """The exception for an answer that is not a success."""
        try:
            refusal = json.loads(body)
            code, message, hint = (str(refusal[key]) for key in ("code", "message", "hint"))
        except (ValueError, KeyError, TypeError):
            return ExtensionMissing(
                f"{self.url} answered {status}, but not as jupyter-exec-agent does.",
                "Check the address, and run `jupyter exec-agent doctor` on the server.",
            )
        if code == Forbidden.code and not self.token:
            return Forbidden(
                f"{self.url} needs a token, and none was given.",
                "Put the server's token in JUPYTER_TOKEN. If it has only a password: "
                + TOKEN_REMEDY,
            )
        kinds = {kind.code: kind for kind in ExecAgentError.__subclasses__()}
        error = kinds.get(code, ExecAgentError)(message, hint)
        error.details = refusal.get("details") or {}
        return error


def invalid_url(url: str) -> ServerUnreachable:
    return ServerUnreachable(
        f"{url!r} is not a server's address.", "Give one such as http://localhost:8888."
    )


def watch_url(base_url: str) -> str:
    """The address of Lab with the sessions panel open. It does not include the token."""
    return f"{base_url}lab?agent-sessions"


def auth_headers(token: str) -> dict[str, str]:
    """The headers that authenticate a request."""
    if token:
        return {"Authorization": f"token {token}"}
    # A server that has no login at all still requires an XSRF header that matches a cookie.
    xsrf = os.urandom(16).hex()
    return {"Cookie": f"_xsrf={xsrf}", "X-XSRFToken": xsrf}
