"""Shell code that is refused outright, and failures that the sandbox caused."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import regex

from ..errors import DeniedPattern
from ..models import Isolation, Notice

_NETWORK = re.compile(
    r"Network is unreachable|name resolution|Name or service not known|Could not resolve host"
    r"|Failed to establish a new connection|Connection refused|Couldn't connect to server"
    r"|urlopen error|socket\.py.{0,400}Operation not permitted|socket: Operation not permitted",
    re.DOTALL,
)
_REFUSED = re.compile(r"Read-only file system|Permission denied")
_MISSING = re.compile(r"No such file or directory")
_PATH = re.compile(r"""['‘"]([^'’"\n]*/[^'’"\n]*)['’"]|(?<![\w.])((?:\.\.)?/[^\s:'"]+):""")  # noqa: RUF001


def check_patterns(rules: Mapping[str, str], code: str, is_shell: bool) -> None:
    """Refuse shell code, or shell code within Python, that matches a rule."""
    for shell_code in [code] if is_shell else _shell_within(code):
        text = re.sub(r"(?m)^[ \t]*#.*", "", shell_code).replace("\\\n", " ")
        for name, pattern in rules.items():
            try:
                found = regex.search(pattern, text, regex.MULTILINE, concurrent=True, timeout=0.2)
            except TimeoutError:
                continue  # the rules are a courtesy; the sandbox is the boundary
            if found:
                raise DeniedPattern(
                    f"The code was not run. It matches the rule {name!r}: {found[0].strip()[:200]}",
                    "Name exactly what you mean, such as `rm -rf build/`. "
                    "The owner sets the rules in deny_patterns.",
                )


def _shell_within(python: str) -> Iterator[str]:
    if re.match(r"\s*%%(bash|sh)\b", python):
        yield python.lstrip().partition("\n")[2]
    elif "!" in python:
        yield from re.findall(r"(?m)^[ \t]*!(.+)", python)


def explain(
    failure: str, isolation: Isolation, workspace: Path, limits_commands: bool
) -> Notice | None:
    """A notice if the text of a failure shows the sandbox's hand."""
    if isolation.backend == "none":
        return None
    message = None
    for line in reversed(failure.splitlines()[-40:]):
        message = message or _explain_line(line, workspace, limits_commands)
    if not isolation.network and _NETWORK.search(failure):
        message = "The sandbox has no network. The owner can set allow_network."
    return Notice(code="sandbox_denied", message=message) if message else None


def _explain_line(line: str, workspace: Path, limits_commands: bool) -> str | None:
    refused = _REFUSED.search(line)
    if not refused and not _MISSING.search(line):
        return None
    if refused and limits_commands and "Read-only" not in line:
        return (
            "The sandbox starts only the programs in allowed_commands, and opens only the project, "
            "read_paths and write_paths. The owner can widen these."
        )
    for quoted, bare in _PATH.findall(line[:2000]):
        name = quoted or bare
        if name.endswith("/script") or "\0" in name:  # bash names its own script first
            continue
        try:
            path = (workspace / name).resolve()
            # bubblewrap shows what it hides as missing, so ask whether it is really there.
            if path.is_relative_to(workspace) or not (refused or path.exists()):
                continue
        except (OSError, RuntimeError):
            continue
        return (
            f"The sandbox kept the code from {name[:200]}. Code writes in the workspace and $TMPDIR, "
            "and reads the project less its dot entries. The owner can add to read_paths or write_paths."
        )
    return None
