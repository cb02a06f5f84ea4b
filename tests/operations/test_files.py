"""Finding, searching, reading and writing files in the workspace, and nowhere else."""

import base64
import codecs
import os
import unicodedata
from urllib.parse import quote

import pytest

from ..support.refusals import refused
from ..support.replies import pages
from .file_requests import put, read

TEXT = "ville;prix\nOrléans;12\nZürich;7\n"
SAVED = {
    "clean": TEXT.encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "latin-1": TEXT.encode("latin-1"),
    "utf-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "utf-16-without-bom": TEXT.encode("utf-16-le"),
}


def paths(server, pattern):
    return [file["path"] for file in server.get("/glob", pattern=pattern)["files"]]


def test_bytes_go_up_and_down_unchanged_and_code_reads_them(shared_session):
    server, data, path = shared_session.server, os.urandom(3 * 2**20), "up/é #1 50%+?.bin"
    put(server, path, data)
    assert server.http.get(f"/files/{quote(path)}").content == data
    assert shared_session.run(f"len(open({path!r}, 'rb').read())")["result"] == len(data)
    assert paths(server, "up/*") == [path]


def test_the_tool_writes_text_or_base64_and_a_script_stays_executable(server):
    path = server.workspace / "written/run.sh"
    server.post("/tools/write_file", path="written/run.sh", content="é\r\n")
    assert path.read_bytes() == "é\r\n".encode()
    path.chmod(0o755)
    content = base64.encodebytes(bytes(range(256))).decode()
    server.post("/tools/write_file", path="written/run.sh", content=content, encoding="base64")
    assert (path.read_bytes(), os.access(path, os.X_OK)) == (bytes(range(256)), True)
    bad = {"path": "written/run.sh", "content": "no!", "encoding": "base64"}
    assert "base64" in refused(
        server.http.post("/tools/write_file", json=bad), 400, "invalid_argument"
    )


def test_a_long_file_is_read_in_bounded_pages(server):
    text = "".join(f"line {n}\n" for n in range(1, 9001)) + "é" * 20_000
    put(server, "long.txt", text.encode())
    assert len(read(server, "long.txt")["text"]) <= 16 * 1024
    assert pages(lambda **place: read(server, "long.txt", **place)) == text
    page = read(server, "long.txt", start_line=70, end_line=71)
    assert (page["text"], page["total_lines"]) == ("line 70\nline 71\n", 9001)


def test_glob_and_search_find_attachments_but_not_other_dot_folders(shared_session):
    run = shared_session.run(
        "mkdir -p .cache deep/er\n"
        "printf 'a\\nneedle\\nb\\n' | tee {.cache,deep/er,$EXEC_OUTPUT_DIR}/x.found",
        language="shell",
    )
    server, expected = shared_session.server, [run["attachments"][0]["path"], "deep/er/x.found"]
    assert paths(server, "**/*.found") == expected
    assert (paths(server, "*.found"), paths(server, ".cache/*")) == ([], [".cache/x.found"])
    assert server.get("/search", pattern="(?i)NEED", glob="*.found", context=1)["matches"] == [
        {"path": path, "line": 2, "text": "needle", "before": ["a"], "after": ["b"]}
        for path in expected
    ]


def test_a_match_in_a_huge_line_is_an_excerpt(server):
    digest = "0123456789abcdef" * 4
    put(server, "one.line", f"{'x' * 10**6} {digest} {digest} {digest} {'y' * 10**6}".encode())
    pattern = " ".join(["[0-9a-f]{64}"] * 3)
    (match,) = server.get("/search", pattern=pattern, glob="one.line")["matches"]
    assert digest in match["text"]
    assert len(match["text"]) < 400


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(shared_session, form):
    server, path = shared_session.server, f"saved/{form}.csv"
    put(server, path, SAVED[form])
    matches = server.get("/search", pattern="^ville|éans;12$", glob=path)["matches"]
    assert [(m["line"], m["text"]) for m in matches] == [(1, "ville;prix"), (2, "Orléans;12")]
    assert read(server, path)["text"] == TEXT
    (file,) = shared_session.run(f"cp {path} $EXEC_OUTPUT_DIR", language="shell")["attachments"]
    assert file["summary"] == "table, 2 rows x 2 columns: ville, prix"


@pytest.mark.parametrize(
    "saved",
    [
        "Rapport;\n# 2024\n\nville;prix\nOrléans;12,5\n;\nZürich;7,5\n  \n",
        'sep=,\nville,prix,\n"Orléans; Est",12,\nZürich\0,7,\n',
    ],
)
def test_an_export_with_a_title_and_stray_characters_is_still_a_table(shared_session, saved):
    put(shared_session.server, "export.csv", saved.encode())
    assert (
        len(shared_session.server.get("/search", pattern="Zürich", glob="./export.csv")["matches"])
        == 1
    )
    (file,) = shared_session.run("cp export.csv $EXEC_OUTPUT_DIR", language="shell")["attachments"]
    assert file["summary"] == "table, 2 rows x 2 columns: ville, prix"


