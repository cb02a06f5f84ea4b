"""Is this really what ran?"""

import copy
import io
import json
import shutil
import zipfile

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_exec_agent.audit.verify.verifier import verify
from jupyter_exec_agent.record import ipynb, seals
from jupyter_exec_agent.record.signing import SigningKey

from ..support.commands import audit_lines, command, export, report, saved


@pytest.fixture(scope="module")
def key(server, story):
    (public,) = (server.home / "data/exec-agent/keys").iterdir()
    return public.read_text().strip()


@pytest.fixture(scope="module")
def exports(story):
    made = {form: export(story, format=form) for form in ("ipynb", "html", "py", "zip")}
    return {**made, "jsonl": audit_lines(story), "clean": export(story, view="clean")}


@pytest.fixture
def notebook(exports):
    return json.loads(exports["ipynb"])


def check(content, key):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    return verify(io.BytesIO(data), {key})


def test_the_owner_verifies_an_export_and_its_attachments_with_no_options(server, story, tmp_path):
    done = command(server.home, "verify", saved(story, tmp_path))
    assert done.returncode == 0
    assert done.stdout.startswith(f"Verified {story.id}: 10 run(s), 2 attachment(s)")


def test_someone_else_needs_the_public_key(server, story, key, tmp_path):
    path = saved(story, tmp_path)
    assert [p["kind"] for p in report(tmp_path, "verify", path)["problems"]] == ["untrusted_key"]
    assert report(tmp_path, "verify", path, "--key", key)["verified"]
    (tmp_path / "author.pub").write_text(key + "\n")
    assert report(tmp_path, "verify", path, "--key", "author.pub")["verified"]
    mistake = command(tmp_path, "verify", path, "--key", key[:-5])
    assert (mistake.returncode, "--key" in mistake.stderr) == (2, True)


