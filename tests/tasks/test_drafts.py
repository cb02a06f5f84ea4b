"""Code and tests are found in replies as models write them."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.inputtransformer2 import TransformerManager

from jupyter_exec_agent.tasks.cells import string_literal
from jupyter_exec_agent.tasks.drafts import Draft, read_reply

from .scripted import RIGHT, TESTS, WRONG, fenced

FUNCTION = "def test_add():\n    assert add(1, 1) == 2\n"
GUARDED = "def add(a, b):\n    assert a >= 0\n    return a + b\n\nTWO = add(1, 1)\n"
REPLIES = {
    "two blocks": (fenced(RIGHT, TESTS), RIGHT, TESTS),
    "tests first": (fenced(TESTS, RIGHT), RIGHT, TESTS),
    "one block": (fenced(RIGHT + TESTS), RIGHT, TESTS),
    "with pytest": (
        fenced("import pytest\n" + RIGHT + FUNCTION),
        RIGHT,
        "import pytest\n" + FUNCTION,
    ),
    "tests alone": (fenced(FUNCTION), "", FUNCTION),
    "an example": (fenced(RIGHT, "print(add(1, 2))") + "\n```\n3\n```", RIGHT, ""),
    "a precondition": (fenced(GUARDED), GUARDED, ""),
    "no fence": (RIGHT, RIGHT, ""),
    "no language": (f"```\n{RIGHT}```", RIGHT, ""),
    "not closed": (f"```Python\r\n{RIGHT}", RIGHT, ""),
    "in a list": ("1. Code:\n   ```py\n   x = 1\n   ```", "x = 1\n", ""),
    "broken tests": (fenced(RIGHT, "assert add(1"), RIGHT, "assert add(1\n"),
    "a shell command": ("```bash\npip install add\n```", "", ""),
    "words": ("Done", "", ""),
}


@pytest.mark.parametrize(("reply", "code", "tests"), REPLIES.values(), ids=REPLIES)
def test_code_and_tests_are_told_apart(reply, code, tests):
    assert read_reply(reply)[0] == (code, tests)


def test_tests_lose_their_own_copy_of_the_code():
    assert Draft(WRONG, RIGHT + TESTS).without_redefinitions() == (WRONG, TESTS)


PIECES = st.sampled_from(["'''", '"""', "\\", "\n", "\r", "\0", "```python\n", "```", RIGHT, TESTS])
PROMPTS = st.sampled_from(
    [">>> a\n", "... b\n", "In [1]: c\n", "  \n", "%time d\n", "!e\n", "f?\n"]
)
TEXTS = st.lists(PIECES | PROMPTS | st.text(max_size=5)).map("".join)


@given(TEXTS)
def test_any_reply_can_be_read_and_put_in_a_cell(reply):
    for text in (reply, *read_reply(reply)[0].without_redefinitions()):
        cell = TransformerManager().transform_cell(f"code = {string_literal(text)}")
        assert ast.literal_eval(ast.parse(cell).body[0].value) == "\n" + text
