"""Splitting a shell script into commands and words."""

import shlex

from hypothesis import given
from hypothesis import strategies as st

from jupyter_exec_agent.sandbox.kernelspec import shell_words


@given(st.text("$(){}`'\"\\~/:-=;&|# \ncd0"))
def test_any_text_can_be_split(script):
    assert all(shell_words.commands(script, {"HOME": "/home", "PWD": "."}))


@given(st.lists(st.text("ab /'\"=", min_size=1), min_size=1, max_size=4))
def test_quoted_words_come_back_whole(words):
    assert list(shell_words.commands(shlex.join(words), {"HOME": "/", "PWD": "."})) == [words]
