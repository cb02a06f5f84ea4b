"""Refuses shell code that matches `deny_patterns`.

This catches accidents. It is easy to get around, and the sandbox is the security boundary.
"""

import re
from collections.abc import Iterator, Mapping

import regex

from ..errors import DeniedPattern

_RULE_TIMEOUT_SECS = 0.2
_MAX_QUOTED_CHARS = 200
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*#.*")
_SHELL_CELL = re.compile(r"\s*%%(bash|sh)\b")
# `!command`, `!!command`, `%sx command` or `%system command`, perhaps after `name =`.
_SHELL_LINE = re.compile(r"(?m)^[ \t]*(?:\w+[ \t]*=[ \t]*)?(?:!!?|%sx[ \t]|%system[ \t])(.+)")


def check_patterns(rules: Mapping[str, str], code: str, is_shell: bool) -> None:
    """Raise `DeniedPattern` if shell code, or shell code within Python, matches a rule."""
    scripts = [code] if is_shell else shell_within(code)
    for script in scripts:
        text = _COMMENT_LINE.sub("", script).replace("\\\n", " ")
        for name, pattern in rules.items():
            try:
                match = regex.search(
                    pattern, text, regex.MULTILINE, concurrent=True, timeout=_RULE_TIMEOUT_SECS
                )
            except TimeoutError:
                continue
            if match:
                quoted = match[0].strip()[:_MAX_QUOTED_CHARS]
                raise DeniedPattern(
                    f"The code was not run. It matches the rule {name!r}: {quoted}",
                    "Name exactly what you mean, such as `rm -rf build/`. "
                    "The owner sets the rules in deny_patterns.",
                )


def shell_within(python: str) -> Iterator[str]:
    """The shell code in a Python cell: the body of a `%%bash` cell, or each `!` line."""
    if _SHELL_CELL.match(python):
        yield python.lstrip().partition("\n")[2]
    else:
        yield from _SHELL_LINE.findall(python)
