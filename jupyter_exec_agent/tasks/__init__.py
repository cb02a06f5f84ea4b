"""The loop behind `agent_run`: a model writes code, a harness tests it, and the model fixes it.

`manager` starts a `loop` for each task. The loop sends `prompts` to the `model`, finds the code in
its reply (`drafts`), and has the `runner` test it in a cell (`cells`, `check` and `harness`).
"""

from .manager import TaskManager, TaskRequest

__all__ = ["TaskManager", "TaskRequest"]
