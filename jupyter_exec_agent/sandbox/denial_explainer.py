"""Recognises a run's failure that the sandbox caused, and says how to get the access."""

import functools
import os
import re
import shutil
import stat
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..settings import ExecAgentSettings
from ..workspace.layout import SUPPORT
from .backends.protocol import SandboxBackend
from .environment import is_never_passed, is_passed, search_path
from .filesystem import is_inside, real_path
from .grantable import GrantablePaths
from .policy import Access, Policy
from .proxy_variables import LOOPBACK
from .remedies import Remedies

# How much of a failure's text is examined, and how much of a name is quoted.
_MAX_NETWORK_CHARS = 20_000
_MAX_LINES = 40
_MAX_LINE_CHARS = 2000
_MAX_NAME_CHARS = 200

_NETWORK_ERROR = re.compile(
    r"Network is unreachable|name resolution|Name or service not known|Could(?: not|n't) resolve"
    r"|Failed to establish a new connection|Connection refused|Could(?: not|n't) connect to server"
    r"|Cannot assign requested address|urlopen error|ConnectError: "
    r"|connection is bad: no error details"  # psycopg, when it can open no socket
)
# How programs that ignore proxies name what they could not reach.
_HOST = re.compile(
    r"(?:host name|server host|resolve host:?|resolve hostname|server at|connect to)"
    r""" ["']?([\w-]+(?:\.[\w-]+)+)"""
)
_PORT = re.compile(r"\b(?:port[ =]|127\.0\.0\.1:|localhost:)(\d{1,5})\b")
_DEFAULT_PORTS = {"could not translate host name": "5432", "server host": "3306"}
_NOTHING_LISTENS = (
    "Nothing listens on that port of the session's own loopback. A server that the code starts "
    "is reachable once it is up. For one outside the sandbox:"
)
_ONLY_PYTHON = (
    "The sandbox has no network. Under Landlock only Python's own sockets can reach a granted "
    "host, and no other program or compiled client does. Use urllib, requests, or a driver such "
    "as pg8000 or PyMySQL. Else the owner can install bubblewrap, or set allow_network."
)
_MISSING_VARIABLE = re.compile(r"KeyError:? '(\w+)'|(\w+): (?:unbound variable|parameter n)")

_READ_ONLY = "Read-only file system"
_DENIED = "Permission denied"
_NOT_FOUND = ("No such file or directory", "non-existent directory")
_WRITING = re.compile("non-existent directory|[Cc]annot create")
_FILE_ERROR = re.compile("|".join([_READ_ONLY, _DENIED, *_NOT_FOUND]))
# A name in quotes, or one that stands before a colon as in "cat: ../.env: Permission denied".
_FILE_NAME = re.compile(r"""['‘"`]([^'’"`\0]+)['’"`]|(?:^|(?<=: ))([^:'"\0]+)(?=: )""")  # noqa: RUF001
_PATH_AFTER_WORDS = re.compile(r"\w (\.{0,2}/[^\s:\0]+): ")
# As in "tar: data/a.csv: Cannot open: Permission denied", where it would be taken for the name.
_TAR_ACTION = re.compile(r": Cannot \w+(?=: )")


