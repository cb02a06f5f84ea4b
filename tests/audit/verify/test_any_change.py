"""Every export verifies, and no single change to one does."""

import copy
import io
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from .checking import check


def all_paths(node, path=()):
    """The keys and indexes that lead to each value in a JSON document, from the root."""
    yield path
    if isinstance(node, dict | list):
        for name in node if isinstance(node, dict) else range(len(node)):
            yield from all_paths(node[name], (*path, name))


def is_signed(path):
    """All but what an editor keeps for itself: the kernelspec, and a cell's other metadata."""
    if path[:1] == ("cells",) and path[2:3] == ("metadata",):
        return path[3:4] == ("exec_agent",)
    return path[:1] == ("cells",) or path[:2] == ("metadata", "exec_agent")


def value_at(node, path):
    for name in path:
        node = node[name]
    return node


def variants(value):
    """Each way to make one change to a value."""
    yield from (other for other in (None, True, 7, "x") if other != value)
    if isinstance(value, str):
        yield from {value + " ", value[1:], value.swapcase()} - {value}
    elif isinstance(value, bool):
        yield from (not value, int(value))
    elif isinstance(value, int | float):
        yield from (value * 2 + 1, str(value))
    elif isinstance(value, dict):
        yield {**value, "more": 1}
        yield from ({k: v for k, v in value.items() if k != name} for name in list(value)[:30])
    elif value:
        yield from (value[1:], value[:-1], value + value[-1:])
        if value[::-1] != value:
            yield value[::-1]


def replaced(node, path, value):
    """A document with another value at this path. It shares the unchanged parts with `node`."""
    if not path:
        return value
    node = copy.copy(node)
    node[path[0]] = replaced(node[path[0]], path[1:], value)
    return node


@pytest.fixture(scope="module")
def notebooks(exports):
    """Each view's notebook, with a strategy that draws the path of a signed value in it."""
    parsed = {view: json.loads(exports[view]) for view in ("ipynb", "clean")}
    return {
        view: (notebook, st.sampled_from([*filter(is_signed, all_paths(notebook))]))
        for view, notebook in parsed.items()
    }


@pytest.mark.parametrize("form", ["ipynb", "clean", "html", "py", "zip", "jsonl"])
def test_every_export_verifies(exports, story, key, form):
    found = check(exports[form], key)
    assert (found.verified, found.problems, found.session_id) == (True, [], story.id)


@pytest.mark.parametrize("view", ["ipynb", "clean"])
@settings(max_examples=400)
@given(data=st.data())
def test_any_single_change_to_a_notebook_fails(notebooks, key, view, data):
    notebook, signed_paths = notebooks[view]
    path = data.draw(signed_paths)
    value = value_at(notebook, path)
    others = st.sampled_from([*variants(value)])
    if isinstance(value, str):
        cut = data.draw(st.integers(0, len(value)))
        others |= st.text(min_size=1, max_size=3).map(lambda new: value[:cut] + new + value[cut:])
    assert not check(replaced(notebook, path, data.draw(others)), key).verified


def test_no_field_of_a_notebook_is_left_unsigned(exports, key):
    notebook = json.loads(exports["ipynb"])
    for path in filter(is_signed, all_paths(notebook)):
        other = next(variants(value_at(notebook, path)))
        assert not check(replaced(notebook, path, other), key).verified, path
    assert check(notebook, key).verified


@settings(max_examples=300)
@given(data=st.data())
def test_any_single_change_to_the_audit_lines_fails(exports, key, data):
    lines = [json.loads(line) for line in exports["jsonl"].splitlines()]
    path = data.draw(st.sampled_from([*all_paths(lines)]))
    value = data.draw(st.sampled_from([*variants(value_at(lines, path))]))
    changed = replaced(lines, path, value)
    if not isinstance(changed, list):
        changed = [changed]
    text = "".join(json.dumps(line) + "\n" for line in changed)
    assert not check(text.encode(), key).verified


@pytest.mark.parametrize("form", ["html", "py"])
@settings(max_examples=200)
@given(data=st.data())
def test_any_single_change_to_a_page_or_a_script_fails(exports, key, form, data):
    old = exports[form]
    start = data.draw(st.integers(0, len(old)) | st.integers(len(old) - 400, len(old)))
    new = old[:start] + data.draw(st.binary(max_size=1)) + old[start + data.draw(st.booleans()) :]
    assert check(new, key).verified == (new == old)


def test_any_member_of_a_zip_that_is_edited_removed_or_added_is_named(exports, key):
    with zipfile.ZipFile(io.BytesIO(exports["zip"])) as zipped:
        members = {name: zipped.read(name) for name in zipped.namelist()}

    def problems(contents):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as zipped:
            for name, content in contents.items():
                zipped.writestr(name, content)
        return " ".join(problem.message for problem in check(packed.getvalue(), key).problems)

    assert not problems(members)
    assert "more.txt was added" in problems({**members, "more.txt": b""})
    assert "edited" in problems({**members, "SHA256SUMS": members["SHA256SUMS"][1:]})
    for name in members.keys() - {"SHA256SUMS"}:
        assert f"{name} was edited" in problems({**members, name: members[name] + b" "})
        assert f"{name} was removed" in problems({n: c for n, c in members.items() if n != name})
