"""Searches a run's code, skipping its comments and the text that it only quotes.

It uses regular expressions because the code may be Python with magics, shell or R, and need
not be valid.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from ...sandbox.denials import shell_within
from .evidence import Code, Evidence

# A closing quote is optional, so that an unclosed string is scanned once, not quadratically.
_STRING = (
    r'"""[\s\S]*?(?:"""|\Z)'
    r"|'''[\s\S]*?(?:'''|\Z)"
    r'|"(?:\\.|[^"\\\n])*"?'
    r"|'(?:\\.|[^'\\\n])*'?"
)
_F_STRING = r"""\b[fF](?:"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)"""
# Strings, escaped characters, comments and here-documents.
_SHELL_NON_COMMANDS = re.compile(
    r"""(?P<expanded>"(?:\\.|[^"\\])*"?)|'[^']*'?|\\.|(?<!\S)#.*"""
    r"""|(?<!<)<<-?[ \t]*(?P<literal>['"\\]?)(?P<end>[A-Za-z_]\w*)"""
    r"""(?P<document>[\s\S]*?)(?:\n\t*(?P=end)$|\Z)""",
    re.MULTILINE,
)
_MAX_FOLDER_CHANGES = 20
_CHANGE_FOLDER = re.compile(
    r"""(?:\bcd[ \t]+|[ \t]-C[ \t]*|\bcwd[ \t]*=[ \t]*|\b(?:chdir|setwd)\(|["']-C["'],[ \t]*)"""
    r"""(?:"([^"\n]*)"|'([^'\n]*)'|([^\s;&|)]+))"""
)


def find_matches(code: Code, pattern: str) -> list[str]:
    """The group `value` of each match that starts outside Python's or R's strings and comments."""
    if code.language == "shell" or not re.search(pattern, code.text):
        return []
    found = []
    for token in re.finditer(rf"{pattern}|(?P<f_string>{_F_STRING})|#.*|{_STRING}", code.text):
        if token["value"]:
            found.append(token["value"])
        elif token["f_string"]:
            for field in re.findall(r"\{([^{}]*)\}", token["f_string"]):
                found += [match["value"] for match in re.finditer(pattern, field)]
    return found


def expanded_shell_text(code: Code) -> str:
    """The shell code in which variables are expanded: no comments, and no literal strings."""

    def keep_if_expanded(found: re.Match[str]) -> str:
        if found["expanded"]:
            return found["expanded"]
        if found["document"] and not found["literal"]:
            return found["document"]
        return " "

    return _SHELL_NON_COMMANDS.sub(keep_if_expanded, _shell_text(code))


def shell_commands(code: Code) -> str:
    """The shell code without its comments, strings and here-documents."""
    return _SHELL_NON_COMMANDS.sub(" ", _shell_text(code))


def _shell_text(code: Code) -> str:
    """All of a shell run's code, or the shell commands within other code."""
    return code.text if code.language == "shell" else "\n".join(shell_within(code.text))


def possible_paths(text: str) -> Iterator[str]:
    """What could be a file's name: each quoted string, and each word with a dot in it."""
    # `Path("..") / "a.db"` and `os.path.join("..", "a.db")` name one path.
    joined = re.sub(r"""["']\)?[ \t]*[/,][ \t]*["']""", "/", text)
    for variant in (joined, text):
        for pattern in (r'"([^"\n]{1,300})"', r"'([^'\n]{1,300})'"):
            yield from re.findall(pattern, variant)
    yield from (word for word in re.findall(r"[\w./:?=-]+", text) if "." in word)


def working_folder(evidence: Evidence) -> Path | None:
    """Where the code's last command probably ran. None if the code moved to an unknown place."""
    context = evidence.context
    folder = context.cwd
    for groups in _CHANGE_FOLDER.findall(evidence.code.text)[:_MAX_FOLDER_CHANGES]:
        folder = context.disk.resolve(folder / "".join(groups))
    return folder if context.disk.is_folder(folder) else None


def failed_line(evidence: Evidence) -> str:
    """The last line of a cell in the error's traceback, which indents its source by four spaces."""
    lines = re.findall(r"(?m)^  Cell \d+.*\n    (\S.*)", evidence.traceback)
    return str(lines[-1]) if lines else ""
