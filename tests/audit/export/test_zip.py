"""The zip export holds the whole record, whatever its attachments are called."""

import hashlib
import io
import subprocess
import zipfile

import nbformat
import pytest

from ...support.commands import audit_lines, export
from ...support.server import notices
from .checking import check

AWKWARD_NAMES = [
    "two\nlines.txt",
    "back\\nslash.txt",
    "return\r.txt",
    f"x\n{'0' * 64}  audit.jsonl",
]


def test_the_zip_has_the_notebook_the_lines_the_whole_logs_and_the_attachments(server, session):
    code = "seq 20000; cd $EXEC_OUTPUT_DIR; mkdir é; echo kept > é/a.txt; echo gone > b.txt"
    run = session.run(code, language="shell")
    (server.workspace / run["attachments"][0]["path"]).unlink()
    session.close()
    with zipfile.ZipFile(io.BytesIO(export(session, format="zip"))) as zipped:
        members = {name: zipped.read(name) for name in zipped.namelist()}
    notebook = members[session.created["notebook_path"].rpartition("/")[2]]
    assert nbformat.reads(notebook.decode(), 4).cells == session.notebook().cells
    assert members["audit.jsonl"].splitlines()[:-1] == audit_lines(session).splitlines()[:-1]
    assert members[f"logs/{run['run_id']}.stdout.txt"].split() == [
        b"%d" % n for n in range(1, 20001)
    ]
    assert members[f"attachments/{run['run_id']}/é/a.txt"] == b"kept\n"
    assert b"b.txt" in members["MISSING.txt"]
    *sums, _ = members.pop("SHA256SUMS").decode().splitlines()
    assert sums == [f"{hashlib.sha256(c).hexdigest()}  {name}" for name, c in members.items()]


@pytest.mark.needs("sha256sum", "coreutils")
def test_a_zip_verifies_whatever_its_attachments_are_called(server, session, tmp_path):
    session.run(
        f"import os\nfor name in {AWKWARD_NAMES!r}:\n"
        "    open(os.environ['EXEC_OUTPUT_DIR'] + '/' + name, 'w').close()"
    )
    content = export(session, format="zip")
    found = check(server, content)
    assert (found.problems, found.attachments_checked) == ([], len(AWKWARD_NAMES))
    with zipfile.ZipFile(io.BytesIO(content)) as zipped:
        zipped.extractall(tmp_path)
    subprocess.run(["sha256sum", "--check", "--strict", "SHA256SUMS"], cwd=tmp_path, check=True)


def test_a_file_that_cannot_be_attached_gets_a_notice(session):
    run = session.run(
        "import os\nfolder = os.environb[b'EXEC_OUTPUT_DIR']\n"
        "open(folder + b'/caf\\xe9.txt', 'w').close()\n"
        "os.mkdir(folder + b'/\\xff')\n"
        "os.symlink('elsewhere', folder + b'/link.csv')"
    )
    assert notices(run) == ["attachment_skipped"]
    assert all(
        name in run["notices"][0]["message"] for name in ("caf\\xe9.txt", "\\xff", "link.csv")
    )
