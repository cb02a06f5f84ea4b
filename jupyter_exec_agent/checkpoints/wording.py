"""What an agent reads about checkpoints, in a bounded form."""

from ..models import MissingVariable
from ..record.checkpoints import CheckpointRecord

_MAX_NAMED = 10
_MAX_EXPLAINED = 5


def short_list(names: list[str], count: int | None = None) -> str:
    """`count` is how many there are in all, if `names` is only the start."""
    more = (count or len(names)) - len(names[:_MAX_NAMED])
    return ", ".join(names[:_MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def describe_missing(missing: list[MissingVariable], verb: str = "restored") -> str:
    """Empty if nothing is missing."""
    if not missing:
        return ""
    items = [_describe(variable) for variable in missing[:_MAX_EXPLAINED]]
    if others := missing[_MAX_EXPLAINED:]:
        items.append(short_list([variable.name for variable in others]))
    return f"Not {verb}: {'; '.join(items)}."


def _describe(variable: MissingVariable) -> str:
    origin = f", from {variable.run_id}" if variable.run_id else ""
    kept = ", left as it is now" if variable.kept else ""
    return f"{variable.name}{origin} ({variable.reason.rstrip('.')}){kept}"


def describe_unsaved_runs(run_ids: list[str]) -> str:
    """Empty if there are none."""
    return f"It lacks what later runs did: {short_list(run_ids)}." if run_ids else ""


def describe_restorable(
    checkpoint: CheckpointRecord, later_run_ids: list[str], *, is_closed: bool
) -> str:
    """The call that brings a lost kernel's state back, and what that has."""
    call = f'execution_restore(session_id="{checkpoint.session_id}")'
    if is_closed:
        call = f'execution_session_create(fork_of="{checkpoint.session_id}")'
    names = short_list(checkpoint.names, checkpoint.variable_count)
    sentences = (
        f"{call} brings back the state after {checkpoint.after_run_id}: {names}.",
        describe_unsaved_runs(later_run_ids),
        describe_missing(checkpoint.missing, "saved"),
    )
    return " ".join(filter(None, sentences))
