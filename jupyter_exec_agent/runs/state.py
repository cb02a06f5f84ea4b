from .live import LiveRun
from .request import Request
from .run_state import CANCELLED, Stop

__all__ = ["CANCELLED", "LiveRun", "Request", "Stop"]
