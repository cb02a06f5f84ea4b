"""Text in the encodings that people's programs write is read correctly, and a guess is named."""

# ruff: noqa: RUF001

import pytest

from ..support.refusals import refused
from .file_requests import put, read

TABLES = {
    "gbk": "城市,人口\n北京,2154\n上海,2428\n",
    "big5": "城市,人口\n臺北,260\n高雄,277\n",
    "shift_jis": "都市,人口\n東京,1396\n大阪,275\n",
    "euc_jp": "都市,人口\n東京,1396\nおおさか,275\n",
    "cp949": "도시,인구\n서울,970\n부산,340\n",
    "cp1251": "город,население\nМосква,12\nОмск,1\n",
    "cp1252": "città,€\nForlì,12\nCefalù,1\n",
}
NUMBERS = "id,value\n" + "1,2.5\n" * 100_000


@pytest.mark.parametrize("encoding", TABLES)
def test_a_table_in_a_legacy_encoding_is_read_and_the_guess_is_named(shared_session, encoding):
    server, text, path = shared_session.server, TABLES[encoding], f"legacy/{encoding}.csv"
    header, row, _ = text.splitlines()
    put(server, path, text.encode(encoding))

    page = read(server, path)
    assert page["text"] == text
    assert page["encoding_guessed"]
    assert text.encode(encoding).decode(page["encoding"]) == text

    found = server.get("/search", pattern=row, glob=path)
    assert [match["line"] for match in found["matches"]] == [2]
    assert found["guessed_encodings"] == {path: page["encoding"]}

    run = shared_session.run(f"cp {path} $EXEC_OUTPUT_DIR", language="shell")
    assert run["attachments"][0]["summary"].endswith(header.replace(",", ", "))
    (notice,) = run["notices"]
    assert notice["code"] == "encoding_guessed"
    assert f"{encoding}.csv as {page['encoding']}" in notice["message"]


@pytest.mark.parametrize("encoding", TABLES)
def test_the_first_letter_outside_ascii_may_come_late(server, encoding):
    put(server, "late.csv", (NUMBERS + TABLES[encoding]).encode(encoding))
    assert read(server, "late.csv", start_line=100_002)["text"] == TABLES[encoding]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp1252") for text in ("café\n", "café", "£5\n", "m²,m³\n", "Größe;Straße\n")),
        ("à è ì ò ù", "cp1252"),
        ("\x1b[31mcafé\x1b[0m\n", "cp1252"),
        ("\x1b[31mred\x1b[0m\n", "utf-8"),
        ("a,b\n1,2\n\x1a", "utf-8"),
        ("GIF89a is a format\n", "utf-8"),
        ("", "utf-8"),
        ("北京上海", "utf-16"),
        ("город,население\nМосква,12\n", "utf-16-le"),
        ("id,sex\n1,男\n2,女\n", "gbk"),
    ],
)
def test_a_very_short_file_is_read_correctly(server, text, encoding):
    put(server, "short.txt", text.encode(encoding))
    page = read(server, "short.txt")
    assert page["text"] == text
    assert page["encoding_guessed"] == (encoding not in ("utf-8", "utf-16"))


def test_utf8_that_ends_inside_a_character_is_still_utf8(server):
    put(server, "cut.log", "déjà vu, café".encode()[:-1])
    assert read(server, "cut.log")["text"] == "déjà vu, caf\ufffd"


def test_the_caller_can_name_the_encoding(server):
    put(server, "polish.csv", "Łódź,Gdańsk\n".encode("cp1250"))
    page = read(server, "polish.csv", encoding="cp1250")
    assert (page["text"], page["encoding_guessed"]) == ("Łódź,Gdańsk\n", False)
    missed = server.get("/search", pattern="Łódź", glob="polish.csv")
    assert (missed["matches"], list(missed["guessed_encodings"])) == ([], ["polish.csv"])
    assert server.get("/search", pattern="Łódź", glob="polish.csv", encoding="cp1250")["matches"]
    for name in ("klingon", "zip", "idna", "utf-16"):
        reply = server.http.post("/tools/read_file", json={"path": "polish.csv", "encoding": name})
        assert name in refused(reply, 400, "invalid_argument")


def test_python_source_is_read_by_its_coding_line(server):
    source = "#!/usr/bin/env python\n# -*- coding: koi8-r -*-\nprint('Привет')\n"
    put(server, "koi.py", source.encode("koi8-r"))
    page = read(server, "koi.py")
    assert (page["text"], page["encoding_guessed"]) == (source, False)
