"""Stands for the server's cloudpickle, whose source `kernels/bootstrap.py` sends in its place.

So a kernel's environment need not have it, and checkpoints do not depend on the version there.
"""

from cloudpickle.cloudpickle import Pickler  # type: ignore[import-untyped]

__all__ = ["Pickler"]
