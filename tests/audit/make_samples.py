"""Stores today's formats as samples: `python -m tests.audit.make_samples NEW_FOLDER`."""

import contextlib
import re
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

from ..support.commands import audit_lines, export
from ..support.server import Server
from .conftest import play_story


def main(samples):
    samples.mkdir(parents=True)
    with tempfile.TemporaryDirectory(prefix="sample-") as home:
        server = Server(Path(home), state_dir=f"{home}/state").start()
        try:
            story = play_story(server)
            tools = server.session(name="tools")
            tools.run("tools call list_sessions > /dev/null", language="shell")
            tools.close()
            (samples / "story.ipynb").write_bytes(export(story))
            (samples / "story.jsonl").write_bytes(audit_lines(story))
            (samples / "tools.jsonl").write_bytes(audit_lines(tools))
        finally:
            server.stop()
        shutil.copy(next(Path(home).glob("data/exec-agent/keys/*.pub")), samples / "key.pub")
        shutil.copytree(f"{home}/state/sessions", samples / "sessions")
        with contextlib.closing(sqlite3.connect(f"{home}/state/record.db")) as store:
            (version,) = store.execute("PRAGMA user_version").fetchone()
            dump = [*statements(store), f"PRAGMA user_version = {version};\n"]
        (samples / "record.sql").write_text("\n".join(dump), "utf-8")


def statements(store):
    """`iterdump` repeats the tables that FTS5 makes itself, and leaves out the rows' numbers."""
    for statement in store.iterdump():
        if not re.match(r"""(CREATE TABLE|INSERT INTO) ["']run_terms""", statement):
            yield statement
    for number, terms in store.execute("SELECT rowid, quote(terms) FROM run_terms"):
        yield f"INSERT INTO run_terms (rowid, terms) VALUES ({number}, {terms});"


if __name__ == "__main__":
    main(Path(sys.argv[1]))
