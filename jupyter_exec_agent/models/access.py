"""Requests for access, the grants that answer them, and agent tokens."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from .base import Model, Page
from .checkpoints import Restore
from .runs import Notice

AccessKind = Literal["host", "package", "read", "write", "kernel"]
AccessStatus = Literal["pending", "approved", "denied", "expired", "failed"]
GrantScope = Literal["session", "project"]


class AccessItem(Model):
    """One thing that a request asks for, as the server has checked it. None of it is the agent's
    own wording."""

    kind: AccessKind
    """Later releases may add kinds."""
    target: str
    """A host, a package with any version, or an absolute path without symlinks. A kernel has
    its notebook's."""
    allows: str
    """What it would allow, in plain words."""
    warnings: list[str] = Field(default_factory=list)
    is_private: bool = False
    """Whether the host is in a private network."""
    is_allowed: bool = False
    """True if the settings or an earlier grant allow it already."""


class AccessRequest(Model):
    """What an agent has asked the person for, and their answer."""

    request_id: str
    session_id: str
    session_name: str | None
    token_name: str | None
    """The agent token that it was asked with, if any."""
    reason: str
    """The agent's own words, which nothing has checked."""
    hosts: list[str]
    packages: list[str]
    read: list[str]
    write: list[str]
    kernel_of: str | None = None
    """The notebook from whose kernel variables may be copied."""
    items: list[AccessItem]
    kernel_warning: str | None
    """If approving replaces the session's kernel: what that loses."""
    status: AccessStatus = "pending"
    """`failed`: it was approved, but nothing was granted. See `error`."""
    is_applying: bool = False
    """True while it is approved and still `pending`, as during an installation."""
    scope: GrantScope | None = None
    note: str | None = None
    """The person's."""
    decided_by: str | None = None
    """A user's name. Null if the settings or earlier grants allowed it all."""
    decided_at: datetime | None = None
    error: str | None = None
    grant_ids: list[str] = Field(default_factory=list)
    installed: dict[str, str] = Field(default_factory=dict)
    """The version of each package that was installed, dependencies too."""
    restore: Restore | None = None
    """If the kernel was replaced: the variables that came over, and those that did not."""
    notices: list[Notice] = Field(default_factory=list)
    """What is not yet in force, or works only in part."""
    created_at: datetime
    expires_at: datetime


class AccessRequestList(Page):
    """A page of requests."""

    access_requests: list[AccessRequest]


class Grant(Model):
    """Access that is in force."""

    grant_id: str
    kind: AccessKind
    target: str
    """Packages that were installed together are one grant, and are listed with spaces."""
    allows: str
    scope: GrantScope
    """A `session` grant ends when its session is closed. A `project` one is for every session."""
    session_id: str
    """The session that asked."""
    session_name: str | None
    request_id: str
    installed: dict[str, str] = Field(default_factory=dict)
    granted_by: str | None
    granted_at: datetime

    @property
    def label(self) -> str:
        return f"{self.kind} {self.target}"


class GrantList(Page):
    """A page of grants."""

    grants: list[Grant]


class Revocation(Grant):
    """A grant that has just been revoked."""

    held_by_runs: list[str]
    """Runs that keep the folder until they end. Cancel them to end it now."""


class AgentToken(Model):
    """A token that opens only this extension's routes, and decides nothing."""

    token_id: str
    name: str
    all_sessions: bool
    """If false, it sees only the sessions that it has made."""
    created_by: str | None
    created_at: datetime
    expires_at: datetime | None


class NewAgentToken(AgentToken):
    """A token that has just been made."""

    token: str
    """It is shown only here."""


class AgentTokenList(Page):
    """A page of agent tokens."""

    tokens: list[AgentToken]
