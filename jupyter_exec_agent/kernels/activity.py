"""Keeps Jupyter's view of a kernel current, from the messages that we read anyway.

Jupyter's own watcher parses each message a second time, and reads one for each turn of the event
loop. In a flood of output, hundreds of megabytes would wait in its socket.
"""

from datetime import timedelta
from typing import Any

from ..models.base import now
from . import compat
from .connection import Message

# Setting Jupyter's traits is slow, so a busy kernel's last activity moves only this often.
_BUSY_INTERVAL = timedelta(milliseconds=100)


class ActivityTracker:
    """Stands in for Jupyter's watcher, and sets the state that Lab and Jupyter's culler read."""

    def __init__(self, kernels: Any, kernel_id: str) -> None:
        """Take over from Jupyter's watcher, for a kernel that has answered us."""
        self._kernels = kernels
        self._kernel_id = kernel_id
        self._manager = kernels.get_kernel(kernel_id)
        compat.stop_watching_activity(self._manager)
        if self._manager.execution_state == "starting":
            self._manager.execution_state = "idle"

    def on_message(self, message: Message) -> None:
        """Apply Jupyter's own rules to an iopub message."""
        manager = self._manager
        is_tracked = self._kernels.track_message_type
        has_tracked_parent = is_tracked(message.parent.get("msg_type"))
        if has_tracked_parent or is_tracked(message.kind) or manager.execution_state == "busy":
            time = now()
            if message.says_idle or time - manager.last_activity > _BUSY_INTERVAL:
                self._kernels.last_kernel_activity = manager.last_activity = time
        if has_tracked_parent and message.kind == "status":
            manager.execution_state = str(message.content.get("execution_state"))

    def restore_jupyters_watcher(self) -> None:
        """Start Jupyter's watcher again if the kernel lives on without us, as after a restart."""
        if (
            self._kernel_id in self._kernels
            and not compat.is_pending(self._kernels, self._kernel_id)
            and not compat.is_watching_activity(self._manager)
        ):
            self._kernels.start_watching_activity(self._kernel_id)
