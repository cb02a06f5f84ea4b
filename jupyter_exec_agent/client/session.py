"""The client's handle on one session."""

import base64
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack
from urllib.parse import quote

from .. import models
from .calls import POLL_WAIT_SECS, given

if TYPE_CHECKING:
    from .client import Client

Root = Literal["workspace", "project"]
Cells = Sequence[str | int] | str | int | None


class RunOptions(TypedDict, total=False):
    """The optional arguments of `Session.run` and `Session.start`, as `execution_run` takes."""

    description: str | None
    timeout_secs: float | None
    profile: str | None
    language: str | None
    cwd: str | None
    max_output_bytes: int | None
    result_variable: str | None
    idempotency_key: str | None


class RestoreOptions(TypedDict, total=False):
    """The optional arguments of `Session.restore` and `Session.fork`."""

    before_run: str | None
    after_run: str | None
    partial: bool
    by_person: bool


class CellOptions(TypedDict, total=False):
    """The optional arguments of `Session.edit_notebook`, as `notebook_edit` takes."""

    cell: str | int
    after: str | int
    source: str
    cell_type: Literal["code", "markdown", "raw"]
    hash: str


class Session:
    """A handle on one session. Get it from `Client.create_session` or `Client.session`."""

    def __init__(self, client: "Client", session_id: str) -> None:
        self.id = session_id
        self.restored: models.Restore | None = None
        """On the handle that `fork` returns: what the fork began with."""
        self.notices: list[models.Notice] = []
        """On the handle that `Client.create_session` returns: those of that reply."""
        self._client = client
        self._path = f"/sessions/{quote(session_id, safe='')}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def describe(self) -> models.Session:
        """The session's current state."""
        return models.Session(**self._client._request("GET", self._path).json())

    def run(self, code: str, **options: Unpack[RunOptions]) -> models.Run:
        """Run code and wait until it ends. If it fails, this returns a failed run."""
        if "wait_secs" in options:
            raise TypeError("run() waits until the code ends. Use start() and Client.result().")
        run = models.Run(
            **self._call("execution_run", code=code, wait_secs=POLL_WAIT_SECS, **options)
        )
        return run if run.terminal else self._client.result(run.run_id)

    def start(self, code: str, **options: Unpack[RunOptions]) -> models.Run:
        """Start a job. `Client.result` waits for it."""
        return models.Run(**self._call("execution_run_background", code=code, **options))

    def runs(self, query: str | None = None, *, with_code: bool = False) -> Iterator[models.Status]:
        """The session's runs, newest first. `query` has words from their description or code."""
        arguments = given(session_id=self.id, query=query, with_code=with_code)
        for item in self._client._list_all("execution_run_list", "runs", **arguments):
            yield models.Status(**item)

    def variables(self) -> Iterator[models.Variable]:
        """A Python session's variables."""
        for item in self._client._list_all("execution_variables", "variables", session_id=self.id):
            yield models.Variable(**item)

    def checkpoint(self, name: str | None = None) -> models.Checkpoint:
        """Save the variables. The checkpoint stays until it is deleted."""
        return models.Checkpoint(**self._call("execution_checkpoint", name=name))

    def checkpoints(self) -> Iterator[models.Checkpoint]:
        """The session's checkpoints, newest first."""
        for item in self._client._get_all(f"{self._path}/checkpoints", "checkpoints"):
            yield models.Checkpoint(**item)

    def delete_checkpoint(self, id_or_name: str) -> None:
        """Sessions that were restored or forked from it are not affected."""
        self._client._request("DELETE", f"{self._path}/checkpoints/{quote(id_or_name, safe='')}")

    def restore(
        self,
        checkpoint: str | None = None,
        *,
        variables: bool = True,
        files: bool = False,
        only_run: str | None = None,
        paths: Sequence[str | os.PathLike[str]] = (),
        from_notebook: str | None = None,
        names: Sequence[str] = (),
        wait_secs: float | None = None,
        **options: Unpack[RestoreOptions],
    ) -> models.Restore:
        """Put the variables back. By default, as they last were in a kernel that was lost.

        With `files`, revert the runs' changes too. `only_run` and `paths` revert only some files.
        With `from_notebook`, add copies of `names` from that notebook's kernel instead.
        """
        arguments = {**given(files=files, only_run=only_run, paths=_as_texts(paths)), **options}
        arguments |= given(from_notebook=from_notebook, names=names)
        if wait_secs is not None:
            arguments["wait_secs"] = wait_secs
        if not variables:
            arguments["variables"] = False
        return models.Restore(**self._call("execution_restore", checkpoint=checkpoint, **arguments))

    def read_notebook(
        self, path: str, cells: Cells = None, **options: int
    ) -> models.NotebookContent:
        """A notebook's outline, or these cells. It also takes `start` and `max_output_bytes`."""
        return models.NotebookContent(
            **self._call("notebook_read", path=path, cells=cells, **options)
        )

    def edit_notebook(
        self, path: str, action: models.CellAction, **options: Unpack[CellOptions]
    ) -> models.EditedCell:
        """Replace, insert, delete or move one cell."""
        return models.EditedCell(**self._call("notebook_edit", path=path, action=action, **options))

    def run_notebook(
        self, path: str, cells: Cells = None, *, timeout_secs: float | None = None
    ) -> models.NotebookRuns:
        """Run these cells, or all, and wait until they end or one fails."""
        arguments = {"path": path, "cells": cells, "timeout_secs": timeout_secs}
        while True:
            reply = self._call("notebook_run", wait_secs=POLL_WAIT_SECS, **arguments)
            if reply["status"] != "running":
                return models.NotebookRuns(**reply)

    def changes(self, *, path: str | None = None) -> Iterator[models.ChangeDiff]:
        """What all its runs changed, with diffs. With `path`, that file with its whole texts."""
        for item in self._client._get_all(f"{self._path}/changes", "changes", **given(path=path)):
            yield models.ChangeDiff(**item)

    def edit_file(
        self, path: str, old: str, new: str, *, replace_all: bool = False, root: Root = "workspace"
    ) -> models.EditedFile:
        """Replace exact text in a file. Like the next two, it is recorded and can be undone."""
        arguments = {"old": old, "new": new, "replace_all": replace_all}
        return models.EditedFile(**self._call("edit_file", path=path, root=root, **arguments))

    def write_file(
        self, path: str, content: bytes | str, *, root: Root = "workspace"
    ) -> models.WrittenFile:
        """Create or replace a file."""
        data = base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
        arguments = {"content": data, "encoding": "base64"}
        return models.WrittenFile(**self._call("write_file", path=path, root=root, **arguments))

    def delete_file(self, path: str, *, root: Root = "workspace") -> models.DeletedFile:
        """Delete one file."""
        return models.DeletedFile(**self._call("delete_file", path=path, root=root))

    def fork(
        self,
        name: str | None = None,
        *,
        checkpoint: str | None = None,
        **options: Unpack[RestoreOptions],
    ) -> "Session":
        """A new session with this one's variables. Its `restored` says what it got."""
        arguments = {"fork_of": self.id, "name": name, "checkpoint": checkpoint, **options}
        created = models.Session(**self._client.call_tool("execution_session_create", arguments))
        fork = Session(self._client, created.session_id)
        fork.restored = created.restore
        return fork

    def request_access(
        self,
        reason: str,
        *,
        hosts: Sequence[str] = (),
        packages: Sequence[str] = (),
        read: Sequence[str | os.PathLike[str]] = (),
        write: Sequence[str | os.PathLike[str]] = (),
        kernel_of: str | None = None,
        wait_secs: float | None = None,
    ) -> models.AccessRequest:
        """Ask the person, and wait for the answer. After `wait_secs`, return even without one."""
        wanted = given(hosts=hosts, packages=packages, read=_as_texts(read), write=_as_texts(write))
        wanted |= given(kernel_of=kernel_of)
        asked = self._call("execution_request_access", reason=reason, wait_secs=0, **wanted)
        return self._client.access.request(asked["request_id"], wait_secs)

    def send_file(self, path: str) -> models.FileEntry:
        """Copy a file from the server's workspace to a remote session's."""
        return models.FileEntry(**self._call("execution_send_file", path=path))

    def export(
        self,
        view: Literal["audit", "clean"] = "audit",
        format: Literal["ipynb", "html", "py", "zip"] = "ipynb",
    ) -> bytes:
        """The session's record, as the bytes of a file in this format."""
        return self._client._request(
            "GET", f"{self._path}/notebook", params={"view": view, "format": format}
        ).content

    def report(
        self, markdown: str | None = None, *, title: str | None = None, path: str | None = None
    ) -> models.Report:
        """Write an HTML page in the workspace. By default it has the summaries and figures."""
        return models.Report(
            **self._call("execution_report", markdown=markdown, title=title, path=path)
        )

    def close(self) -> models.Session:
        """Stop the kernel. The record and files stay."""
        return models.Session(**self._call("execution_session_close"))

    def _call(self, tool: str, **arguments: Any) -> dict[str, Any]:
        return self._client.call_tool(tool, {"session_id": self.id, **arguments})


def _as_texts(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """A string is a sequence too, but never means a list of letters."""
    return [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]
