"""Takes code out of the Markdown that a model has put around it, where the intent is plain.

Code can hold fences of its own, in a string or a here-document. It is left as it is, and so is
anything doubtful: to run a block that the code only meant to write to a file would do harm.
"""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt

from ..errors import InvalidArgument

_FENCE = re.compile(r"(?m)^[ \t]*(?:`{3,}|~{3,})")
_OPENING_FENCE = re.compile(r"(`{3,}|~{3,})[ \t]*(?:[\w+#.-]*|\{[^`]*\})")
_ONE_LINE_FENCE = re.compile(r"```(?:(?:python|py|bash|sh|r) )?([^`\n]+)```")
_TAGS = {
    "python": {"python", "python3", "py", "ipython", "ipython3"},
    "shell": {"shell", "bash", "sh", "zsh"},
}
_OUTPUT_TAGS = {"text", "txt", "output", "plaintext"}
_OUTPUT_CAPTION = re.compile(r"(?i)[\s*#]*(?:expected |example |sample )?output[\s*:]*")
# A heading, a list's item, a sentence, or words that lead up to a colon.
_PROSE = re.compile(
    r"""[#>*-]|\d+[.)] |[^\x00-\x7f]|[A-Z][a-z']*(?:[,:!]|\.?$|\.? (?![-+*/<]?=|<-))"""
    r"""|[\w' ,]+:$"""
)
# A closed string, a comment, an escaped character, or else a quote that is left open.
_QUOTES = re.compile(
    r'"""[\s\S]*?"""|"(?!"")(?:\\.|[^"\\])*+"'
    r"|'''[\s\S]*?'''|'(?!'')(?:\\.|[^'\\])*+'"
    r"""|(?<!\S)#.*|\\.|(?P<open>["'])"""
)


class Extracted(NamedTuple):
    """The code to run, and whether any text but the fences was left out."""

    code: str
    dropped_text: bool = False


class _Block(NamedTuple):
    tag: str
    code: str


def may_have_fences(text: str) -> bool:
    """A quick test, so that ordinary code needs no parsing."""
    return "```" in text or "~~~" in text


def extract_code(text: str, language: str) -> Extracted:
    """Raises `InvalidArgument` for unclear Markdown in a shell, which would run its backticks."""
    if one_line := _ONE_LINE_FENCE.fullmatch(text.strip()):
        return Extracted(one_line[1].strip())
    if (inside := _inside_outer_fence(text)) is not None:
        return Extracted(inside)
    first_fence = _FENCE.search(text)
    if not first_fence or _may_be_quoted(text[: first_fence.start()]):
        return Extracted(text)
    if text[first_fence.start() :].strip() == "```":  # only the closing fence was sent
        return Extracted(text[: first_fence.start()].rstrip("\n"))

    blocks, outside = _parse(text)
    if not blocks:
        return Extracted(text)
    code = _code_of(blocks, language)
    if code is not None and all(map(_PROSE.match, outside)):
        return Extracted(code, bool(outside) or any(b.tag in _OUTPUT_TAGS for b in blocks))
    if language == "shell":
        raise InvalidArgument(
            "code: it is Markdown, and it is not clear which of its parts to run.",
            "Send only the shell code, without fences. Send other languages in runs of their own.",
        )
    return Extracted(text)


def _inside_outer_fence(text: str) -> str | None:
    """The code, if one fence is around all of it."""
    lines = text.strip().split("\n")
    opening = _OPENING_FENCE.fullmatch(lines[0].rstrip())
    if not opening or len(lines) < 2 or lines[-1].strip() != opening[1]:
        return None
    inside = "\n".join(lines[1:-1])
    closing = re.search(rf"(?m)^{opening[1]}", inside)
    return inside if not closing or _may_be_quoted(inside[: closing.start()]) else None


def _may_be_quoted(before: str) -> bool:
    """Whether a string, a here-document or a cell magic may be open at the end of this text."""
    if before.lstrip().startswith("%%") or before.rstrip("\n").endswith("\\"):
        return True
    if "<<" in before:
        return True
    before = re.sub(r"(?<=\w)'(?=(?:s|t|d|m|ll|re|ve) )", "", before)  # as in "Here's"
    return any(token["open"] for token in _QUOTES.finditer(before))


def _parse(text: str) -> tuple[list[_Block], list[str]]:
    """The fenced blocks, and the lines of text outside them."""
    lines: list[str | None] = list(re.split(r"\r\n?|\n", text))
    blocks = []
    for token in MarkdownIt("commonmark", {"html": False}).disable("inline").parse(text):
        if token.type != "fence" or not token.map:
            continue
        start, end = token.map
        is_closed = end - start > 1 and (lines[end - 1] or "").strip().startswith(token.markup)
        if token.markup.startswith("~") and not is_closed:
            continue  # `~~~x` is Python too
        code = token.content.rstrip("\n")
        if not is_closed:  # the closing fence may be at the end of the last line
            code = code.removesuffix(token.markup)
        tag = re.match(r"\{?\.?(\w*)", token.info.strip().lower())
        caption = next((line for line in reversed(lines[:start]) if line != ""), None)
        default_tag = "output" if _OUTPUT_CAPTION.fullmatch(caption or "") else ""
        blocks.append(_Block((tag and tag[1]) or default_tag, code))
        lines[start:end] = [None] * (end - start)
    return blocks, [line.strip() for line in lines if line and line.strip()]


def _code_of(blocks: list[_Block], language: str) -> str | None:
    """None unless it is clear that each block is either code in this language, or its output."""
    blocks = [block for block in blocks if block.tag not in _OUTPUT_TAGS]
    tags = {block.tag for block in blocks}
    # Beside blocks that name the language, one that names none may be sample output.
    if tags == {""} or (tags and tags <= _TAGS.get(language, {language})):
        return "\n\n".join(block.code for block in blocks)
    return None
