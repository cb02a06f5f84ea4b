"""`jupyter exec-agent verify`: whose keys it trusts, and where it finds attachments."""

import io
import zipfile

from ...support.commands import json_report, run_command, save_export


def test_the_owner_verifies_an_export_and_its_attachments_with_no_options(server, story, tmp_path):
    done = run_command(server.home, "verify", save_export(story, tmp_path), in_subprocess=True)
    assert done.returncode == 0
    assert done.stdout.startswith(f"Verified {story.id}: 10 run(s), 2 attachment(s)")


def test_someone_else_needs_the_public_key(server, story, key, tmp_path):
    path = save_export(story, tmp_path)
    without_key = json_report(tmp_path, "verify", path)
    assert [problem["kind"] for problem in without_key["problems"]] == ["untrusted_key"]
    assert without_key["notes"] == [
        "Attachments are looked for on disk only if the key is trusted."
    ]
    assert json_report(tmp_path, "verify", path, "--key", key)["verified"]
    (tmp_path / "author.pub").write_text(key + "\n")
    assert json_report(tmp_path, "verify", path, "--key", "author.pub")["verified"]
    mistake = run_command(tmp_path, "verify", path, "--key", key[:-5])
    assert (mistake.returncode, "--key" in mistake.stderr) == (2, True)


def test_attachments_are_found_beside_a_notebook_that_was_unzipped(exports, key, tmp_path):
    with zipfile.ZipFile(io.BytesIO(exports["zip"])) as zipped:
        zipped.extractall(tmp_path)
    (notebook,), (table,) = tmp_path.glob("*.ipynb"), tmp_path.rglob("table.csv")
    table.write_text("9,9\n")
    (problem,) = json_report(tmp_path, "verify", notebook, "--key", key)["problems"]
    assert "table.csv has changed" in problem["message"]