@pytest.mark.parametrize("form", ["ipynb", "clean", "html", "py", "zip", "jsonl"])
def test_every_export_verifies(exports, story, key, form):
    found = check(exports[form], key)
    assert (found.verified, found.problems, found.session_id) == (True, [], story.id)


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
    ours = notebook["metadata"]["exec_agent"]
    del notebook["cells"][-2:], ours["cells"][-2:]
    assert [problem.kind for problem in check(notebook, key).problems] == ["edited"]
    ours["seal"]["head"] = ipynb.notebook_head(ours)
    assert [problem.kind for problem in check(notebook, key).problems] == ["bad_signature"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
        ours["seal"] = seals.make_seal(SigningKey(tmp_path), "notebook", ipynb.notebook_head(ours))
    assert [problem.kind for problem in check(notebook, key).problems] == ["untrusted_key"]
    del ours["seal"]
    assert [problem.kind for problem in check(notebook, key).problems] == ["unsigned"]


def places(node, path=()):
    yield path
    if isinstance(node, dict | list):
        for name in node if isinstance(node, dict) else range(len(node)):
            yield from places(node[name], (*path, name))


def is_recorded(path):
    """All but what an editor keeps for itself: the kernelspec, and a cell's other metadata."""
    if path[:1] == ("cells",) and path[2:3] == ("metadata",):
        return path[3:4] == ("exec_agent",)
    return path[:1] == ("cells",) or path[:2] == ("metadata", "exec_agent")


def at(node, path):
    for name in path:
        node = node[name]
    return node


def changes(value):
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
        yield from [value[::-1]] * (value[::-1] != value)


def changed(document, path, value):
    document = copy.deepcopy(document)
    at(document, path[:-1])[path[-1]] = value
    return document


@pytest.mark.parametrize("view", ["ipynb", "clean"])
@settings(max_examples=400)
@given(data=st.data())
def test_any_single_change_to_a_notebook_fails(exports, key, view, data):
    notebook = json.loads(exports[view])
    path = data.draw(st.sampled_from([*filter(is_recorded, places(notebook))]))
    value = at(notebook, path)
    others = st.sampled_from([*changes(value)])
    if isinstance(value, str):
        cut = data.draw(st.integers(0, len(value)))
        others |= st.text(min_size=1, max_size=3).map(lambda new: value[:cut] + new + value[cut:])
    assert not check(changed(notebook, path, data.draw(others)), key).verified


def test_no_field_of_a_notebook_is_left_unsigned(notebook, key):
    for path in filter(is_recorded, places(notebook)):
        value = at(notebook, path)
        at(notebook, path[:-1])[path[-1]] = next(changes(value))
        assert not check(notebook, key).verified, path
        at(notebook, path[:-1])[path[-1]] = value
    assert check(notebook, key).verified


@settings(max_examples=300)
@given(data=st.data())
def test_any_single_change_to_the_audit_lines_fails(exports, key, data):
    document = {"lines": [json.loads(line) for line in exports["jsonl"].splitlines()]}
    path = data.draw(st.sampled_from([*places(document)][1:]))
    value = data.draw(st.sampled_from([*changes(at(document, path))]))
    lines = changed(document, path, value)["lines"]
    text = "".join(json.dumps(line) + "\n" for line in (lines if type(lines) is list else [lines]))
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


@pytest.mark.parametrize("ending", [b"\r\n", b"\r", b"\n \n"])
def test_audit_lines_verify_with_any_line_ending(exports, key, ending):
    assert check(exports["jsonl"].replace(b"\n", ending), key).verified


@pytest.mark.parametrize("form", ["html", "py"])
def test_a_page_or_a_script_that_was_saved_with_crlf_fails_and_says_why(exports, key, form):
    (problem,) = check(exports[form].replace(b"\n", b"\r\n"), key).problems
    assert "line endings" in problem.message


@pytest.mark.parametrize("form", ["ipynb", "zip", "jsonl"])
def test_a_file_that_is_cut_off_anywhere_fails(exports, key, form):
    whole = exports[form]
    for end in (*range(0, len(whole) - 2, len(whole) // 50), whole.rfind(b"\n", 0, -1) + 1):
        assert not check(whole[:end], key).verified


@pytest.mark.parametrize(
    "content", [b"[]", b"\xff\x00", b"[" * 100_000, b"PK", b"# a script\n", b'{"type": 1}\n']
)
def test_a_file_that_is_no_export_gets_a_reason(content, key):
    (problem,) = check(content, key).problems
    assert problem.kind in ("unreadable", "unsigned", "removed")


def test_a_notebook_saved_again_by_nbformat_verifies(exports, key):
    notebook = nbformat.reads(exports["ipynb"].decode(), 4)
    notebook.metadata.language_info = {"name": "python"}
    notebook.cells[2].metadata.update(collapsed=True, scrolled=True)
    text = nbformat.writes(notebook)
    assert isinstance(json.loads(text)["cells"][2]["source"], list)
    assert check(text.encode(), key).verified


def test_the_file_on_disk_verifies_after_late_output_and_an_updated_display(server, story):
    path = server.root / story.created["notebook_path"]
    cells = nbformat.read(path, 4).cells
    assert cells[10].outputs[0].data["text/plain"] == "'second'"
    assert cells[14].outputs[0].text == "late\n"
    found = server.get(f"{story.path}/verification")
    assert (found["verified"], found["runs"], found["attachments_checked"]) == (True, 10, 2)
    assert report(server.home, "verify", path) == found


def test_the_file_verifies_when_an_old_cell_changes_and_while_a_job_runs(server, session):
    def verified():
        return server.get(f"{session.path}/verification")["verified"]

    session.run("handle = display('short', display_id=True)")
    session.run("print('between')")
    assert verified()
    session.run("handle.update('a good deal longer')")
    assert verified()
    assert "'a good deal longer'" in json.dumps(
        nbformat.read(server.root / session.created["notebook_path"], 4).cells[2].outputs
    )
    session.job("import time\ntime.sleep(99)")
    assert verified()


def test_lab_is_told_of_an_edit_to_the_file_and_of_another_sessions_file(server, story, session):
    session.run("print(41)")
    session.close()
    path = server.root / session.created["notebook_path"]
    path.chmod(0o644)
    path.write_text(path.read_text().replace('"41\\n"', '"42\\n"'))
    (problem,) = server.get(f"{session.path}/verification")["problems"]
    assert (problem["kind"], problem["cell"]) == ("edited", 3)
    shutil.copyfile(server.root / story.created["notebook_path"], path)
    assert not server.get(f"{session.path}/verification")["verified"]
    path.unlink()
    rebuilt = server.get(f"{session.path}/verification")
    assert rebuilt["verified"]
    assert "written again" in rebuilt["notes"][0]


def test_an_attachment_that_changed_fails_and_one_that_is_gone_is_counted(server, session):
    (attachment,) = session.run("echo 1 > $EXEC_OUTPUT_DIR/a.txt", language="shell")["attachments"]
    (server.workspace / attachment["path"]).write_text("2\n")
    (problem,) = server.get(f"{session.path}/verification")["problems"]
    assert (problem["kind"], problem["run_id"]) == ("attachment_changed", attachment["run_id"])
    assert verify(io.BytesIO(export(session, format="zip")), ()).problems[1].kind == problem["kind"]
    (server.workspace / attachment["path"]).unlink()
    found = server.get(f"{session.path}/verification")
    assert (found["verified"], found["attachments_missing"]) == (True, 1)


def test_attachments_are_found_beside_a_notebook_that_was_unzipped(exports, key, tmp_path):
    with zipfile.ZipFile(io.BytesIO(exports["zip"])) as zipped:
        zipped.extractall(tmp_path)
    (notebook,), (table,) = tmp_path.glob("*.ipynb"), tmp_path.rglob("table.csv")
    table.write_text("9,9\n")
    (problem,) = report(tmp_path, "verify", notebook, "--key", key)["problems"]
    assert "table.csv has changed" in problem["message"]
