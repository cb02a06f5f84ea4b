"""Code that is sent into Python kernels as text, where it becomes the package `_exec_agent`.

A kernel may live in another environment or on another machine, so these modules import only
each other, the standard library and IPython, and keep to the syntax of Python 3.9.
"""

# The key under which our data rides on the metadata of Jupyter messages.
KEY = "exec_agent"

# The last text of each stream is mirrored in a file that the server can read after a crash:
# for each stream, a count of the bytes written and then a ring of this many bytes.
RING_BYTES = 4 * 2**20
RING_SLOT = 8 + RING_BYTES
STREAMS = ("stdout", "stderr")
