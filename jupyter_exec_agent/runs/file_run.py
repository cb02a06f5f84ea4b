"""Records a change that the server itself makes to files as a run. No kernel takes part."""

from dataclasses import dataclass

from ..errors import ExecAgentError
from ..models import FileAction, RunError
from ..outputs.bounds import one_line, valid_text
from ..record.records import EditRecord, RunRecord, SessionRecord
from .live import ChangeSummary
from .repository import RunRepository


@dataclass(frozen=True)
class FileRunRequest:
    """What is done, and by whom."""

    run_id: str
    action: FileAction
    description: str
    user: str | None
    by_person: bool = False
    details: str = ""
    edit: EditRecord | None = None

    @property
    def code(self) -> str:
        """A comment in every language that has `#`, so that the cell does nothing if it is run."""
        lines = [
            f"No code ran here. {one_line(self.description, 300)}.",
            *self.details.splitlines(),
        ]
        return valid_text("\n".join(f"# {line}".replace("\0", " ").rstrip() for line in lines))


def start_file_run(
    repository: RunRepository, session: SessionRecord, request: FileRunRequest
) -> RunRecord:
    record = RunRecord(
        run_id=request.run_id,
        session_id=session.session_id,
        status="running",
        file_action=request.action,
        edit=request.edit,
        description=one_line(request.description, 300),
        first_line=one_line(request.code.partition("\n")[0], 120),
        language="python" if session.language == "shell" else session.language,
        actor="human" if request.by_person else "agent",
        user=request.user,
        isolation=session.isolation.backend,
        max_output_bytes=1,
    )
    record.mark_started()
    repository.add(record, request.code)
    return record


def finish_file_run(
    repository: RunRepository, record: RunRecord, changes: ChangeSummary, error: Exception | None
) -> None:
    record.changes, record.change_count = changes
    record.status, record.exit_code = ("failed", 1) if error else ("completed", 0)
    if error:
        message = error.message if isinstance(error, ExecAgentError) else str(error)
        record.error = RunError(type=type(error).__name__, message=one_line(message, 500))
    record.mark_finished()
    repository.save(record, status_changed=True)
