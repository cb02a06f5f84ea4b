"""What an agent reads about its requests."""

from ..checkpoints.wording import describe_missing, short_list
from ..models import AccessRequest, Restore


def describe_request(request: AccessRequest) -> str:
    """Its state, and what follows from that for the agent."""
    labels = [f"{item.kind} {item.target}" for item in request.items]
    subject = f"{request.request_id} ({short_list(labels, len(labels))})"
    if request.status == "pending":
        state = "is approved, and being applied" if request.is_applying else "waits for the person"
        return (
            f"{subject} {state}. To wait longer, send the same call again. Or do other work: a "
            "later reply brings the answer."
        )
    lines = [f"{subject} {_outcome(request)}."]
    if request.note:
        lines.append(f"The person's note: {request.note}")
    if request.error:
        lines.append(request.error)
    if request.installed:
        versions = [f"{name} {version}" for name, version in request.installed.items()]
        lines.append(f"Installed: {short_list(versions, len(versions))}.")
    lines.append(describe_replacement(request.restore))
    lines += [notice.message for notice in request.notices]
    return "\n".join(filter(None, lines))


def describe_replacement(restore: Restore | None, problem: str | None = None) -> str:
    if restore is None:
        return problem or ""
    came_over = f"The kernel was replaced, and {restore.restored_count} variable(s) came over."
    return f"{came_over} {describe_missing(restore.missing)}".strip()


def _outcome(request: AccessRequest) -> str:
    if request.status == "approved":
        return f"is approved for this {request.scope}" if request.decided_by else "is allowed"
    if request.status == "denied":
        return "was denied. Do not ask again or look for a way round, unless the note says so"
    if request.status == "expired":
        return "expired without an answer"
    return "was approved but failed, so nothing was granted"
