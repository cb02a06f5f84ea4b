"""Shell code that is refused outright. A courtesy: the sandbox is the boundary."""

import re
from collections.abc import Iterator, Mapping

import regex

from ..errors import DeniedPattern


def check_patterns(rules: Mapping[str, str], code: str, is_shell: bool) -> None:
    """Refuse shell code, or shell code within Python, that matches a rule."""
    for shell_code in [code] if is_shell else shell_within(code):
        text = re.sub(r"(?m)^[ \t]*#.*", "", shell_code).replace("\\\n", " ")
        for name, pattern in rules.items():
            try:
                found = regex.search(pattern, text, regex.MULTILINE, concurrent=True, timeout=0.2)
            except TimeoutError:
                continue
            if found:
                raise DeniedPattern(
                    f"The code was not run. It matches the rule {name!r}: {found[0].strip()[:200]}",
                    "Name exactly what you mean, such as `rm -rf build/`. "
                    "The owner sets the rules in deny_patterns.",
                )


def shell_within(python: str) -> Iterator[str]:
    """The body of a `%%bash` cell, or each `!` line."""
    if re.match(r"\s*%%(bash|sh)\b", python):
        yield python.lstrip().partition("\n")[2]
    else:
        yield from re.findall(
            r"(?m)^[ \t]*(?:\w+[ \t]*=[ \t]*)?(?:!!?|%sx[ \t]|%system[ \t])(.+)", python
        )
