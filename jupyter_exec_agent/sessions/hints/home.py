"""The rule for files in the person's home folder, which is not the session's."""

import re
from collections.abc import Iterator
from pathlib import Path

from . import source
from .evidence import Code, Evidence

_NOT_FOUND = re.compile(
    r"(?i)no such file|not found|not exist|non-existent|no files found|cannot open|can't open"
)
_MAX_NAMES = 20


def home_folder(evidence: Evidence) -> str | None:
    """The code looks under ~ for a file that is in the person's home folder."""
    context = evidence.context
    if context.session_home is None:
        return None
    for name in _names_under_home(evidence, context.session_home)[:_MAX_NAMES]:
        if is_only_in_real_home(evidence, name):
            path = context.real_home / name
            is_hidden = context.is_confined and not context.access(context.disk.resolve(path))
            advice = context.remedies.for_path(path, "read") if is_hidden else "Use that path."
            return (
                f"In a session, ~ is a folder in the workspace and not the person's home. "
                f"Theirs has {path}. {advice}"
            )
    return None


def _names_under_home(evidence: Evidence, session_home: Path) -> list[str]:
    """The paths, relative to ~, that the run did not find or that it only tested for."""
    names = []
    # Match only the end of the path, because a message may shorten or escape its start.
    last_parts = re.escape("/".join(session_home.parts[-2:]))
    home = rf"(?:/{last_parts}|(?<![\w/])~)/"
    for line in filter(_NOT_FOUND.search, evidence.errors.splitlines()):
        delimited = re.findall(rf"""{home}([^'"\u2019:]+)['"\u2019:]""", line)
        names += delimited or re.findall(rf"{home}(\S+)", line)
    # A test for a file, or a glob, finds nothing and raises no error. Confined code is not told,
    # as it could then survey the person's home folder.
    if not evidence.context.is_confined:
        names += _names_tested_in_code(evidence.code)
    # Replace a glob pattern with the folder that holds its matches.
    return [re.sub(r"/?[^/]*[*?].*", "", name).strip() for name in names]


def _names_tested_in_code(code: Code) -> Iterator[str]:
    if re.search(r"\b(?:rm|rmdir|mv|unlink|remove|rmtree|rename|move)\b", code.text):
        return  # the code itself may be why the session's copy is missing
    for start in (
        r"""\b(?:expanduser|Path|file\.exists|list\.files)\(\s*["']~/""",
        r"""\bPath\.home\(\)\s*/\s*["']""",
    ):
        yield from source.find_matches(code, rf"""{start}(?P<value>[^"'\n]+)["']""")
    yield from re.findall(
        r"""-[defrs] "?(?:~|\$HOME|\$\{HOME\})/([^\s"';\]]+)""", source.expanded_shell_text(code)
    )


def is_only_in_real_home(evidence: Evidence, name: str) -> bool:
    context = evidence.context
    if context.session_home is None or not name or name.startswith("/") or ".." in name.split("/"):
        return False
    exists = context.disk.exists
    return exists(context.real_home / name) and not exists(context.session_home / name)
