"""Checks what an agent asks for, and says in plain words what each thing would allow."""

import asyncio
import fnmatch
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..checkpoints.wording import short_list
from ..errors import Forbidden, InvalidArgument
from ..hosts import HostPattern, Target
from ..models import AccessItem
from ..network.dialer import Dialer
from ..network.rules import AddressKind, Refused, check_addresses, kind_of
from ..outputs.bounds import one_line
from ..record.records import SessionRecord
from ..sandbox.confinement import Confinement
from ..sandbox.filesystem import inode_without_symlinks, list_folder, real_path
from ..sandbox.policy import Access
from ..settings import ExecAgentSettings, Paths
from ..workspace.layout import is_private_entry
from .grants import Grants
from .packages.requirements import name_of, normalize_requirement

_NARROWER_HINT = "Ask for something narrower, or do without it."


@dataclass(frozen=True)
class Wanted:
    """What a request asks for, with one spelling for each thing. Equal ones are one request."""

    hosts: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    kernel_of: str | None = None

    @classmethod
    def of(cls, request: Any) -> "Wanted":
        """From anything that has the same fields, with lists for the tuples."""
        lists = (request.hosts, request.packages, request.read, request.write)
        hosts, packages, read, write = map(tuple, lists)
        return cls(hosts, packages, read, write, request.kernel_of)


