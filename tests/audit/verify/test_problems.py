"""Verification says what is wrong with a file, and passes what an editor did harmlessly."""

import json

import nbformat
import pytest

from jupyter_exec_agent.record import ipynb, seals
from jupyter_exec_agent.record.signing import SigningKey

from .checking import check


@pytest.fixture
def key(sample_record):
    return sample_record.key


@pytest.fixture
def notebook(sample_record):
    return json.loads(sample_record.export())


@pytest.mark.parametrize(
    ("change", "kind", "number", "words"),
    [
        (lambda c: c[2].update(source="total = 43"), "edited", 3, "code cell of run-"),
        (lambda c: c[2]["outputs"][0].update(text="else"), "edited", 3, "code cell of run-"),
        (lambda c: c[3].update(source="**Something else**"), "edited", 4, "description of run-"),
        (lambda c: c[0].update(source="# Mine"), "edited", 1, "heading"),
        (lambda c: c[1].update(attachments={"a": {"image/png": ""}}), "edited", 2, "description"),
        (lambda c: c[4].update(id="other"), "edited", 5, "replaced"),
        (lambda c: c.insert(3, nbformat.v4.new_markdown_cell("Approved")), "added", 4, "added"),
        (lambda c: c.insert(5, c[4]), "added", 6, "added"),
        (lambda c: c.append(nbformat.v4.new_code_cell()), "added", 22, "added"),
        (lambda c: c.__delitem__(slice(7, 9)), "removed", 8, "description of run-"),
        (lambda c: c.__delitem__(slice(-2, None)), "removed", 20, "cut off"),
        (lambda c: c.insert(2, c.pop(6)), "reordered", 3, "it was cell 7"),
        (lambda c: (c[8].update(source=""), c[4].update(source="")), "edited", 5, "edited"),
    ],
)
def test_the_first_cell_that_changed_is_named(notebook, key, change, kind, number, words):
    change(notebook["cells"])
    (problem,) = check(notebook, key).problems
    assert (problem.kind, problem.cell) == (kind, number)
    assert words in problem.message


def test_a_forger_who_mends_the_manifest_or_signs_again_is_found_out(notebook, key, tmp_path):
    metadata = notebook["metadata"]["exec_agent"]
    del notebook["cells"][-2:], metadata["cells"][-2:]
    assert [problem.kind for problem in check(notebook, key).problems] == ["edited"]
    metadata["seal"]["head"] = ipynb.notebook_head(metadata)
    assert [problem.kind for problem in check(notebook, key).problems] == ["bad_signature"]
    metadata["seal"] = seals.make_seal(
        SigningKey(tmp_path), "notebook", ipynb.notebook_head(metadata)
    )
    assert [problem.kind for problem in check(notebook, key).problems] == ["untrusted_key"]
    del metadata["seal"]
    assert [problem.kind for problem in check(notebook, key).problems] == ["unsigned"]


@pytest.mark.parametrize("ending", [b"\r\n", b"\r", b"\n \n"])
def test_audit_lines_verify_with_any_line_ending(sample_record, key, ending):
    assert check(sample_record.export("jsonl").replace(b"\n", ending), key).verified


@pytest.mark.parametrize("form", ["html", "py"])
def test_a_page_or_a_script_that_was_saved_with_crlf_fails_and_says_why(sample_record, key, form):
    (problem,) = check(sample_record.export(form).replace(b"\n", b"\r\n"), key).problems
    assert "line endings" in problem.message


@pytest.mark.parametrize("form", ["ipynb", "zip", "jsonl"])
def test_a_file_that_is_cut_off_anywhere_fails(sample_record, key, form):
    whole = sample_record.export(form)
    for end in (*range(0, len(whole) - 2, len(whole) // 50), whole.rfind(b"\n", 0, -1) + 1):
        assert not check(whole[:end], key).verified


@pytest.mark.parametrize(
    "content", [b"[]", b"\xff\x00", b"[" * 100_000, b"PK", b"# a script\n", b'{"type": 1}\n']
)
def test_a_file_that_is_no_export_gets_a_reason(content, key):
    (problem,) = check(content, key).problems
    assert problem.kind in ("unreadable", "unsigned", "removed")


def test_a_notebook_saved_again_by_nbformat_verifies(sample_record, key):
    notebook = nbformat.reads(sample_record.export("ipynb").decode(), 4)
    notebook.metadata.language_info = {"name": "python"}
    notebook.cells[2].metadata.update(collapsed=True, scrolled=True)
    text = nbformat.writes(notebook)
    assert isinstance(json.loads(text)["cells"][2]["source"], list)
    assert check(text.encode(), key).verified
