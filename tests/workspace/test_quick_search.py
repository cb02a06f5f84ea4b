"""The shortcuts of a search change nothing that it finds."""

import io
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from jupyter_exec_agent.outputs import lines
from jupyter_exec_agent.outputs.encodings import open_text, read_if_plain
from jupyter_exec_agent.workspace.gitignore import IgnoreRules

PIECES = [
    "a",
    "b ",
    "é",
    "e\u0301",
    "日本",
    "\n",
    "\r\n",
    "\r",
    "\x1b[0m",
    "\x01",
    "\ufeff",
    "%PDF-",
]
PIECES += ["# coding: utf-8\n", "# coding: latin-1\n", "# coding: none\n"]
PATTERNS = ["a", "^b", "a$", "é", r"\bb", "^$", r"a\s+b", r"(?<!a)\Z", "Ã"]


@given(
    st.lists(st.sampled_from(PIECES), max_size=12).map("".join),
    st.sampled_from(["utf-8", "utf-8", "utf-16", "utf-16-le", "cp1252"]),
    st.sampled_from(PATTERNS),
)
def test_a_file_that_is_ruled_out_has_no_match_and_nothing_to_report(text, encoding, source):
    data, pattern = text.encode(encoding, "replace"), lines.Pattern(source)
    with tempfile.TemporaryFile(buffering=0) as file:
        plain = read_if_plain(file.fileno(), file.write(data), "a.py")
    if plain is not None:
        full = open_text(io.BytesIO(data), "a.py")
        assert (full.read(), full.guessed) == (plain, False)
        assert pattern.may_match(plain) or not list(lines.matches(full.blocks(), pattern))


RULE_PARTS = ["a", "bc", "*", "?", "/", "**/", "[ab]", "[!a]", "!", ".", " ", "\\*", "\\ ", "#"]


@given(
    st.lists(st.lists(st.sampled_from(RULE_PARTS), max_size=3).map("".join), max_size=3),
    st.lists(st.sampled_from(["a", "bc", "abc", "a.bc", "*", "a ", "!a"]), min_size=1, max_size=3),
)
def test_the_rules_that_are_not_tried_would_not_have_matched(rules, names):
    try:
        spec = GitIgnoreSpec.from_lines(rules)
    except ValueError:
        return
    path = "/".join(names)
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/.gitignore", "w") as file:
            file.write("\n".join(rules))
        ignored = IgnoreRules(Path(folder)).ignores(path, is_folder=False)
    assert ignored == spec.match_file(path)
