"""Typesets LaTeX as MathML, which a browser draws without a script."""

import html
import itertools
import re
from xml.etree.ElementTree import Element, tostring

from ..workers import check_cancelled
from .formulas import FORMULA

_MAX_CHARS = 10_000
# A few nested macros expand to gigabytes.
_MACRO_DEFINITION = re.compile(r"\\(?:def|(?:re)?new(?:command|environment))(?![a-zA-Z])")
# What latex2mathml does not know, and what it knows that looks the same.
_SUBSTITUTIONS = (
    (re.compile(r"\\(begin|end)\{(?:aligned|align|eqnarray\*?)\}"), r"\\\1{align*}"),
    (re.compile(r"\\(begin|end)\{(?:gathered|gather\*?|multline\*?)\}"), r"\\\1{matrix}"),
    (re.compile(r"\\mathrm\{([a-zA-Z])\}"), r"\\text{\1}"),
    (re.compile(r"\\label\{[^{}]*\}"), ""),
)
_CHILD_COUNTS = {
    **dict.fromkeys(("mfrac", "mroot", "msub", "msup", "munder", "mover"), 2),
    **dict.fromkeys(("msubsup", "munderover"), 3),
}
_BEFORE_A_SIGN = set("=<>≤≥≈([,")
_ESCAPED_CHARACTER = re.compile(r"\\([%$&#_{}])")
_TAG = re.compile(r"""(<(?:"[^"]*"|[^">])*>)""")
_LITERAL_TAG = re.compile(r"<(/?)(?:code|pre|math)[ >]")


def typeset(formula: str) -> str:
    """HTML for a formula with its delimiters. Bad LaTeX shows its source.

    LaTeX can set attributes such as `href` and `style`, so the result must still be sanitized.
    """
    check_cancelled()
    is_displayed = formula.startswith(("$$", "\\"))
    signs = 2 if formula.startswith("$$") else 1 if formula.startswith("$") else 0
    try:
        element = _convert(formula[signs : len(formula) - signs], is_displayed)
    except Exception:  # latex2mathml raises its own errors, IndexError, RecursionError and more
        return f'<code class="latex">{html.escape(formula)}</code>'
    return tostring(element, encoding="unicode", short_empty_elements=False)


def typeset_in_html(sanitized: str) -> str:
    """Typeset the formulas in the text of HTML that nh3 wrote, except in code."""
    parts = _TAG.split(sanitized)
    literal_depth = 0
    for index, part in enumerate(parts):
        if tag := _LITERAL_TAG.match(part):
            literal_depth += -1 if tag[1] else 1
        elif not part.startswith("<") and not literal_depth:
            parts[index] = FORMULA.sub(lambda found: typeset(html.unescape(found[0])), part)
    return "".join(parts)


def _convert(latex: str, is_displayed: bool) -> Element:
    # It reads a large table of symbols, which a server that typesets nothing does not need.
    from latex2mathml.converter import convert_to_element

    if len(latex) > _MAX_CHARS or _MACRO_DEFINITION.search(latex):
        raise ValueError("it could take too long")
    unescaped = re.sub(r"\\.", "", latex)
    if unescaped.count("{") != unescaped.count("}"):
        raise ValueError("its braces do not match")
    for pattern, replacement in _SUBSTITUTIONS:
        latex = pattern.sub(replacement, latex)
    if "\\\\" in latex and "\\begin" not in latex and "\\substack" not in latex:
        latex = f"\\begin{{matrix}}{latex}\\end{{matrix}}"  # browsers break lines only in a table
    root: Element = convert_to_element(latex, display="block" if is_displayed else "inline")
    for element in list(root.iter()):
        _correct_text(element)
        _correct_children(element)
    for row in root.iter("mrow"):
        for before, sign in itertools.pairwise(row):
            if sign.text == "\u2212" and before.text in _BEFORE_A_SIGN:
                sign.set("form", "prefix")  # or it would be spaced as a subtraction
    return root


def _correct_text(element: Element) -> None:
    """latex2mathml passes an unknown command through, and leaves character references in text."""
    text = _ESCAPED_CHARACTER.sub(r"\1", element.text or "")
    if text.startswith("\\") and text[1:2].isalpha():
        raise ValueError(f"{text} is not a known command")
    element.text = html.unescape(text)
    if element.tag == "mi" and len(element.text) > 1 and element.text.isalpha():
        # A function's name, which needs space before its argument: "sin x", and not "sinx".
        element.tag = "mo"
        element.attrib |= {"lspace": "0.1em", "rspace": "0.15em"}


def _correct_children(element: Element) -> None:
    expected = _CHILD_COUNTS.get(element.tag, len(element))
    if len(element) < expected:
        raise ValueError(f"{element.tag} lacks an argument")
    if len(element) > expected:  # a matrix with a superscript comes with its brackets loose
        base_count = len(element) - expected + 1
        base = Element("mrow")
        base.extend(element[:base_count])
        element[:base_count] = [base]
