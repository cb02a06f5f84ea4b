"""The connection to a server, and the calls that concern no one session."""

import json
import os
import secrets
import ssl
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import parse_qs, quote, urlsplit

import certifi
import httpx2

from .. import discovery, models
from ..errors import ExecAgentError, Forbidden, ServerUnreachable
from .access import Access
from .calls import POLL_WAIT_SECS, given
from .session import Session

_TIMEOUT = httpx2.Timeout(600, connect=10)


class Client:
    """A connection to one Jupyter server.

    Without `url`, it finds this user's running server that serves the current folder. If none
    does, it takes the newest. The token defaults to the one in `url`, and then to `JUPYTER_TOKEN`.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._discovered: discovery.RunningServer | None = None
        if url is None:
            self._discovered = discovery.server_for(Path.cwd(), discovery.running_servers())
            url = self._discovered.url
            token = token or self._discovered.token
        parts = urlsplit(url)
        # People paste the address that Jupyter prints.
        path = parts.path.rstrip("/").removesuffix("/lab").removesuffix("/tree")
        self.url = f"{parts.scheme}://{parts.netloc}{path}/"
        token_in_url = parse_qs(parts.query).get("token", [""])[0]
        self.token = token or token_in_url or os.environ.get("JUPYTER_TOKEN", "")
        if parts.scheme not in ("http", "https") or not parts.hostname or not _is_valid(self.url):
            raise ServerUnreachable(
                f"{url!r} is not a server's address.", "Give one such as http://localhost:8888."
            )
        # A proxy cannot reach this machine, and should not see the token.
        trust_env = parts.hostname not in ("localhost", "127.0.0.1", "::1")
        self._http = httpx2.Client(
            base_url=f"{self.url}exec-agent/v1",
            headers=auth_headers(self.token),
            timeout=_TIMEOUT,
            trust_env=trust_env,
            verify=_tls_context(trust_env) if parts.scheme == "https" else True,
        )

    @property
    def access(self) -> Access:
        """The person's side of access: requests, grants and agent tokens."""
        return Access(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. Sessions stay open on the server."""
        self._http.close()

    def info(self) -> models.Info:
        """The server's limits, languages, packages and isolation."""
        return models.Info(**self.call_tool("execution_env_info"))

    def briefing(self) -> str:
        """Instructions for a model's prompt, in Markdown."""
        return self._request("GET", "/briefing").text

    def tools(
        self, format: Literal["mcp", "openai", "anthropic"] = "mcp", toolset: str = "execution"
    ) -> list[dict[str, Any]]:
        """Definitions to give to a model. Pass its calls to `call_tool`."""
        reply = self._request("GET", "/tools", params={"format": format, "toolset": toolset})
        return list(reply.json()["tools"])

    def call_tool(self, name: str, arguments: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Call a tool by its name, and return its JSON reply."""
        body = json.dumps(dict(arguments or {}))
        return dict(self._request("POST", f"/tools/{quote(name, safe='')}", content=body).json())

    def create_session(
        self,
        name: str | None = None,
        *,
        language: str | None = None,
        kernel_name: str | None = None,
        provider: str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        project: bool = False,
    ) -> "Session":
        """A new session. As a context manager, it is closed at the end of the block."""
        arguments = {
            "name": name,
            "language": language,
            "kernel_name": kernel_name,
            "provider": provider,
            "cwd": cwd,
            "env": env and dict(env),
            **given(project=project),
        }
        created = models.Session(**self.call_tool("execution_session_create", arguments))
        session = Session(self, created.session_id)
        session.notices = created.notices
        return session

    def session(self, id_or_name: str) -> "Session":
        """An existing session."""
        return Session(self, Session(self, id_or_name).describe().session_id)

    def sessions(self, state: str | None = None) -> Iterator[models.Session]:
        """All sessions, newest first. `state` filters them, as in `"idle,busy"`."""
        for item in self._list_all("execution_session_list", "sessions", state=state):
            yield models.Session(**item)

    def find_runs(
        self,
        query: str = "",
        *,
        status: str | None = None,
        session_id: str | None = None,
        created_after: datetime | None = None,
        created_before: datetime | None = None,
    ) -> Iterator[models.FoundRun]:
        """The runs of all sessions that have these words, newest first.

        `status` filters them, as in `"failed,timeout"`. A time without a zone is in UTC.
        """
        conditions = given(
            query=query,
            status=status,
            session_id=session_id,
            created_after=created_after and created_after.isoformat(),
            created_before=created_before and created_before.isoformat(),
        )
        for item in self._get_all("/runs", "runs", **conditions):
            yield models.FoundRun(**item)

    def result(
        self, run_id: str, wait_secs: float | None = None, *, since: str | None = None
    ) -> models.Run:
        """Wait for a run to end, and return it. After `wait_secs`, return it even if unfinished.

        With an earlier reply's `cursor` as `since`, it has only the output that came later.
        """
        arguments = {"job_id": run_id, **given(since=since)}
        while True:
            secs = POLL_WAIT_SECS if wait_secs is None else min(wait_secs, POLL_WAIT_SECS)
            run = models.Run(
                **self.call_tool("execution_job_result", {**arguments, "wait_secs": secs})
            )
            if wait_secs is not None:
                wait_secs -= secs
            if run.terminal or wait_secs == 0:
                return run

    def cancel(self, run_id: str) -> models.Run:
        """Stop a run or a job, and return it."""
        return models.Run(**self.call_tool("execution_job_cancel", {"job_id": run_id}))

    def mark_seen(self, *item_ids: str) -> None:
        """Take these messages, jobs or tasks off the list of what waits for the person."""
        self._request("POST", "/attention/seen", content=json.dumps({"item_ids": item_ids}))

    def log(
        self,
        run_id: str,
        stream: models.Stream = "stdout",
        *,
        start_line: int = 1,
        end_line: int | None = None,
        offset: int = 0,
        pattern: str | None = None,
    ) -> models.LogPage:
        """A page of a run's full output, or of the lines that match `pattern`."""
        arguments = {
            "run_id": run_id,
            "stream": stream,
            "start_line": start_line,
            "end_line": end_line,
            "offset": offset,
            "pattern": pattern,
        }
        return models.LogPage(**self.call_tool("execution_read_log", arguments))

    def changes(self, run_id: str, *, path: str | None = None) -> Iterator[models.ChangeDiff]:
        """The files that a run changed, with diffs. With `path`, that file with its whole texts."""
        route = f"/runs/{quote(run_id, safe='')}/changes"
        for item in self._get_all(route, "changes", **given(path=path)):
            yield models.ChangeDiff(**item)

    def read_file(self, path: str) -> bytes:
        """The bytes of a file in the workspace."""
        return self._request("GET", f"/files/{quote(path, safe='')}").content

    def write_file(self, path: str, content: bytes | str) -> models.FileEntry:
        """Create or replace a file in the workspace."""
        return models.FileEntry(
            **self._request("PUT", f"/files/{quote(path, safe='')}", content=content).json()
        )

    def delete_file(self, path: str) -> models.DeletedFile:
        """Delete one file in the workspace."""
        return models.DeletedFile(**self.call_tool("delete_file", {"path": path}))

    def _list_all(self, tool: str, field: str, **arguments: Any) -> Iterator[dict[str, Any]]:
        """The items in `field` of every page that the tool returns."""
        cursor = None
        while True:
            page = self.call_tool(tool, {**arguments, "cursor": cursor})
            yield from page[field]
            cursor = page["next_cursor"]
            if cursor is None:
                return

    def _get_all(self, path: str, field: str, /, **parameters: str) -> Iterator[dict[str, Any]]:
        """Like `_list_all`, for a route that is not a tool."""
        cursor = ""
        while cursor is not None:
            page = self._request("GET", path, params={**parameters, "cursor": cursor}).json()
            yield from page[field]
            cursor = page["next_cursor"]

    def _request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str] | None = None,
        content: bytes | str | None = None,
    ) -> httpx2.Response:
        try:
            response = self._http.request(method, path, params=params, content=content)
        except httpx2.TransportError as error:
            raise ServerUnreachable(
                f"{self.url} did not answer: {error}.", "Check that the server is running there."
            ) from error
        if not response.is_success:
            raise self._error_for(response)
        return response

    def _error_for(self, response: httpx2.Response) -> ExecAgentError:
        try:
            refusal = models.Refusal.model_validate_json(response.content)
        except ValueError:
            return discovery.ExtensionMissing(
                f"{self.url} answered {response.status_code}, but not as jupyter-exec-agent does.",
                "Check the address, and run `jupyter exec-agent doctor` on the server.",
            )
        if refusal.code == Forbidden.code and self._discovered and not self._discovered.token:
            return self._discovered.token_required_error()
        if refusal.code == Forbidden.code and not self.token:
            return Forbidden(
                f"{self.url} needs a token, and none was given.",
                "Put the server's token in JUPYTER_TOKEN. If it has only a password: "
                + discovery.TOKEN_REMEDY,
            )
        kinds = {kind.code: kind for kind in ExecAgentError.__subclasses__()}
        error = kinds.get(refusal.code, ExecAgentError)(refusal.message, refusal.hint)
        error.details = refusal.details.model_dump() if refusal.details else {}
        return error


def _is_valid(url: str) -> bool:
    try:
        httpx2.URL(url)
    except httpx2.InvalidURL:
        return False
    return True


def _tls_context(trust_env: bool) -> ssl.SSLContext:
    """Trust certifi's authorities as well as the system's, unless the environment names others.

    httpx2 trusts only the system's. Some machines have none, and some people have added their
    site's authority to certifi's file.
    """
    context = httpx2.create_ssl_context(trust_env=trust_env)
    if not (trust_env and (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"))):
        context.load_verify_locations(certifi.where())
    return context


def auth_headers(token: str) -> dict[str, str]:
    """The headers that authenticate a request."""
    if token:
        return {"Authorization": f"token {token}"}
    # A server that has no login at all still requires an XSRF header that matches a cookie.
    xsrf = secrets.token_hex(16)
    return {"Cookie": f"_xsrf={xsrf}", "X-XSRFToken": xsrf}
