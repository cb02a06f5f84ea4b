"""A default identity for git, which refuses to commit without one."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

_IDENTITY = "[user]\nname = Jupyter agent\nemail = agent@jupyter.invalid\n"


def write_default(env: Mapping[str, str], private: Path, folders: Sequence[Path]) -> dict[str, str]:
    """Write the identity into `private`, and return the variable that makes git read it.

    It applies only to repositories beneath `folders`. It is system configuration, which has the
    lowest precedence, so an identity from any other source replaces it. Git reads the variable
    from version 2.32.
    """
    identity = private / "git-identity"
    config = private / "gitconfig"
    identity.write_text(_IDENTITY, "utf-8")
    sections = []
    for folder in folders:
        condition = _quoted(f"gitdir:{_gitdir_pattern(folder)}")
        sections.append(f"[includeIf {condition}]\npath = {identity.name}\n")
    sections.append(f"[include]\npath = {_quoted(_system_config(env, private))}\n")
    config.write_bytes(os.fsencode("".join(sections)))
    return {"GIT_CONFIG_SYSTEM": str(config)}


def _system_config(env: Mapping[str, str], private: Path) -> str:
    """The file that git would have read. Conda's and Homebrew's git keep it under their prefix."""
    if "GIT_CONFIG_SYSTEM" in env:
        return env["GIT_CONFIG_SYSTEM"] or os.devnull
    folders = [folder for folder in os.get_exec_path(env) if folder != str(private / "bin")]
    program = Path(shutil.which("git", path=os.pathsep.join(folders)) or "/usr/bin/git").absolute()
    in_prefix = program.parent.parent / "etc" / "gitconfig"
    return str(in_prefix) if os.path.isfile(in_prefix) else "/etc/gitconfig"


def _gitdir_pattern(folder: Path) -> str:
    """A glob for everything beneath a folder. A section's name cannot hold a newline."""
    return re.sub(r"[*?\[\\]", r"\\\g<0>", os.path.join(folder, "")).replace("\n", "?")


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
