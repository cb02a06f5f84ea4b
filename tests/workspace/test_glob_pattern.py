"""Which paths a glob pattern matches, and which folders a walk must enter for it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_exec_agent.errors import InvalidArgument, OutsideSandbox
from jupyter_exec_agent.workspace.glob_pattern import GlobPattern


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("*.csv", "a.csv", True),
        ("*.csv", "data/a.csv", False),
        ("*.csv", "A.CSV", False),
        ("./data//a.csv", "data/a.csv", True),
        ("**/*.csv", "a.csv", True),
        ("**/*.csv", "data/2024/a.csv", True),
        ("data/**", "data/2024/a.csv", True),
        ("data/**", "data", False),
        ("**/*", ".cache/a", False),
        (".cache/*", ".cache/a", True),
        ("{.cache,data}/*", ".cache/a", True),
        ("**/*", ".execution_artifacts/a", True),
        ("*.{csv,tsv}", "a.tsv", True),
        ("*.{csv,tsv}", "a.{csv,tsv}", True),
        ("{1..3}", "2", False),
        ("a\\b", "a\\b", True),
    ],
)
def test_a_pattern_matches(pattern, path, expected):
    assert GlobPattern(pattern).matches(path) == expected


@pytest.mark.parametrize("pattern", ["/etc/*", "../*", "a/../b"])
def test_a_pattern_cannot_leave_the_workspace(pattern):
    with pytest.raises(OutsideSandbox):
        GlobPattern(pattern)


@pytest.mark.parametrize("pattern", [".", "a/" * 33, "{a/b,c}", "{a,b}" * 7])
def test_an_empty_or_oversized_pattern_is_refused(pattern):
    with pytest.raises(InvalidArgument):
        GlobPattern(pattern).matches("a")


def test_a_pattern_that_would_backtrack_for_ever_is_answered():
    assert not GlobPattern("*a" * 40 + "*b").matches("a" * 250)
    assert not GlobPattern("**/a/" * 15 + "b").matches("a/" * 63 + "a")


def test_a_folder_that_cannot_hold_a_match_is_not_entered():
    pattern = GlobPattern("data/*.csv")
    entered = [name for name in ("data", "other", "data/a.csv") if pattern.may_match_inside(name)]
    assert entered == ["data"]


@given(
    parts=st.lists(st.sampled_from(["**", "*", "a", ".*", "{a,.b}"]), min_size=1, max_size=4),
    names=st.lists(st.sampled_from(["a", ".b", "c"]), min_size=1, max_size=4),
)
def test_every_folder_above_a_match_is_entered(parts, names):
    pattern = GlobPattern("/".join(parts))
    if pattern.matches("/".join(names)):
        for depth in range(1, len(names)):
            assert pattern.may_match_inside("/".join(names[:depth]))
