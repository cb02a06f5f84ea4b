"""What edits do to cells and to a file's bytes, without a server."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_exec_agent.documents import edits, ipynb
from jupyter_exec_agent.documents.ancestry import Ancestry
from jupyter_exec_agent.documents.cells import as_ranges, choose, ids_of
from jupyter_exec_agent.documents.editor import EditRequest, plan
from jupyter_exec_agent.documents.notebook import Notebook
from jupyter_exec_agent.errors import InvalidArgument, NotFound
from jupyter_exec_agent.outputs.stored_outputs import notebook_as_text

from .notebooks import STYLES, notebook_text, sample

STEP = st.tuples(
    st.sampled_from(["replace", "insert", "delete", "move"]),
    st.integers(0, 9),
    st.integers(0, 9),
    st.sampled_from(["", "price * 3", "a\r\n\u2028é😀\n", '"],\\']),
    st.sampled_from([None, "code", "markdown"]),
)


def cells_in(content):
    return ipynb.cells_of(ipynb.parse(content))


def carry_out(cells, step, has_ids):
    action, cell, after, source, cell_type = step
    if cells and cells[cell % len(cells)].get("attachments"):
        cell_type = None
    request = EditRequest(
        "a.ipynb",
        action if cells else "insert",
        cell=str(cell % max(1, len(cells)) + 1),
        after=str(after % (len(cells) + 1)),
        source=source,
        cell_type=cell_type,
    )
    return plan(Notebook(None, cells, {}, has_ids), request, set(), 1000)


@settings(max_examples=300)
@given(st.sampled_from(sorted(STYLES.keys() - {"repeated ids"})), st.lists(STEP, max_size=6))
def test_edits_are_stored_and_their_inverses_bring_the_cells_back(style, steps):
    original = content = STYLES[style].encode()
    done = []
    for step in steps:
        old = cells_in(content)
        cells, edit = carry_out(old, step, b'"id"' in original)
        content = ipynb.with_cells(content, cells)
        assert cells_in(content) == cells
        assert {**json.loads(content), "cells": 0} == {**json.loads(original), "cells": 0}
        if cells != old:
            done.append(edit)
    cells, _, conflicts = edits.apply_all(cells_in(content), [*map(edits.inverse, done[::-1])])
    assert (cells, conflicts) == (cells_in(original), [])


@pytest.mark.parametrize("style", STYLES)
def test_storing_the_same_cells_changes_no_byte(style):
    content = STYLES[style].encode()
    assert ipynb.with_cells(content, cells_in(content)) == content


@pytest.mark.parametrize("minor", [4, 5])
def test_a_changed_cell_is_laid_out_as_jupyter_would(minor):
    content = notebook_text("a", "b", minor=minor).encode()
    cells, _ = carry_out(cells_in(content), ("replace", 1, 0, "é\nc", None), minor == 5)
    assert ipynb.with_cells(content, cells).decode() == notebook_text("a", "é\nc", minor=minor)


def test_an_undo_keeps_a_tag_that_was_added_since_and_stops_at_new_text():
    cells, edit = carry_out(cells_in(sample().encode()), ("replace", 2, 0, "new", None), True)
    cells[2] = {**cells[2], "metadata": {"tags": ["mine"]}}
    undone, _ = edits.apply(cells, edits.inverse(edit))
    assert (undone[2]["source"], undone[2]["metadata"]) == ("price * 3", {"tags": ["mine"]})
    assert undone[2]["outputs"]

    cells[2] = {**cells[2], "source": "newer"}
    with pytest.raises(edits.Conflict):
        edits.apply(cells, edits.inverse(edit))


@pytest.mark.parametrize("style", ["without ids", "repeated ids"])
def test_every_cell_gets_an_id_of_its_own(style):
    cells = cells_in(STYLES[style].encode())
    assert [choose(cells, [cell_id]) for cell_id in ids_of(cells)] == [[0], [1], [2], [3], [4]]


def test_a_tab_may_merge_only_what_grew_from_its_version_where_an_agent_works():
    ancestry = Ancestry()
    for old, new in ("ab", "bc", "xy"):
        ancestry.add("file", old, new)
    assert not ancestry.can_merge("file", "a", "c")
    ancestry.admit_agent("file")
    pairs = ("ac", "bc", "ca", "ay")
    assert [ancestry.can_merge("file", *pair) for pair in pairs] == [True, True, False, False]


def test_cells_are_chosen_by_id_number_and_range():
    cells = cells_in(sample().encode())
    assert choose(cells, ["c5", "2-3", "1", "3-99"]) == [4, 1, 2, 0, 3]
    assert as_ranges([1, 2, 3, 7, 9, 10]) == "1-3,7,9-10"
    for name, error in {
        "0": NotFound,
        "6": NotFound,
        "6-7": NotFound,
        "3-2": InvalidArgument,
    }.items():
        with pytest.raises(error):
            choose(cells, [name])


@pytest.mark.parametrize(
    ("old", "new"),
    [("parameters", "other"), ("Owner", "Other"), ("iVBOR", "jVBOR"), ('"3\\n"', '"3\\n<b>"')],
)
def test_a_notebooks_text_for_a_diff_hides_no_change(old, new):
    text = notebook_as_text(sample().encode())
    assert "price = 1e-5\nprint('é')\n" in text
    assert notebook_as_text(sample().replace(old, new).encode()) != text
