"""Formulas survive Markdown and become MathML, and prices stay text."""

import html
from xml.etree import ElementTree

import pytest

from jupyter_exec_agent.outputs.html import markdown_parser, markdown_to_html
from jupyter_exec_agent.outputs.mathml import typeset


def formulas_in(markdown):
    found = []
    markdown_parser(markdown, lambda formula: found.append(formula) or "").render(markdown)
    return found


@pytest.mark.parametrize(
    "formula",
    [
        "$a_1 * b_2 * c$",
        "$a<b$",
        "$2x$",
        "$2 x$",
        "$2 + ab$",
        r"$ \alpha * \beta * c $",
        r"$\$5 * n * m$",
        r"$$a \\ b$$",
        "$$\na * b \\\\\n- c * d\n$$",
        "\\begin{align}\n\\begin{matrix}a\\end{matrix} \\\\\n+ b\n\\end{align}",
    ],
)
def test_a_formula_comes_out_of_markdown_intact(formula):
    markdown = f"For $5:\n{formula}\nand *more*."
    assert formulas_in(markdown) == [formula]
    assert formula in html.unescape(markdown_to_html(markdown, lambda *_: None))


@pytest.mark.parametrize(
    "text",
    [
        "$5 and $10",
        "$5-$10, or $5/$10",
        "5$ or 10$",
        "The average order was $45 (in US$).",
        "$10, or 5$. From $5-$10. US$ 4 against CA$ 5, or $1.5M in US$.",
        "$ 5 and $ 10",
        "Cost ($) and tax ($)",
        "It costs $5, see `$HOME`",
        r"\$x\$",
        "`$x$`",
        "```\n$$x$$\n```",
        "$$\n\nexpensive\n\n$$",
    ],
)
def test_other_dollar_signs_are_text(text):
    assert formulas_in(text) == []


def test_for_typesetter_a_price_cannot_pair_with_another_sign():
    page = markdown_to_html("$5 or $x$", lambda *_: None, for_typesetter=True)
    assert page == "<p><span>$</span>5 or $x$</p>\n"


@pytest.mark.parametrize(
    ("formula", "path", "texts"),
    [
        (r"$\frac{\alpha}{2}$", ".//mfrac", ["\N{GREEK SMALL LETTER ALPHA}2"]),
        (r"$$\begin{aligned}a&=b\\c&=d\end{aligned}$$", ".//mtr", ["a=b", "c=d"]),
        (r"$$a \\ b$$", ".//mtr", ["a", "b"]),
        (r"$\begin{pmatrix}1\end{pmatrix}^T$", ".//msup/*", ["(1)", "T"]),
        (r"$\text{<b>a\_b}$", ".//mtext", ["<b>a_b"]),
    ],
)
def test_latex_becomes_mathml(formula, path, texts):
    root = ElementTree.fromstring(typeset(formula).replace(" xmlns=", " namespace="))
    assert root.get("display") == ("block" if formula.startswith("$$") else "inline")
    assert ["".join(element.itertext()) for element in root.findall(path)] == texts


@pytest.mark.parametrize(
    "formula", [r"$\frac{a$", r"$\frac{a}$", r"$\unknown<x$", "$x^$", r"$\def\a{\a\a}\a$"]
)
def test_bad_latex_shows_its_source(formula):
    assert typeset(formula) == f'<code class="latex">{html.escape(formula)}</code>'