@dataclass
class DenialExplainer:
    """Compares the text of a failure with the policy, to tell whether the sandbox was the cause."""

    backend: SandboxBackend
    get_policy: Callable[[], Policy]
    settings: ExecAgentSettings
    project: Path
    workspace: Path
    cwd: Path
    secrets: Sequence[Path]
    grantable: GrantablePaths
    remedies: Remedies
    get_changed_paths: Callable[[], Mapping[Path, Access]]
    """The granted paths that are no longer what the kernel was given."""

    @functools.cached_property
    def _policy(self) -> Policy:
        """Built on demand, since most failures have nothing to do with files."""
        return self.get_policy()

    def explain(self, failure: str, *, about_network: bool) -> str | None:
        """`failure` is the end of a failed run's stderr, its traceback and its message."""
        if about_network and (message := self._explain_network(failure[-_MAX_NETWORK_CHARS:])):
            return message
        for whole_line in reversed(failure.splitlines()[-_MAX_LINES:]):
            line = whole_line[:_MAX_LINE_CHARS]
            if message := self._explain_file(line) or self._explain_variable(line):
                return message
        return None

    def _explain_network(self, text: str) -> str | None:
        if self.settings.allow_network or not _NETWORK_ERROR.search(text):
            return None
        # Only the session's own loopback can refuse. Other addresses are unreachable.
        if self.backend.has_own_network and "Connection refused" in text:
            return f"{_NOTHING_LISTENS} {self.remedies.for_hosts(_hosts_in(text, LOOPBACK))}"
        if not self.backend.has_own_network:
            return _ONLY_PYTHON
        return f"The sandbox has no network. {self.remedies.for_hosts(_hosts_in(text, None))}"

    def _explain_variable(self, line: str) -> str | None:
        match = _MISSING_VARIABLE.search(line)
        if not match:
            return None
        name = match[1] or match[2]
        is_withheld = name in os.environ and not is_passed(name, self.settings.pass_env)
        if not is_withheld or is_never_passed(name):
            return None
        return f"The sandbox does not pass the variable {name}. The owner can add it to pass_env."

    def _explain_file(self, line: str) -> str | None:
        match = _FILE_ERROR.search(line)
        if not match:
            return None
        error = match[0]
        for name in _file_names(line, error, self.cwd):
            if message := self._explain_program(name, error) or self._explain_path(
                name, error, line
            ):
                return message
        if error == _READ_ONLY:  # the name is relative to some other folder than `cwd`
            return self._not_writable("there", None)
        return None

    def _explain_program(self, name: str, error: str) -> str | None:
        if self._policy.programs is None or error != _DENIED:
            return None
        on_path = shutil.which(name, path=search_path(os.environ))
        path = real_path(on_path or self.cwd / name)
        if is_inside(path, self._policy.programs):
            return None
        if not (path.is_file() and os.access(path, os.X_OK)):
            return None
        shown = name[:_MAX_NAME_CHARS]
        return f"The sandbox does not start {shown}. The owner can add it to allowed_commands."

    def _explain_path(self, name: str, error: str, line: str) -> str | None:
        try:
            path = real_path(self.cwd / name)
        except ValueError:
            return None
        name = name[:_MAX_NAME_CHARS]
        access = self._policy.access(path)
        if message := self._explain_home(path):
            return message
        for changed, granted in self.get_changed_paths().items():
            if path.is_relative_to(changed) and (
                message := self.remedies.for_replaced(changed, granted)
            ):
                return message
        if access == "write":
            # Nothing here would be refused, so the name must be relative to some other folder.
            if error == _DENIED and not os.path.isabs(name) and _could_be_created(path):
                return self._not_readable(name, None)
            return None
        if is_inside(path, self.secrets):
            return f"The sandbox keeps code from {name}. No setting opens secrets or the record."
        if error in _NOT_FOUND:
            # What is not mounted looks missing, so ask whether it is really there.
            in_hidden_folder = not self._policy.access(path.parent) and os.path.isdir(path.parent)
            if access or not (os.path.exists(path) or in_hidden_folder):
                return None
            if not os.path.exists(path):  # a wrong name, or a new file in a folder that is hidden
                return f"There is no {name}. If it was to be made: {self._not_writable('it', path)}"
            if _WRITING.search(line):
                return self._not_writable(name, path)
            return self._not_readable(name, path)
        if error == _READ_ONLY or not os.path.exists(path):
            return self._not_writable(name, path)
        if not access:
            return self._not_readable(name, path)
        if self.backend.grants_only:
            return (
                f"{self._not_writable(name, path)} If it was only read: a file that came to the "
                "top of the project after this kernel started is readable in a new session."
            )
        return None

    def _explain_home(self, path: Path) -> str | None:
        """For a path under `~` that exists only in the person's real home folder."""
        kernel_home = self.workspace / SUPPORT / "home"
        if not path.is_relative_to(kernel_home) or os.path.lexists(path):
            return None
        meant = real_path(Path.home() / path.relative_to(kernel_home))
        if not os.path.exists(meant):
            return None
        advice = "Name it so." if self._policy.access(meant) else self._not_readable("it", meant)
        return f"In the sandbox, ~ is not the person's home. Theirs has {meant}. {advice}"

    def _not_readable(self, name: str, path: Path | None) -> str:
        return (
            f"The sandbox keeps code from {name}. Code writes in the workspace and $TMPDIR, and "
            f"reads the project less its dot entries. {self._remedy(path, 'read')}"
        )

    def _not_writable(self, name: str, path: Path | None) -> str:
        if path and self.cwd == path.parent == self.project and not os.path.lexists(path):
            return (
                f"The sandbox does not let code make {name}. No grant lets code add or rename an "
                "entry at the project's top, as `sed -i` does. With a grant, edit_file and "
                'write_file can, with root="project".'
            )
        return (
            f"The sandbox does not let code write {name}. Write in the workspace or in $TMPDIR. "
            f"{self._remedy(path, 'write')}"
        )

    def _remedy(self, path: Path | None, access: Access) -> str:
        """A grant needs a path that exists, so a missing file gives way to its folder."""
        is_missing = path is not None and not os.path.exists(path)
        if path and is_missing:
            path = next(parent for parent in path.parents if os.path.exists(parent))
        if path and (
            self.grantable.why_never(path, access)
            or real_path(Path.home()).is_relative_to(path)  # too wide to suggest
            # A grant of the whole project does not let code add an entry to it.
            or (is_missing and access == "write" and self.grantable.writable_parts(path) != [path])
        ):
            path = None
        return self.remedies.for_path(path, access)


def _file_names(line: str, error: str, cwd: Path) -> list[str]:
    """The names in a line that the error may be about, the most likely first."""
    matches = _FILE_NAME.findall(_TAR_ACTION.sub("", line))
    if quoted_names := [quoted for quoted, _ in matches if quoted]:
        return quoted_names[::-1]
    # The last bare name is the file's. Before it come the shell's and the program's.
    bare_names = [bare for _, bare in matches if error not in bare]
    if bare_names and os.path.lexists(cwd / bare_names[-1][:_MAX_NAME_CHARS]):
        return bare_names[-1:]
    # As in "sed: couldn't open temporary file ./sed1a: Permission denied".
    if after_words := _PATH_AFTER_WORDS.search(line):
        return [after_words[1]]
    is_only_a_label = len(bare_names) == 1 and not re.search("[./]", bare_names[0])
    return [] if is_only_a_label else bare_names[-1:]


def _could_be_created(path: Path) -> bool:
    """Whether the path is free, and its folder's own permissions allow adding a file."""
    needed = stat.S_IWUSR | stat.S_IXUSR
    is_open = os.path.isdir(path.parent) and path.parent.stat().st_mode & needed == needed
    return is_open and not os.path.lexists(path)


def _hosts_in(text: str, default: str | None) -> list[str]:
    """The `name:port` that a program which ignores proxies could not reach, if its error says."""
    host, port = _HOST.search(text), _PORT.search(text)
    name = host[1][:_MAX_NAME_CHARS] if host else default
    usual = (number for words, number in _DEFAULT_PORTS.items() if words in text)
    number = port[1] if port else next(usual, None)
    return [f"{name}:{number}"] if name and number else []
