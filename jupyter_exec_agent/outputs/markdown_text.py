"""Markdown as the text that its reader sees."""

import re

_HIDDEN_START = re.compile(r"<(script|style)(?![\w-])", re.IGNORECASE)
# Code comes first, because a script that is quoted in it is shown. This takes linear time.
_CODE_OR_HIDDEN = re.compile(
    r"^[ >]{0,20}+(?P<fence>```|~~~).*?(?:(?P=fence)|\Z)"
    r"|(?:\A|\n\n)(?:(?: {4}|\t)[^\n]*+\n?)++"
    r"|(?<!`)`++[^`\n]*+`++"
    r"|(?<!\\)<(?P<tag>script|style)(?![\w-]).*?(?:(?P<end></(?P=tag)\s*+>)|\Z)",
    re.DOTALL | re.IGNORECASE | re.MULTILINE,
)


def may_have_scripts(markdown: str) -> bool:
    return _HIDDEN_START.search(markdown) is not None


def without_scripts(markdown: str) -> str:
    """Style sheets go too. A tag that is never closed stays, as it may be only a word."""
    return _CODE_OR_HIDDEN.sub(lambda found: "" if found["end"] else found[0], markdown).rstrip()
