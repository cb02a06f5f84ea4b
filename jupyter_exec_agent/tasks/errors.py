"""The exception that ends a task that does not complete."""

from ..models.refusals import Refusal
from ..models.tasks import TaskStatus
from ..outputs.bounds import one_line

_MAX_MESSAGE_LENGTH = 1000


class TaskError(Exception):
    """Ends a task. It carries the final status and the error for the task's record."""

    def __init__(self, status: TaskStatus, code: str, message: str, hint: str) -> None:
        super().__init__(message)
        self.status = status
        self.error = Refusal(code=code, message=one_line(message, _MAX_MESSAGE_LENGTH), hint=hint)


def exhausted(argument: str, message: str) -> TaskError:
    """The task used up the budget that this argument of `agent_run` sets."""
    hint = f"The result holds the best code so far. Raise {argument}, or make the task smaller."
    return TaskError("exhausted", argument, message, hint)


def aborted(status: TaskStatus, code: str, message: str) -> TaskError:
    """Something outside the task stopped it, such as a cancellation or a crash."""
    hint = "The result holds the best code so far. To go on, start a new task."
    return TaskError(status, code, message, hint)
