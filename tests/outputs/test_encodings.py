"""A file's text does not depend on its Unicode encoding or its line endings."""

import io

from hypothesis import given
from hypothesis import strategies as st

from jupyter_exec_agent.outputs.encodings import open_text

from .strategies import plain_texts


@given(
    plain_texts,
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_a_file_reads_the_same_however_it_was_saved(text, encoding, newline):
    saved = io.BytesIO(text.replace("\n", newline).encode(encoding))
    assert open_text(saved).read() == text
