"""Code that is sent into Python kernels as text, where it becomes the package `_exec_agent`.

A kernel may live in another environment or on another machine, so these modules import only
each other, the standard library and IPython, and must run on Python 3.9 with ipykernel 6.9.
There are no subpackages: `kernels/bootstrap.py` sends only the files of this folder, and the
server's own cloudpickle as one more.

Where to start reading:

    protocol.py    the messages exchanged with the server
    install.py     builds the parts and connects them
    runner.py      one execute request, from its arrival to its reply
    publisher.py   how output leaves the kernel
    checkpoints.py saving and restoring the variables
    copying.py     the only code that runs in a person's own kernel
    patches.py     everything that we change in IPython and ipykernel, and why

`agent_tools.py`, `startup.py`, `sitecustomize.py` and the two `exec_agent_*.py` stand alone, and
reach the kernel by other ways.
"""
