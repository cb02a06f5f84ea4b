"""The `git` of a local session. It runs the real one, and corrects two effects of ours on it.

- Git would report the files that the sandbox hides as deleted or new. So in the person's
  repository it gets a copy of the index in which those are marked as unchanged, and ignores them.
- The workspace's `.gitignore` would keep a repository that is made there from adding any file.

It stands alone, beside `git.json`, and runs in the sandbox.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
from typing import Any, NoReturn

IGNORE_ALL = "# jupyter-exec-agent made this folder. To let git see it, delete this file.\n*\n"
_IGNORE_SUPPORT = "/.gitignore\n/.exec_agent/\n/.execution_artifacts/\n"
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
# These get the real index and fail on it. With the copy, they would seem to have staged something.
_WRITING_THE_INDEX = (
    *("add", "am", "checkout", "cherry-pick", "commit", "merge", "mv", "pull", "read-tree"),
    *("rebase", "reset", "restore", "revert", "rm", "stage", "stash", "switch", "update-index"),
)
_NEEDING_NO_INDEX = ("", "clone", "config", "log", "rev-parse", "show", "version")
_MAX_NAMED = 5


def main(arguments: list[str]) -> NoReturn:
    with open(os.path.join(os.path.dirname(__file__), "git.json"), encoding="ascii") as file:
        view = json.load(file)
    git = _find_real_git()
    options, command = _split(arguments)
    if command == "init":
        status = _call([git, *arguments])
        _stop_ignoring_all(view["workspace"])
        sys.exit(status)
    uses_index = command not in (*_WRITING_THE_INDEX, *_NEEDING_NO_INDEX)
    if view["top"] and uses_index and "GIT_INDEX_FILE" not in os.environ:
        found = _output([git, *options, "rev-parse", "--show-toplevel", "--absolute-git-dir"])
        top, _, git_folder = os.fsdecode(found).removesuffix("\n").partition("\n")
        if top == view["top"]:
            sys.exit(_call_without_hidden_files(git, arguments, git_folder, view))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and git would inherit that
    os.execv(git, [git, *arguments])


def _find_real_git() -> str:
    own_folder = os.path.realpath(os.path.join(os.path.dirname(__file__), "..", "bin"))
    for folder in os.get_exec_path():
        program = os.path.join(folder, "git")
        is_program = os.path.isfile(program) and os.access(program, os.X_OK)
        if is_program and os.path.realpath(folder) != own_folder:
            return program
    sys.exit("git: command not found")


def _split(arguments: list[str]) -> tuple[list[str], str]:
    """Git's own options, and the command after them."""
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        index += 2 if arguments[index] in _OPTIONS_WITH_A_VALUE else 1
    return arguments[:index], "".join(arguments[index : index + 1])


def _stop_ignoring_all(workspace: str) -> None:
    if os.path.exists(os.path.join(workspace, ".git")):
        with (
            contextlib.suppress(OSError),
            open(os.path.join(workspace, ".gitignore"), "r+b") as file,
        ):
            if file.read() == IGNORE_ALL.encode():
                file.seek(0)
                file.write(_IGNORE_SUPPORT.encode())
                file.truncate()


def _call_without_hidden_files(git: str, arguments: list[str], git_folder: str, view: Any) -> int:
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        os.environ["GIT_INDEX_FILE"] = os.path.join(folder, "index")
        with contextlib.suppress(FileNotFoundError):  # nothing has been added yet
            # With its time, by which git knows when a file's own time cannot be trusted.
            shutil.copy2(os.path.join(git_folder, "index"), os.environ["GIT_INDEX_FILE"])
        settings = ["-c", "core.splitIndex=false", "-c", f"core.excludesFile={view['excludes']}"]
        at_top = [git, "-C", view["top"], *settings]
        unreadable = _unreadable_files(view)
        hidden = b"".join(
            _output([*at_top, "ls-files", "-z", "--", *pathspecs])
            for pathspecs in (_hidden_pathspecs(view, unreadable), view["outside_pathspecs"])
            if pathspecs
        )
        if hidden:
            _output([*at_top, "update-index", "--assume-unchanged", "-z", "--stdin"], hidden)
        status = _call([git, *settings, *arguments])
    for name in unreadable[:_MAX_NAMED]:
        print(f"warning: not compared, as this kernel cannot read it: {name}", file=sys.stderr)
    if hidden and arguments[-1:] == ["status"]:
        names = os.fsdecode(hidden).split("\0")[:-1]
        more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
        named = ", ".join(map(ascii, names[:_MAX_NAMED]))
        print(f"Not compared, as the sandbox hides them: {named}{more}")
    return status


def _unreadable_files(view: Any) -> list[str]:
    """Landlock refuses a file that came to the top of the project after the kernel started."""
    names = []
    for entry in os.scandir(view["project"]):
        name = os.path.relpath(entry.path, view["top"])
        try:
            if name not in view["hidden"] and entry.is_file(follow_symlinks=False):
                os.close(os.open(entry.path, os.O_RDONLY))
        except PermissionError:
            names.append(name)
    return names


def _hidden_pathspecs(view: Any, unreadable: list[str]) -> list[str]:
    hidden = [*view["hidden"], *unreadable]
    shown = [f":(literal,exclude){path}" for path in view["shown"]]
    return [*(f":(literal){path}" for path in hidden), *shown] if hidden else []


def _call(command: list[str]) -> int:
    import subprocess

    signal.signal(signal.SIGINT, lambda *_: None)  # git gets it too, and ends
    status = subprocess.call(command, close_fds=False)
    return status if status >= 0 else 128 - status


def _output(command: list[str], stdin: bytes = b"") -> bytes:
    import subprocess

    return subprocess.run(command, input=stdin, capture_output=True, check=False).stdout


if __name__ == "__main__":
    main(sys.argv[1:])
