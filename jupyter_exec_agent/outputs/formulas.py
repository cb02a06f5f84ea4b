"""Finds LaTeX formulas in Markdown and in text, and tells them from prices."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

# The lengths are bounded, so that text full of unmatched dollar signs takes linear time.
_DISPLAYED = r"\$\$(?:\\.|[^\\$]){1,10000}\$\$"
_ENVIRONMENT = (
    r"\\begin\{(?P<name>(?:equation|align|gather|eqnarray|multline)\*?)\}"
    r"(?:(?!\\(?:begin|end)\{(?P=name)\}).){1,10000}\\end\{(?P=name)\}"
)
# An amount, and then words with no operator, as in "$45 (in US$)".
_PRICE = r"\d[\d.,]{0,20}\w?\s(?=[^$]{0,2000}?[^\W\d_]{2})[^$\\^_=<>+*]{0,2000}\$"
# Pandoc's rule: no space just inside the signs, and no digit after them, as in "$5-$10". Nor does
# a formula start with closing punctuation, as in "Cost ($) and tax ($)", or reach into code.
_INLINE = rf"(?<![\d$\\])\$(?![\s)\],;/]|{_PRICE})(?:\\.|[^\\$`]){{1,2000}}(?<!\s)\$(?!\d)"
# Spaces inside the signs are common too. With a command or a script between them, it is no price.
_PADDED = r"(?<![\d$\\])\$ (?=[^$`]{0,200}[\\^_])(?:\\.|[^\\$`]){1,2000}(?<= )\$(?!\d| \d)"
FORMULA = re.compile("|".join([_DISPLAYED, _ENVIRONMENT, _INLINE, _PADDED]), re.DOTALL)
"""Matches one formula, with its delimiters."""

_MAX_BLOCK_LINES = 100


def formula_plugin(parser: MarkdownIt) -> None:
    """Adds the tokens `formula` and `formula_block`, whose content includes the delimiters."""
    parser.inline.ruler.before("escape", "formula", _inline_rule)
    parser.block.ruler.before("fence", "formula_block", _block_rule, {"alt": ["paragraph"]})


def _inline_rule(state: StateInline, silent: bool) -> bool:
    found = FORMULA.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not silent:
        state.push("formula", "", 0).content = found[0]
    state.pos = found.end()
    return True


def _block_rule(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Without it, a formula's line that starts with `-` or `+` would start a list."""
    start = state.bMarks[first] + state.tShift[first]
    if not state.src.startswith(("$$", "\\begin{"), start) or state.is_code_block(first):
        return False
    closing = "$$" if state.src[start] == "$" else "\\end{"
    for last in range(first, min(end, first + _MAX_BLOCK_LINES)):
        if state.isEmpty(last):
            break
        if state.src.find(closing, max(start + 2, state.bMarks[last]), state.eMarks[last]) < 0:
            continue
        source = state.getLines(first, last + 1, state.blkIndent, False).strip()
        if FORMULA.fullmatch(source):
            if not silent:
                state.push("formula_block", "", 0).content = source
                state.line = last + 1
            return True
        if closing == "$$":  # only environments nest
            break
    return False
