"""The list of hashes in a zip."""

from jupyter_exec_agent.audit.zip_layout import parse_sums


def test_the_sums_of_an_older_zip_may_hold_a_raw_newline_or_backslash():
    text = f"{'a' * 64}  two\nlines\n{'b' * 64}  back\\nslash\n"
    assert parse_sums(text) == {"two\nlines": "a" * 64, "back\\nslash": "b" * 64}
