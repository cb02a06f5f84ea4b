"""Recognises a failure that the sandbox caused, and names the setting that would allow it."""

import functools
import os
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..settings import ExecAgentSettings
from ..workspace.workspace import SUPPORT
from .environment import is_never_passed, is_passed, search_path
from .policy import Policy

_NETWORK = re.compile(
    r"Network is unreachable|name resolution|Name or service not known|Could(?: not|n't) resolve"
    r"|Failed to establish a new connection|Connection refused|Could(?: not|n't) connect to server"
    r"|Cannot assign requested address|urlopen error|ConnectError: "
)
# Under bubblewrap only the session's own loopback can refuse. Other addresses are unreachable.
_NOTHING_LISTENS = (
    "Nothing listens on that port of the session's own loopback. A server that the code starts "
    "is reachable once it is up. For one outside the sandbox, the owner can set allow_network."
)
_VARIABLE = re.compile(r"KeyError:? '(\w+)'|(\w+): (?:unbound variable|parameter n)")
_TROUBLE = re.compile(
    r"Read-only file system|Permission denied|No such file or directory|non-existent directory"
)
# A name in quotes, or one that stands before a colon as in "cat: ../.env: Permission denied".
_NAME = re.compile(r"""['‘"]([^'’"\0]+)['’"]|(?:^|(?<=: ))([^:'"\0]+)(?=: )""")  # noqa: RUF001
# As in "tar: data/a.csv: Cannot open: Permission denied", where it would pass for the name.
_TAR_ACTION = re.compile(r": Cannot \w+(?=: )")


@dataclass
class Explainer:
    find_policy: Callable[[], Policy]
    settings: ExecAgentSettings
    workspace: Path
    secrets: Sequence[Path]
    landlock: bool

    @functools.cached_property
    def policy(self) -> Policy:
        """Found late, since most failures have nothing to do with files."""
        return self.find_policy()

    def explain(self, failure: str) -> str | None:
        """`failure` is the end of a failed run's stderr, its traceback and its message."""
        if not self.settings.allow_network and _NETWORK.search(failure[-20_000:]):
            if not self.landlock and "Connection refused" in failure[-20_000:]:
                return _NOTHING_LISTENS
            return "The sandbox has no network. The owner can set allow_network."
        readers: list[Callable[[str], str | None]] = [self._file, self._variable]
        lines = (line[:2000] for line in reversed(failure.splitlines()[-40:]))
        return next(filter(None, (read(line) for line in lines for read in readers)), None)

    def _variable(self, line: str) -> str | None:
        found = _VARIABLE.search(line)
        name = (found[1] or found[2]) if found else ""
        passed = is_passed(name, self.settings.pass_env)
        if name not in os.environ or passed or is_never_passed(name):
            return None
        return f"The sandbox does not pass the variable {name}. The owner can add it to pass_env."

    def _file(self, line: str) -> str | None:
        if not (trouble := _TROUBLE.search(line)):
            return None
        line = _TAR_ACTION.sub("", line)
        # The last name is the one in trouble. Before it come the shell's and the program's.
        names = [quoted or bare for quoted, bare in _NAME.findall(line) if trouble[0] not in bare]
        quoted_names = [quoted for quoted, _ in _NAME.findall(line) if quoted]
        for name in reversed(quoted_names or names[-1:]):
            if message := self._program(name, trouble[0]) or self._path(name, trouble[0]):
                return message
        if trouble[0].startswith("Read-only"):  # a name that is relative to some other folder
            return _not_writable("there")
        return None

    def _program(self, name: str, trouble: str) -> str | None:
        if self.policy.programs is None or trouble != "Permission denied":
            return None
        found = shutil.which(name, path=search_path(os.environ))
        path = Path(os.path.realpath(found or self.workspace / name))
        allowed = any(path.is_relative_to(program) for program in self.policy.programs)
        if allowed or not (path.is_file() and os.access(path, os.X_OK)):
            return None
        return f"The sandbox does not start {name[:200]}. The owner can add it to allowed_commands."

    def _path(self, name: str, trouble: str) -> str | None:
        try:
            path = Path(os.path.realpath(self.workspace / name))
        except ValueError:
            return None
        name, access = name[:200], self.policy.access(path)
        home = self.workspace / SUPPORT / "home"
        if path.is_relative_to(home) and not os.path.lexists(path):
            meant = Path(os.path.realpath(Path.home() / path.relative_to(home)))
            if os.path.exists(meant):
                advice = "Name it so." if self.policy.access(meant) else _kept_from("it")
                return f"In the sandbox, ~ is not the person's home. Theirs has {meant}. {advice}"
        if access == "write":
            # Nothing here would be refused, so the name is relative to some other folder.
            open_to_us = os.path.isdir(path.parent) and path.parent.stat().st_mode & 0o300 == 0o300
            elsewhere = open_to_us and not os.path.isabs(name) and not os.path.lexists(path)
            return _kept_from(name) if elsewhere and trouble == "Permission denied" else None
        if any(path.is_relative_to(secret) for secret in self.secrets):
            return f"The sandbox keeps code from {name}. No setting opens secrets or the record."
        if trouble.startswith(("No such", "non-existent")):
            # bubblewrap shows what it hides as missing, so ask whether it is really there.
            hidden_folder = not self.policy.access(path.parent) and os.path.isdir(path.parent)
            if access or not (os.path.exists(path) or hidden_folder):
                return None
        elif trouble.startswith("Read-only") or not os.path.exists(path):
            return _not_writable(name)
        elif access:
            if not self.landlock:
                return None
            return (
                f"{_not_writable(name)} If it was only read: a file that came to the top of the "
                "project after this kernel started is readable in a new session."
            )
        return _kept_from(name)


def _kept_from(name: str) -> str:
    return (
        f"The sandbox keeps code from {name}. Code writes in the workspace and $TMPDIR, and reads "
        "the project less its dot entries. The owner can add to read_paths or write_paths."
    )


def _not_writable(name: str) -> str:
    return (
        f"The sandbox does not let code write {name}. Write in the workspace or in $TMPDIR. "
        "The owner can add a folder that exists to write_paths."
    )
