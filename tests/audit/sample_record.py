"""Opens a sample's store in this process, to test exporting and verifying without a server."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

from jupyter_exec_agent.audit.export.formats import export
from jupyter_exec_agent.record.signing import SigningKey
from jupyter_exec_agent.record.store import Store
from jupyter_exec_agent.workspace.folder import Folder

SAMPLES = Path(__file__).parent / "samples"


def restore_sample(sample, state_dir):
    """Make `state_dir` the record that a sample was taken from."""
    for folder in sample.glob("*/"):
        shutil.copytree(folder, state_dir / folder.name)
    with contextlib.closing(sqlite3.connect(state_dir / "record.db")) as database:
        database.executescript((sample / "record.sql").read_text("utf-8"))


class SampleRecord:
    """The session "story" of format 1, with a new signing key and an empty workspace."""

    def __init__(self, folder):
        restore_sample(SAMPLES / "1", folder / "state")
        (folder / "workspace").mkdir()
        self._workspace = Folder(folder / "workspace")
        self.store = Store(folder / "state")
        self.session = self.store.session("story").record
        self.key = SigningKey(self.store.folder).public

    def export(self, file_format="ipynb", view="audit"):
        return b"".join(export(self.store, self._workspace, self.session, view, file_format).blocks)

    def close(self):
        self.store.close()
