"""Measures the disk space that deleting a session's record would free. It blocks."""

import contextlib
import os

from ..errors import NotFound
from ..models import SessionStorage
from ..workspace.folder import Folder
from ..workspace.layout import artifact_dir
from .records import SessionRecord
from .store import Store

_ROW_BYTES = """
    SELECT total(length(CAST(record AS BLOB)) + length(CAST(code AS BLOB)))
    FROM runs JOIN code ON run_id = id WHERE session_id = ?
"""


def measure_storage(
    store: Store,
    workspace: Folder,
    notebooks: Folder,
    session: SessionRecord,
    checkpoint_bytes: int,
) -> SessionStorage:
    session_id = session.session_id
    attachments = [size for _, size in workspace.walk(artifact_dir(session_id))]
    log_bytes = sum(size for _, size in Folder(store.folder).walk(f"sessions/{session_id}"))
    notebook_bytes = 0
    with contextlib.suppress(NotFound), notebooks.open(session.notebook_name) as file:
        notebook_bytes = file.seek(0, os.SEEK_END)
    record_bytes = log_bytes + int(store.query(_ROW_BYTES, session_id)[0][0])
    return SessionStorage(
        record_bytes=record_bytes,
        notebook_bytes=notebook_bytes,
        attachment_bytes=sum(attachments),
        attachment_count=len(attachments),
        checkpoint_bytes=checkpoint_bytes,
        total_bytes=record_bytes + notebook_bytes + sum(attachments) + checkpoint_bytes,
    )