class Reviewer:
    """Turns an agent's words into the facts that a person decides on."""

    def __init__(
        self,
        settings: ExecAgentSettings,
        paths: Paths,
        confinement: Confinement,
        grants: Grants,
        dialer: Dialer,
    ) -> None:
        self._settings = settings
        self._paths = paths
        self._confinement = confinement
        self._grants = grants
        self._dialer = dialer

    def normalize(self, given: Wanted) -> Wanted:
        """Refuses what is malformed. It blocks, to follow symlinks."""
        write = _each("write", given.write, self._real_path)
        wanted = Wanted(
            hosts=_each("hosts", given.hosts, HostPattern.parse),
            packages=_each("packages", given.packages, normalize_requirement),
            read=tuple(p for p in _each("read", given.read, self._real_path) if p not in write),
            write=write,
            kernel_of=given.kernel_of and _each("kernel_of", [given.kernel_of], self._real_path)[0],
        )
        if wanted == Wanted():
            raise InvalidArgument(
                "The request asks for nothing.", "Give hosts, packages, read, write or kernel_of."
            )
        return wanted

    async def review(self, session: SessionRecord, wanted: Wanted) -> list[AccessItem]:
        """Refuses what can never be granted."""
        paths = await asyncio.to_thread(self._path_items, session, wanted)
        packages = [self._package_item(session, package) for package in wanted.packages]
        hosts = await asyncio.gather(*(self._host_item(session, host) for host in wanted.hosts))
        if wanted.kernel_of:
            paths.append(await asyncio.to_thread(self._kernel_item, session, wanted.kernel_of))
        return [*hosts, *packages, *paths]

    def why_changed(self, item: AccessItem) -> str | None:
        """A sentence, if a path is no longer what the person was shown."""
        if item.kind not in ("read", "write") or inode_without_symlinks(Path(item.target)):
            return None
        return f"{item.target} has been removed, or become a symlink, since it was asked for."

    # Hosts

    async def _host_item(self, session: SessionRecord, text: str) -> AccessItem:
        pattern = HostPattern.parse(text)
        where = f"every host under {pattern.host}" if pattern.is_wildcard else pattern.host
        if pattern.port:
            where += f" on port {pattern.port}"
        item = AccessItem(
            kind="host",
            target=text,
            allows=f"Code can connect to {where}, and can send what it reads there.",
        )
        if session.isolation.network:
            item.is_allowed = True
            return item
        if pattern.is_wildcard:
            item.warnings.append("On a hosting service, anyone can get a name under its domain.")
        else:
            await self._look_up(pattern, item)
        item.is_allowed = any(
            rule.pattern.covers(pattern) and (rule.allows_private or not item.is_private)
            for rule in self._grants.host_rules(session.session_id)
        )
        return item

    async def _look_up(self, pattern: HostPattern, item: AccessItem) -> None:
        addresses, machine = await self._dialer.resolve(pattern.host), self._dialer.machine()
        try:
            for port in pattern.ports:
                check_addresses(
                    Target(pattern.host, port), addresses, allows_private=True, machine=machine
                )
        except Refused as refusal:
            hint = f'Ask for the address and port, as in "{refusal.ask_for}".'
            raise Forbidden(
                f"hosts: {pattern} can never be granted: {refusal}.",
                hint if refusal.ask_for else _NARROWER_HINT,
            ) from None
        if not addresses:
            item.warnings.append("The server could not resolve this name.")
        kinds = {kind_of(address, machine): address for address in addresses}
        kinds.pop(AddressKind.PUBLIC, None)
        if kinds.keys() - {AddressKind.PRIVATE} and not pattern.port:
            raise InvalidArgument(f"hosts: {pattern} needs its port.", "Give it as address:port.")
        item.is_private = bool(kinds)
        for kind, address in kinds.items():
            item.warnings.append(
                f"{address} is an address {kind.value}. What answers there may trust any caller."
            )

    # Packages

    def _package_item(self, session: SessionRecord, requirement: str) -> AccessItem:
        name = name_of(requirement)
        patterns = (
            each.lower().replace("_", "-").replace(".", "-")
            for each in self._settings.allowed_packages
        )
        granted = self._grants.of_session(session.session_id, "package")
        return AccessItem(
            kind="package",
            target=requirement,
            allows=describe_installation(requirement),
            is_allowed=any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
            or any(requirement in grant.target.split() for grant in granted),
        )

    # A notebook's kernel

    def _kernel_item(self, session: SessionRecord, notebook: str) -> AccessItem:
        if not (Path(notebook).is_relative_to(self._paths.root) and os.path.isfile(notebook)):
            raise InvalidArgument(
                f"kernel_of: the project has no notebook {notebook}.",
                "Give its path from the project's top.",
            )
        granted = self._grants.of_session(session.session_id, "kernel")
        return AccessItem(
            kind="kernel",
            target=notebook,
            allows=f"The agent can list and copy any variable in the running kernel of "
            f"{os.path.relpath(notebook, self._paths.root)}. None of its code runs there, and "
            "nothing there changes.",
            warnings=[
                "This can include secrets that the kernel holds, such as keys and passwords."
            ],
            is_allowed=any(grant.target == notebook for grant in granted),
        )

    # Paths

    def _real_path(self, text: str) -> Path:
        if "\0" in text or not text.strip():
            raise ValueError("it is not a path")
        path = real_path(self._paths.root / os.path.expanduser(text))
        if not str(path).isprintable():
            raise ValueError("it has characters that cannot be shown to the person")
        if "*" in text and not os.path.exists(path):
            raise ValueError("name a folder or a file, without a wildcard")
        return path

    def _path_items(self, session: SessionRecord, wanted: Wanted) -> list[AccessItem]:
        pairs: list[tuple[str, Access]] = [(path, "read") for path in wanted.read]
        pairs += [(path, "write") for path in wanted.write]
        return [self._path_item(session, Path(path), access) for path, access in pairs]

    def _path_item(self, session: SessionRecord, path: Path, access: Access) -> AccessItem:
        confinement = self._confinement
        granted = self._grants.paths(session.session_id)
        has = confinement.session_policy(granted, in_project=session.project).access(path)
        is_allowed = has in (access, "write") or path in granted.write
        if not is_allowed and (reason := confinement.grantable.why_never(path, access)):
            raise Forbidden(
                f"{access}: {path} can never be granted, because {reason}.", _NARROWER_HINT
            )
        if not (os.path.isdir(path) or os.path.isfile(path)):
            raise InvalidArgument(
                f"{access}: there is no file or folder {path}.",
                "A path is absolute, or relative to the project. To create one, ask to write its "
                "folder.",
            )
        if not os.access(path, os.W_OK if access == "write" else os.R_OK):
            raise Forbidden(f"{access}: the server itself may not {access} {path}.", _NARROWER_HINT)
        return AccessItem(
            kind=access,
            target=str(path),
            allows=self._describe_path(path, access),
            warnings=self._path_warnings(path, access),
            is_allowed=is_allowed or not confinement.backend.confines,
        )

    def _describe_path(self, path: Path, access: Access) -> str:
        if access == "write" and path == self._paths.root:
            parts = self._confinement.grantable.writable_parts(path)
            others = set(list_folder(path)) - {*parts, self._paths.workspace, self._paths.notebooks}
            names = sorted(entry.name for entry in others if not is_private_entry(entry.name))
            left_out = f" It also leaves out {one_line(short_list(names))}." if names else ""
            return (
                f"Code can change the project's ordinary files and folders ({len(parts)} at its "
                "top), and add and delete files in those folders. Only the file tools can add to "
                "the top. Nothing can change dot entries such as .git, an environment or the "
                f"record.{left_out}"
            )
        what = f"everything in the folder {path}" if path.is_dir() else f"the file {path}"
        if access == "read":
            return f"Code can read {what}, and pass it to the agent's model."
        return f"Code can read, change and {'delete' if path.is_dir() else 'empty'} {what}."

    def _path_warnings(self, path: Path, access: Access) -> list[str]:
        if access == "write":
            return ["A script or a setting that code changes there can run unconfined later."]
        if path.name == ".git":
            return [
                "It has every file that was ever committed, hidden ones too, and any password in "
                "a remote's URL."
            ]
        home = real_path(Path.home())
        if home.is_relative_to(path):
            return ["This takes in your whole home folder, with any keys and passwords in it."]
        folder = self._paths.root if path.is_relative_to(self._paths.root) else home
        if folder in path.parents and is_private_entry(path.relative_to(folder).parts[0]):
            return ["Such dot files and folders often hold keys or passwords."]
        return []


def describe_installation(requirements: str) -> str:
    return (
        f"pip installs {requirements} and its dependencies from your package index, for agents' "
        "sessions only. Your own environment does not change."
    )


def _each(argument: str, texts: Sequence[str], parse: Callable[[str], object]) -> tuple[str, ...]:
    parsed = set()
    for text in texts:
        try:
            parsed.add(str(parse(text)))
        except ValueError as error:
            raise InvalidArgument(
                f"{argument}: {one_line(text)!r}: {error}.",
                'For example: hosts=["data.example.org"], packages=["scipy>=1.11"], '
                'read=["/data/sales"].',
            ) from None
    return tuple(sorted(parsed))
