"""`python as_windows.py PYTHON-ARGUMENTS`: runs `-m MODULE` or `-c CODE` as if on Windows.

Only this project's modules see Windows. Python and the dependencies choose their system calls by
the platform's name, and could not run here if they saw it too.
"""

import builtins
import os
import runpy
import signal
import socket
import sys
import types

MISSING_MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"}
MISSING_NAMES = {
    os: "O_CLOEXEC O_DIRECTORY O_NOFOLLOW O_NONBLOCK O_PATH WNOHANG chown fchmod fork fwalk "
    "getegid geteuid getgid getpgid getpgrp getuid killpg mkfifo pread setsid statvfs uname wait",
    signal: "SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGSTOP SIGUSR1 pthread_sigmask",
    socket: "AF_UNIX",
    sys: "",
}
original_import = builtins.__import__


def windows_view(module, **changed):
    def attribute(name):
        if name in MISSING_NAMES[module].split():
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return getattr(module, name)

    view = types.ModuleType(module.__name__)
    vars(view).update(changed, __getattr__=attribute)
    return view


VIEWS = {
    "os": windows_view(os, name="nt", supports_dir_fd=set()),
    "sys": windows_view(sys, platform="win32"),
    "signal": windows_view(signal),
    "socket": windows_view(socket),
}


def import_as_on_windows(name, globals=None, locals=None, fromlist=(), level=0):
    importer = (globals or {}).get("__package__") or ""
    if level == 0 and importer.startswith("jupyter_exec_agent"):
        if name in MISSING_MODULES:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if name in VIEWS:
            return VIEWS[name]
    return original_import(name, globals, locals, fromlist, level)


if __name__ == "__main__":
    builtins.__import__ = import_as_on_windows
    arguments = sys.argv[1:]
    if arguments[0] == sys.executable:  # this script is a prefix to a whole command
        del arguments[0]
    option, *sys.argv = arguments
    if option == "-m":
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        exec(sys.argv[0], {})
