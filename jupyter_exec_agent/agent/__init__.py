"""The loop behind `agent_run`: a model writes code, a harness tests it, and the model fixes it."""

from .tasks import Order, Tasks

__all__ = ["Order", "Tasks"]
