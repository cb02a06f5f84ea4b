"""The policy as bubblewrap's arguments."""

import os
from pathlib import Path

from .policy import Policy

NOT_STOPPED = [
    "Reading the project, the system's programs, and a dot entry that is added to the project "
    "after the kernel started.",
]


def command(bwrap: str, policy: Policy, private: Path, cwd: Path) -> list[str]:
    argv = [bwrap, "--unshare-all", "--die-with-parent", "--as-pid-1", "--cap-drop", "ALL"]
    argv += ["--share-net"] * policy.network
    argv += ["--proc", "/proc", "--dev", "/dev", "--bind", str(private / "tmp"), "/tmp"]
    for link in ("/bin", "/sbin", "/lib", "/lib32", "/lib64"):
        if os.path.islink(link):
            argv += ["--symlink", os.readlink(link), link]
    for device in policy.devices:
        argv += ["--dev-bind", str(device), str(device)]

    kinds = dict.fromkeys(policy.read, "--ro-bind")
    kinds |= dict.fromkeys((*policy.write, private), "--bind")
    kinds |= dict.fromkeys(policy.hidden, "hide")
    masks = []
    # Later mounts cover earlier ones, so parents go first.
    for path, kind in sorted(kinds.items()):
        above = next((kinds[parent] for parent in path.parents if parent in kinds), "hide")
        if kind == above:
            continue
        if kind != "hide":
            argv += [kind, str(path), str(path)]
        elif path.is_dir():
            argv += ["--tmpfs", str(path)]
            masks.append(str(path))
        else:
            argv += ["--ro-bind", os.devnull, str(path)]
    # Else a write outside the workspace would seem to succeed, and then vanish.
    for mask in [*masks, *(["/"] if Path("/") not in kinds else [])]:
        argv += ["--remount-ro", mask]
    return [*argv, "--chdir", str(cwd), "--"]
