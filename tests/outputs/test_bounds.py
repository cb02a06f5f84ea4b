"""Any text can be shortened to a limit, and any value can be made strict JSON."""

import json
import re

from hypothesis import given
from hypothesis import strategies as st

from jupyter_exec_agent.outputs.bounds import shorten, strict_json

from .strategies import plain_texts, terminal_texts


@given(plain_texts, st.integers(60, 400))
def test_bounded_text_is_a_head_and_a_tail_and_counts_the_rest(text, limit):
    short = shorten(text, limit)
    assert len(short.encode()) <= limit
    if len(text.encode()) <= limit:
        assert short == text
        return
    head, omitted, tail = re.split(r"\[… ([\d,]+) bytes omitted …\]\n", short)
    assert text.endswith(tail)
    kept = text.encode()[: -len(tail.encode()) - int(omitted.replace(",", ""))].decode()
    assert head in (kept, kept + "\n")


@given(
    st.recursive(
        st.none() | st.floats() | terminal_texts,
        lambda values: st.lists(values) | st.dictionaries(terminal_texts, values),
        max_leaves=8,
    )
)
def test_any_value_becomes_strict_json(value):
    strict = strict_json(value)
    assert json.loads(json.dumps(strict, allow_nan=False, ensure_ascii=False).encode()) == strict
