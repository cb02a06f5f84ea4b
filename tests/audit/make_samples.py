"""Stores today's formats as samples: `python -m tests.audit.make_samples NEW_FOLDER`."""

import contextlib
import re
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

from ..documents.notebooks import Notebook, Person, notebook_text
from ..support.commands import audit_lines, export
from ..support.network import serve_folder
from ..support.server import Server
from .conftest import play_branches, play_story

# Only the standard library, since another version of a package is a reason to refuse a checkpoint.
VARIABLES = """
import dataclasses, enum, functools, random
class Colour(enum.Enum):
    RED = 1
@dataclasses.dataclass
class Box:
    items: list
    @property
    def weight(self): return scale * len(self.items)
def counter(count=0):
    def up():
        nonlocal count
        count += 1
        return count
    return up
scale, shared, up = 2, [Colour.RED], counter()
box, large = Box(shared), bytearray(300_000)
double = functools.cache(lambda n: 2 * n)
large[-1] = up()
random.seed(1)
"""


def main(samples):
    samples.mkdir(parents=True)
    with tempfile.TemporaryDirectory(prefix="sample-") as home:
        server = Server(Path(home), state_dir=f"{home}/state").start()
        try:
            story = play_story(server)
            tools = server.session(name="tools")
            tools.run("tools call list_sessions > /dev/null", language="shell")
            tools.close()
            saved = server.session(name="saved")
            saved.value(VARIABLES)
            saved.checkpoint("all")
            saved.close()
            granted = play_access(server)
            edits = play_edits(server)
            (samples / "cells.jsonl").write_bytes(audit_lines(play_cells(server, samples)))
            (samples / "edits.ipynb").write_bytes(export(edits))
            (samples / "edits.jsonl").write_bytes(audit_lines(edits))
            (samples / "access.ipynb").write_bytes(export(granted))
            (samples / "access.jsonl").write_bytes(audit_lines(granted))
            for session in play_branches(server):
                (samples / f"{session.created['name']}.ipynb").write_bytes(export(session))
                (samples / f"{session.created['name']}.jsonl").write_bytes(audit_lines(session))
            (samples / "story.ipynb").write_bytes(export(story))
            (samples / "story.jsonl").write_bytes(audit_lines(story))
            (samples / "tools.jsonl").write_bytes(audit_lines(tools))
        finally:
            server.stop()
        shutil.copy(next(Path(home).glob("data/exec-agent/keys/*.pub")), samples / "key.pub")
        shutil.copytree(f"{home}/state/sessions", samples / "sessions")
        shutil.copytree(f"{home}/state/blobs", samples / "blobs", copy_function=shutil.copyfile)
        with contextlib.closing(sqlite3.connect(f"{home}/state/record.db")) as store:
            (version,) = store.execute("PRAGMA user_version").fetchone()
            dump = [*statements(store), f"PRAGMA user_version = {version};\n"]
        (samples / "record.sql").write_text("\n".join(dump), "utf-8")


def play_access(server):
    """Leaves a grant, an answer that was not seen, and a token."""
    (server.home / "shelf").mkdir()
    session = server.session(name="access")
    with serve_folder(server.home / "shelf") as site:
        session.value("import urllib.request")
        request = session.grant(hosts=[site.authority], read=["../shelf"])
        session.value(f"urllib.request.urlopen('http://{site.authority}/').status")
    server.revoke(request)
    session.grant("project", hosts=["*.example.org"])
    server.decide(session.ask(hosts=["*.example.net"]), approve=False, note="Not that one.")
    server.post("/tokens", name="sample")
    return session


def play_edits(server):
    """A project session that changes a file by code and by an edit, and reverts another."""
    (server.root / "notes.txt").write_text("The person's.\n")
    session = server.session(name="edits", project=True)
    session.grant(write=["notes.txt"])
    emptied = session.run("open('notes.txt', 'w').close()")
    session.restore(only_run=emptied["run_id"], files=True)
    session.value("open('agent-workspace/rate.txt', 'w').write('1')")
    server.post("/tools/edit_file", session_id=session.id, path="rate.txt", old="1", new="2")
    session.value("open('agent-workspace/rate.txt').read()")
    session.close()
    return session


def play_cells(server, samples):
    """Edits and runs a person's notebook, and copies a variable from its kernel."""
    session = server.session(name="cells")
    notebook = Notebook(session, "sales.ipynb", notebook_text("'theirs'", "'other'"))
    session.grant(write=[notebook.name], kernel_of=notebook.name)
    notebook.edit("replace", cell=1, source="'ours'")
    notebook.run([1])
    person = Person(notebook)
    person.run("rate = 1")
    session.restore(from_notebook=notebook.name, names=["rate"])
    person.leave()
    session.close()
    shutil.copyfile(notebook.file, samples / "sales.json")
    return session


def statements(store):
    """`iterdump` repeats the tables that FTS5 makes itself, and leaves out the rows' numbers."""
    for statement in store.iterdump():
        if not re.match(r"""(CREATE TABLE|INSERT INTO) ["']run_terms""", statement):
            yield statement
    for number, terms in store.execute("SELECT rowid, quote(terms) FROM run_terms"):
        yield f"INSERT INTO run_terms (rowid, terms) VALUES ({number}, {terms});"


if __name__ == "__main__":
    main(Path(sys.argv[1]))