def test_accents_match_whether_they_are_composed_or_not(server):
    put(server, "saved/mac.txt", unicodedata.normalize("NFD", TEXT).encode())
    (match,) = server.get("/search", pattern="Orléans", glob="saved/mac.txt")["matches"]
    assert match["line"] == 2


def test_binary_files_are_skipped_and_counted(server):
    for name, data in (("a.bin", b"word\0\1\2" * 99), ("b.pdf", b"%PDF-1.4 word"), ("c", b"word")):
        put(server, f"mixed/{name}", data)
    found = server.get("/search", pattern="word", glob="mixed/*")
    assert ([match["path"] for match in found["matches"]], found["skipped_binary"]) == (
        ["mixed/c"],
        2,
    )
    page = read(server, "mixed/b.pdf")
    assert (page["binary"], page["text"]) == (True, "PDF document, 13 bytes")


@pytest.mark.parametrize("name", ["page.html", "picture.svg"])
def test_a_file_cannot_run_script_in_jupyters_origin(server, name):
    put(server, name, b"<script>alert(1)</script>")
    headers = server.http.get(f"/files/{name}").headers
    assert "sandbox" in headers["Content-Security-Policy"].split("; ")
    assert headers["X-Content-Type-Options"] == "nosniff"


@pytest.fixture(scope="module")
def outside(server, shared_session):
    """A folder beside the workspace, and links to it that code has left."""
    folder = server.root / "outside"
    folder.mkdir()
    (folder / "private.txt").write_text("private")
    shared_session.run(f"ln -s {folder} door; ln -s {folder}/private.txt window", language="shell")
    yield folder
    assert {file.name: file.read_text() for file in folder.iterdir()} == {"private.txt": "private"}


@pytest.mark.parametrize(
    "path",
    ["../outside/private.txt", "a/../../outside/new", "{}/private.txt", "door/new", "window"],
)
def test_no_path_leads_out_of_the_workspace(server, shared_session, outside, path):
    path, http = path.format(outside), server.http
    for reply in (
        http.get(f"/files/{quote(path, safe='')}"),
        http.put(f"/files/{quote(path, safe='')}", content=b"changed"),
        http.post("/tools/read_file", json={"path": path}),
        http.post("/tools/write_file", json={"path": path, "content": "changed"}),
        http.delete(f"/files/{quote(path, safe='')}"),
        http.post("/sessions", json={"cwd": path}),
        http.post(f"{shared_session.path}/runs", json={"code": "1", "cwd": path}),
    ):
        refused(reply, 403, "outside_sandbox")


def test_glob_and_search_stay_in_the_workspace(server, outside):
    for pattern in ("../outside/*", f"{outside}/*"):
        refused(server.http.get("/glob", params={"pattern": pattern}), 403, "outside_sandbox")
    assert paths(server, "door/*") == paths(server, "window") == []
    assert server.get("/search", pattern="^private$")["matches"] == []


def test_links_in_the_output_folder_are_not_followed(session, outside):
    linked = session.run(
        f"cd $EXEC_OUTPUT_DIR; touch own; ln -s {outside} ./-; ln -s {outside}/private.txt a.png\n"
        "ln -s a.png $EXEC_TASK_SUMMARY; echo '![a](a.png)' > $EXEC_SESSION_SUMMARY",
        language="shell",
    )
    assert [file["path"].rpartition("/")[2] for file in linked["attachments"]] == ["own"]
    swapped = session.run(
        f"!rmdir $EXEC_OUTPUT_DIR; ln -s {outside} $EXEC_OUTPUT_DIR\n"
        "display({'image/png': 'AAAA'}, raw=True)"
    )
    assert (swapped["attachments"], swapped["notices"][0]["code"]) == ([], "attachment_failed")
    shown = str([cell.get("outputs") for cell in session.notebook().cells])
    assert "private" not in shown
    assert base64.b64encode(b"private").decode() not in shown


def test_what_is_not_a_file_is_refused_at_once(server, shared_session):
    shared_session.run("mkfifo pipe; mkdir -p folder; ln -s loop loop", language="shell")
    for path in ("pipe", "folder", "a%00b", "n" * 300):
        refused(server.http.get(f"/files/{path}"), 400, "invalid_argument")
    refused(server.http.put("/files/folder", content=b"a"), 400, "invalid_argument")
    refused(server.http.get("/files/loop"), 403, "outside_sandbox")


def test_an_absolute_path_in_the_workspace_is_answered_with_the_relative_one(server):
    reply = server.http.post("/tools/read_file", json={"path": f"{server.workspace}/a/b.txt"})
    assert "Send 'a/b.txt'" in refused(reply, 403, "outside_sandbox")


def test_braces_in_a_glob_give_choices(server):
    for name in ("a.csv", "b.tsv", "c.txt"):
        server.post("/tools/write_file", path=f"choices/{name}", content="")
    assert paths(server, "{choices,other}/*.{csv,tsv}") == ["choices/a.csv", "choices/b.tsv"]
    for pattern in ("{a,b}" * 7, "{a/b,c}"):
        refused(server.http.get("/glob", params={"pattern": pattern}), 400, "invalid_argument")
