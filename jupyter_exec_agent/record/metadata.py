"""The fields of a session and of a run that notebooks and audit lines carry, and that are signed.

They are a released format, which docs/formats.md describes.
"""

from typing import Any

from .integrity import StoredRun
from .records import SessionRecord

FORMAT_VERSION = 2
_SESSION_FIELDS = {
    "session_id",
    "name",
    "language",
    "provider",
    "kernel_name",
    "isolation",
    "cwd",
    "env_names",
    "clean",
    "environment",
    "fork_of",
    "forked_after_run_id",
    "created_at",
}
_RUN_FIELDS = {
    "run_id",
    "status",
    "description",
    "language",
    "actor",
    "user",
    "isolation",
    "cwd",
    "created_at",
    "started_at",
    "finished_at",
    "exit_code",
    "usage",
    "notices",
    "background",
    "fresh_kernel",
    "state_lost",
    "max_output_bytes",
    "tools",
}
_RESTORE_FIELDS = {
    "checkpoint_id",
    "after_run_id",
    "fork_of",
    "for_access",
    "is_done",
    "count",
    "missing",
}
_ATTACHMENT_FIELDS = {"path", "mime", "size_bytes", "sha256", "summary"}


def session_metadata(session: SessionRecord) -> dict[str, Any]:
    of_project = {"project", "project_environment", "interpreter"}
    metadata = session.model_dump(mode="json", include=_SESSION_FIELDS)
    return metadata | session.model_dump(include=of_project, exclude_defaults=True)


def run_metadata(run: StoredRun) -> dict[str, Any]:
    record = run.record
    metadata = record.model_dump(mode="json", include=_RUN_FIELDS)
    if run.gaps:
        metadata["gaps"] = [gap._asdict() for gap in run.gaps]
    optional = {"hosts", "grants", "file_action", "edit", "cell", "changes", "change_count"}
    metadata |= record.model_dump(include=optional, exclude_defaults=True)
    if record.restore:
        metadata["restore"] = record.restore.model_dump(include=_RESTORE_FIELDS)
        if record.restore.from_notebook:
            metadata["restore"] |= record.restore.model_dump(include={"from_notebook", "names"})
    if record.undone_by:
        metadata["undone_by"] = record.undone_by
    if record.inherited_from:
        metadata["inherited_from"] = record.inherited_from
    error = record.error
    metadata["error"] = {"type": error.type, "message": error.message} if error else None
    metadata["attachments"] = [
        attachment.model_dump(include=_ATTACHMENT_FIELDS) for attachment in record.attachments
    ]
    return metadata
