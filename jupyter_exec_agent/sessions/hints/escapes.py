"""Recognises code that was escaped once too often, and has `\\n` in place of its newlines."""

import ast
import re
import warnings

from .evidence import Evidence

_MESSAGE = (
    "The code has the two characters \\n where a line should end, so {effect}. "
    "Send it again with real newlines."
)
# A string, a comment, or a backslash and the character after it.
_TOKEN = re.compile(
    r'"""[\s\S]*?"""|"(?:\\.|[^"\\\n])*+"|'
    r"'''[\s\S]*?'''|'(?:\\.|[^'\\\n])*+'|"
    r"(?P<comment>#.*)|(?P<newline>\\n)|\\."
)
_SHELL_TOKEN = re.compile(
    r"""\$'(?:\\.|[^'\\])*+'|'[^']*+'|"(?:\\.|[^"\\])*+"|"""
    # A backslash before a command, as in `\npm`, only bypasses an alias.
    r"(?:^|[;&|(]|\b(?:then|do|else) )\s*\\\w|(?P<comment>(?<!\S)#.*)|(?P<newline>\\n)|\\."
)
# Within these, quotes nest, which the patterns above cannot follow.
_NESTED_QUOTES = re.compile(r'"[^"]*(?:\$[({]|`)')
_ESCAPES = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}
# Words and paths such as `C:\new\notes.txt` parse too. These do not turn up by accident.
_ACTIONS = (ast.Call, ast.Assign, ast.AugAssign, ast.Import, ast.ImportFrom, ast.FunctionDef)


def escaped_newlines(evidence: Evidence) -> str | None:
    """The message of the notice `escaped_newlines`. The code has run as it was sent."""
    text = evidence.code.text.strip()
    if "\\n" not in text:
        return None
    if evidence.code.language == "shell":
        effect = _effect_in_shell(text)
    elif evidence.code.language == "python":
        effect = _effect_in_python(text, evidence)
    else:
        effect = _effect_in_other_language(text, evidence)
    return _MESSAGE.format(effect=effect) if effect else None


def _effect_in_shell(text: str) -> str | None:
    if "\n" in text:
        return None
    if text.startswith("#"):
        is_script = text.startswith("#!") or re.search(r"\\n[\w./-]+[ =]", text)
        return "all of it is a comment, and nothing ran" if is_script else None
    for token in _SHELL_TOKEN.finditer(text):
        if token["newline"] and not _NESTED_QUOTES.search(text, 0, token.start()):
            return "the shell ran it as one line, with the letter n in their place"
    return None


def _effect_in_python(text: str, evidence: Evidence) -> str | None:
    is_one_line = "\n" not in text
    tokens = list(_TOKEN.finditer(text))
    count = sum(1 for token in tokens if token["newline"])
    if is_one_line and text.startswith("!"):
        return _effect_in_shell(text[1:])
    if is_one_line and text.startswith("%") and count:
        return "the magic took all of it as its argument"
    if re.search(r"(?m)^SyntaxError: ", evidence.errors) and count:
        # One can also come of a quote that was left out. With newlines, that would not parse.
        is_plain = count >= 3 or _actions(text) > 0
        return "it is not valid" if is_plain else None
    comment = next((token for token in tokens if token["comment"]), None)
    # Code with `\n` in its strings was not escaped twice, and its comment may quote them.
    has_own_escapes = comment and re.search(r"(?<!\\)\\n", text[: comment.start()])
    if not is_one_line or not comment or has_own_escapes:
        return None
    if _actions(text) > _actions(text[: comment.start()]):
        return "all that follows the # is a comment, and did not run"
    return None


def _effect_in_other_language(text: str, evidence: Evidence) -> str | None:
    """R and Julia have Python's strings and comments."""
    if "\n" in text:
        return None
    for token in _TOKEN.finditer(text):
        if token["newline"] and evidence.failed:
            return "it is not valid"
        if token["comment"] and re.search(r"\\n[\w.]+(?:\(| ?<- ?| = )", token["comment"]):
            return "all that follows the # is a comment, and did not run"
    return None


def _actions(text: str) -> int:
    """How many calls, assignments and imports the code would have with real newlines."""
    everywhere = re.sub(r'\\([nt"\\])', lambda escape: _ESCAPES[escape[1]], text)
    outside_strings = re.sub(
        r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|\\n""",
        lambda token: "\n" if token[0] == "\\n" else token[0],
        text,
    )
    for code in (outside_strings, everywhere):
        code = re.sub(r"(?m)^([ \t]*)[%!].*", r"\1magic()", code)
        try:
            with warnings.catch_warnings(action="ignore"):
                count = sum(isinstance(node, _ACTIONS) for node in ast.walk(ast.parse(code)))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        if count:
            return count
    return 0
