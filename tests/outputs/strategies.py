"""Hypothesis strategies for text, and for the ways to split it into writes or blocks.

Each draws its choices as one string of bytes, which is several times quicker than a list.
"""

import itertools

from hypothesis import strategies as st

PLAIN_PARTS = ["a", "bc", "é", "😀", " ", "\n", "\n\n", "long line " * 9]
_CODES = [
    "31m",
    "0m",
    "K",
    "1K",
    "2K",
    "A",
    "3A",
    "B",
    "2C",
    "D",
    "5G",
    "E",
    "F",
    "J",
    "2J",
    "?25l",
]
_CONTROLS = [
    "\r",
    "\b",
    "\0",
    "\udc80",
    "\x1b",
    "\x1b[",
    "\x1b]0;title",
    "\x07",
    "\x1b\\",
    "\x1b(B",
]
_CONTROLS += [f"\x1b[{code}" for code in _CODES]


def texts(parts):
    """Up to 60 of these parts, joined."""
    return st.binary(max_size=60).map(
        lambda choices: "".join(parts[choice % len(parts)] for choice in choices)
    )


plain_texts = texts(PLAIN_PARTS)
terminal_texts = texts([*PLAIN_PARTS, *_CONTROLS, "row\n" * 30])


@st.composite
def splits(draw, wholes):
    """A whole, and the pieces that up to 25 cuts make of it."""
    whole = draw(wholes)
    steps = draw(st.binary(max_size=25))
    cuts = sorted(position % (len(whole) + 1) for position in itertools.accumulate(steps))
    return whole, [whole[start:end] for start, end in itertools.pairwise([0, *cuts, len(whole)])]
