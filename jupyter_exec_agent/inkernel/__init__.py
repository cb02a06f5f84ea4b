"""Code that is sent into Python kernels as text, where it becomes the package `_exec_agent`.

A kernel may live in another environment or on another machine, so these modules import only
each other, the standard library and IPython, and keep to the syntax of Python 3.9.
"""

from .protocol import KEY, RING_BYTES, RING_SLOT, STREAMS

__all__ = ["KEY", "RING_BYTES", "RING_SLOT", "STREAMS"]
