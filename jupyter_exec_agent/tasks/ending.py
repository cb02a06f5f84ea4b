"""How a task ends when it does not complete."""

from ..models.base import Refusal
from ..models.tasks import TaskStatus
from ..outputs.bounds import one_line


class Ending(Exception):
    def __init__(self, status: TaskStatus, code: str, message: str, hint: str) -> None:
        super().__init__(message)
        self.status = status
        self.error = Refusal(code=code, message=one_line(message, 1000), hint=hint)


def exhausted(argument: str, message: str) -> Ending:
    hint = f"The result holds the best code so far. Raise {argument}, or make the task smaller."
    return Ending("exhausted", argument, message, hint)


def cut_short(status: TaskStatus, code: str, message: str) -> Ending:
    hint = "The result holds the best code so far. To go on, start a new task."
    return Ending(status, code, message, hint)
