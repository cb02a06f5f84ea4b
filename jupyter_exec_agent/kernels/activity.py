"""Keeps Jupyter's view of a kernel current, from the messages that we read anyway.

Jupyter's own watcher parses each message a second time, and reads one for each turn of the event
loop. In a flood of output, hundreds of megabytes would wait in its socket.
"""

from typing import Any

from ..models.base import now
from .connection import Message


class Activity:
    def __init__(self, kernels: Any, kernel_id: str) -> None:
        self._kernels, self._id = kernels, kernel_id
        self._manager = kernels.get_kernel(kernel_id)
        # Not `stop_watching_activity`, which also abandons a restart that is being answered.
        self._manager._activity_stream.close()
        self._manager._activity_stream = None
        if self._manager.execution_state == "starting":  # it has answered us
            self._manager.execution_state = "idle"

    @staticmethod
    def is_watched(manager: Any) -> bool:
        return getattr(manager, "_activity_stream", None) is not None

    def note(self, message: Message) -> None:
        manager, counts = self._manager, self._kernels.track_message_type
        is_for_work = counts(message.parent.get("msg_type"))
        if is_for_work or counts(message.kind) or manager.execution_state == "busy":
            self._kernels.last_kernel_activity = manager.last_activity = now()
        if is_for_work and message.kind == "status":
            manager.execution_state = str(message.content.get("execution_state"))

    def hand_back(self) -> None:
        """For a kernel that lives on without us, as after a restart."""
        is_leaving = self._id in self._kernels._pending_kernels
        if self._id in self._kernels and not is_leaving and not self.is_watched(self._manager):
            self._kernels.start_watching_activity(self._id)
