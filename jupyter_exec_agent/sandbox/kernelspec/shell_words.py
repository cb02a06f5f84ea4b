"""Splits a shell script into simple commands, without running any of it.

It knows variables, `~` and the usual ways in which a script finds its own folder. It follows no
condition or loop: it yields the commands of every branch.
"""

import itertools
import os
import re
import shlex
from collections.abc import Iterator, Mapping

UNKNOWN = "\N{REPLACEMENT CHARACTER}"
"""Stands for a value that only running the script would give."""
_MAX_LINE_CHARS = 8192
# $NAME, ${NAME}, ${NAME[0]}, ${NAME:-default}, ${NAME:=default} or ${NAME%/*}
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?:\[0\])?(?:(:?[-=]|%/\*)([^{}]*))?\})")
_INNERMOST_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
_TILDE = re.compile(r"(?:^|(?<=[=:]))~(?=/|$)")
_SEPARATORS = frozenset("();&|")
_KEYWORDS = frozenset(("if", "then", "elif", "else", "while", "until", "do", "!", "{"))


def commands(script: str, variables: Mapping[str, str]) -> Iterator[list[str]]:
    """Each command's words. The caller can update `variables` between two commands."""
    for line in script.replace("\\\n", "").splitlines():
        if line.lstrip().startswith("#") or len(line) > _MAX_LINE_CHARS:
            continue
        outputs: dict[str, str] = {}
        # Replace each $(...) by a made-up variable that holds its output.
        while match := _INNERMOST_SUBSTITUTION.search(line):
            inner = [
                _expand(words, {**variables, **outputs}) for words in _split(match[1] or match[2])
            ]
            yield from (words for words in inner if words[0] != "cd")
            name = f"_substitution_{len(outputs)}"
            outputs[name] = _output_of(inner, variables["PWD"])
            line = f"{line[: match.start()]}${{{name}}}{line[match.end() :]}"
        for words in _split(line):
            yield _expand(words, {**variables, **outputs})


def _split(line: str | None) -> Iterator[list[str]]:
    lexer = shlex.shlex(line or "", posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        tokens = list(itertools.takewhile(lambda token: not token.startswith("#"), lexer))
    except ValueError:  # a quotation that goes on in the next line
        return
    words: list[str] = []
    for token in tokens:
        if token and _SEPARATORS.issuperset(token):
            if words:
                yield words
            words = []
        elif words or token not in _KEYWORDS:
            words.append(token)
    if words:
        yield words


def _expand(words: list[str], variables: Mapping[str, str]) -> list[str]:
    def value_of(match: re.Match[str]) -> str:
        bare_name, braced_name, operator, default = match.groups()
        value = variables.get(bare_name or braced_name)
        if operator == "%/*":
            return os.path.dirname(value or UNKNOWN)
        if operator and not value:
            return expanded(default)
        return UNKNOWN if value is None else value

    def expanded(word: str) -> str:
        word = _TILDE.sub(lambda _: variables["HOME"], word)
        return _VARIABLE.sub(value_of, word)[:_MAX_LINE_CHARS]

    return [expanded(word) for word in words]


def _output_of(inner: list[list[str]], cwd: str) -> str:
    """What a command substitution prints, if it only works out a path."""
    output = UNKNOWN
    for name, *arguments in inner:
        operand = next((word for word in arguments if not word.startswith("-")), "")
        if name == "cd":
            cwd = os.path.normpath(os.path.join(cwd, operand))
        elif name == "pwd":
            output = cwd
        elif name == "dirname":
            output = os.path.dirname(operand) or "."
        elif name in ("readlink", "realpath"):
            output = os.path.realpath(os.path.join(cwd, operand))
    return output
