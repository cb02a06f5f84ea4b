"""Carries out what a person has decided: grants what they approved, and ends what they revoke."""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from typing import Literal

from ..errors import ExecAgentError, StorageUnavailable
from ..kernels.kernel import KernelPython
from ..kernels.project import LacksIpykernel
from ..models import AccessItem, AccessRequest, Notice, Revocation
from ..models.base import now
from ..record.access import AccessEvent, GrantRecord
from ..sessions.manager import SessionManager
from ..sessions.session import Session
from ..workers import INSTALL
from .enforcer import Enforcer
from .grants import Grants
from .packages.installer import Installation, Installer, InstallFailed
from .replacement import KernelReplacer
from .review import Reviewer, describe_installation

_MAX_WAIT_FOR_NARROWING_SECS = 60


class ApprovalFailed(Exception):
    """Nothing was granted. The message says why."""


class Approvals:
    """An approval grants all that was asked for, or nothing."""

    def __init__(
        self,
        *,
        sessions: SessionManager,
        grants: Grants,
        reviewer: Reviewer,
        installer: Installer,
        replacer: KernelReplacer,
        enforcer: Enforcer,
        on_change: Callable[[str], None],
    ) -> None:
        """`on_change` takes the id of each session whose record of access has changed."""
        self._sessions = sessions
        self._grants = grants
        self._reviewer = reviewer
        self._installer = installer
        self._replacer = replacer
        self._enforcer = enforcer
        self._on_change = on_change
        self._one_install_at_a_time = asyncio.Lock()

    async def grant(self, session: Session, request: AccessRequest) -> None:
        """Store the grants, and put hosts and packages in force. It fills in the request."""
        package_grant_id = _new_grant_id()
        try:
            self._check_unchanged(session, request)
            installation, environment = await self._install(session, request, package_grant_id)
            self._check_unchanged(session, request)
            grants = [
                _grant_of(request, item, _new_grant_id())
                for item in request.items
                if item.kind != "package" and not item.is_allowed
            ]
            if installation.versions:
                grant = _grant_of(request, _packages_item(request), package_grant_id)
                grant.installed, grant.environment = installation.versions, environment
                grant.replaced = sorted(installation.replaced)
                grants.append(grant)
            self._store(grants, request, installation)
        except BaseException:
            await INSTALL.run(self._installer.remove, package_grant_id)
            raise
        request.notices += _installation_notices(request, installation)
        for problem in await self._enforcer.update(session.id):
            request.notices.append(Notice(code="access_limited", message=problem))

    async def revoke(self, grant_id: str, user: str | None) -> Revocation:
        grant = self._grants.get(grant_id)
        session_ids = {grant.session_id}
        if grant.scope == "project":
            session_ids |= self._sessions.live.keys()
        event = AccessEvent(
            event="revoked",
            request_id=grant.request_id,
            items=[AccessItem(kind=grant.kind, target=grant.target, allows=grant.allows)],
            user=user,
            scope=grant.scope,
            grant_ids=[grant_id],
        )
        self._grants.remove(grant, event, sorted(session_ids))
        return await asyncio.shield(
            self._enforcer.in_background(self._take_away(grant, session_ids, user))
        )

    async def end_grants_of(self, session_id: str) -> None:
        """For a session that has been closed."""
        for grant in self._grants.of_session(session_id):
            if grant.scope == "session":
                self._grants.remove(grant)
                await INSTALL.run(self._installer.remove, grant.grant_id)

    async def _take_away(
        self, grant: GrantRecord, session_ids: set[str], user: str | None
    ) -> Revocation:
        notice = Notice(code="access_revoked", message=f"The person revoked {grant.label}.")
        held_by_runs, narrowing = [], []
        for session_id in session_ids:
            self._enforcer.tell(session_id, grant.grant_id, notice)
            self._on_change(session_id)
            session = self._sessions.live.get(session_id)
            if session and self._replacer.holds_revoked_paths(session):
                cause = f"the person revoked {grant.label}"
                task = self._enforcer.narrow(session, grant.grant_id, cause, user)
                if session.running:
                    held_by_runs.append(session.running.id)
                else:
                    narrowing.append(task)
        await self._enforcer.update()
        await INSTALL.run(self._installer.remove, grant.grant_id)
        if narrowing:
            await asyncio.wait(narrowing, timeout=_MAX_WAIT_FOR_NARROWING_SECS)
        return Revocation(**grant.model_dump(), held_by_runs=held_by_runs)

    def _check_unchanged(self, session: Session, request: AccessRequest) -> None:
        if session.record.closed:
            raise ApprovalFailed("The session has been closed.")
        for item in request.items:
            if change := self._reviewer.why_changed(item):
                raise ApprovalFailed(change)

    async def _install(
        self, session: Session, request: AccessRequest, grant_id: str
    ) -> tuple[Installation, str | None]:
        """Returns what was installed, and the id of the environment that it is for."""
        if not request.packages:
            return Installation({}, {}), None
        try:
            python = await self._python_of(session)
            environment = python.environment_id
            async with self._one_install_at_a_time:
                # What every session gets must not rely on what only this one has.
                visible_to = session.id if request.scope == "session" else None
                earlier = self._grants.installations(visible_to, environment)
                installation = await INSTALL.run(
                    self._installer.install, grant_id, request.packages, python, earlier
                )
        except (InstallFailed, ExecAgentError) as error:
            raise ApprovalFailed(f"The packages were not installed.\n{error}") from None
        return installation, environment

    async def _python_of(self, session: Session) -> KernelPython:
        await session.slot.wait_until_started()
        try:
            kernel = session.slot.ready_kernel or await self._sessions.idle_kernel(session)
        except LacksIpykernel as error:  # this may be the very package that is asked for
            return error.python
        if kernel.python is None:
            raise InstallFailed("The session's kernel is not a local ipykernel.")
        return kernel.python

    def _store(
        self, grants: list[GrantRecord], request: AccessRequest, installation: Installation
    ) -> None:
        result = {"grant_ids": [g.grant_id for g in grants], "installed": installation.versions}
        granted = request.model_copy(update=result)
        try:
            self._grants.add(grants, granted, event_of("approved", granted))
        except StorageUnavailable as error:
            raise ApprovalFailed(error.message) from None
        request.grant_ids, request.installed = granted.grant_ids, granted.installed


