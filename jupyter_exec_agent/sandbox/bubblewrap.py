"""The policy as bubblewrap's arguments."""

import contextlib
import os
from pathlib import Path

from .policy import Policy


def not_stopped(abi: int, policy: Policy, project: Path) -> list[str]:
    gaps = [
        "Reading the project, the system's programs, and a dot entry that is added to the "
        "project or replaced after the kernel started."
    ]
    if abi < 9:
        gaps.append("Connecting to a Unix socket in a folder that code can read.")
    elif any(policy.access(parent) == "write" for parent in project.parents):
        gaps.append("Connecting to a Unix socket in the project, as it is in a writable folder.")
    if policy.access(project) == "write":
        gaps.append("Changing the project's files, and adding dot entries such as .envrc to it.")
    return gaps


def command(bwrap: str, policy: Policy, private: Path, cwd: Path) -> list[str]:
    argv = [bwrap, "--unshare-all", "--die-with-parent", "--as-pid-1", "--cap-drop", "ALL"]
    argv += ["--share-net"] * policy.network
    argv += ["--proc", "/proc", "--dev", "/dev", "--bind", str(private / "tmp"), "/tmp"]

    mounts = dict.fromkeys(policy.read, "--ro-bind-try")
    mounts |= dict.fromkeys((*policy.write, private), "--bind-try")
    mounts |= {path: "hide" for path in policy.hidden if os.path.exists(path)}
    pins = _pins(policy)
    mounts = dict.fromkeys(pins, "--bind-try") | mounts
    masks, early = [], []
    # Later mounts cover earlier ones, so parents go first.
    for path, kind in sorted(mounts.items()):
        above = next((mounts[parent] for parent in path.parents if parent in mounts), "hide")
        if kind == above and path not in pins and path != private:
            continue
        if path == Path("/"):  # before the sandbox's own /proc, /dev and /tmp
            early = [kind, "/", "/"]
        elif kind != "hide":
            argv += [kind, str(path), str(path)]
        elif path.is_dir():
            argv += ["--tmpfs", str(path)]
            masks.append(str(path))
        else:
            argv += ["--ro-bind", os.devnull, str(path)]
    for link in policy.links:
        # A link in a mounted folder is there already.
        if not policy.access(link.parent) and link.parts[1] not in ("dev", "proc"):
            with contextlib.suppress(OSError):
                argv += ["--symlink", os.readlink(link), str(link)]
    for device in policy.devices:
        argv += ["--dev-bind-try", str(device), str(device)]
    # Else a write outside the workspace would seem to succeed, and then vanish.
    for mask in masks if early else [*masks, "/"]:
        argv += ["--remount-ro", mask]
    return [argv[0], *early, *argv[1:], "--chdir", str(cwd), "--"]


def _pins(policy: Policy) -> set[Path]:
    """Writable folders above something protected. As mount points, they cannot be renamed.

    Renaming one would move what it holds from under the next kernel's mask.
    """
    return {
        parent
        for path in (*policy.hidden, *policy.read)
        for parent in path.parents
        if policy.access(parent) == "write"
    }
