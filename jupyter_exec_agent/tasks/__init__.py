"""The loop behind `agent_run`: a model writes code, a harness tests it, and the model fixes it."""

from .manager import TaskManager, TaskRequest

__all__ = ["TaskManager", "TaskRequest"]