def event_of(
    outcome: Literal["approved", "denied", "expired", "failed"], request: AccessRequest
) -> AccessEvent:
    copied = {"request_id", "items", "note", "scope", "grant_ids", "installed", "error"}
    return AccessEvent(event=outcome, user=request.decided_by, **request.model_dump(include=copied))


def _new_grant_id() -> str:
    return f"grant-{secrets.token_hex(6)}"


def _packages_item(request: AccessRequest) -> AccessItem:
    allows = describe_installation(", ".join(request.packages))
    return AccessItem(kind="package", target=" ".join(request.packages), allows=allows)


def _grant_of(request: AccessRequest, item: AccessItem, grant_id: str) -> GrantRecord:
    return GrantRecord(
        grant_id=grant_id,
        kind=item.kind,
        target=item.target,
        allows=item.allows,
        allows_private=item.is_private,
        scope=request.scope or "session",
        session_id=request.session_id,
        session_name=request.session_name,
        request_id=request.request_id,
        granted_by=request.decided_by,
        granted_at=now(),
    )


def _installation_notices(request: AccessRequest, installation: Installation) -> Iterator[Notice]:
    for warning in installation.warnings:
        yield Notice(code="access_limited", message=f"{warning}.")
    if request.packages and not installation.versions:
        yield Notice(code="already_installed", message="The packages were installed already.")
    if old := ", ".join(f"{name} {version}" for name, version in installation.replaced.items()):
        message = (
            f"They take the place of {old}. If the session has imported one of those, it keeps "
            "the old version, and its objects cannot be restored in a later kernel. To start "
            "afresh with the new one, run `import os; os._exit(0)`, which loses the variables."
        )
        yield Notice(code="packages_replaced", message=message)
