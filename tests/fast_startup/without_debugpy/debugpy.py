"""Hides the back end of Lab's debugger, which ipykernel would load at each kernel's start.

Only `Server` adds this folder to PYTHONPATH, so the kernels of the browser tests keep it.
"""

raise ImportError
