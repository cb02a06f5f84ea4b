"""Skills: folders that each hold a SKILL.md. Reading them blocks."""

import re
from pathlib import Path

import yaml

from ..errors import NotFound, OutsideSandbox
from ..outputs.bounds import one_line
from ..outputs.encodings import text_blocks
from ..sandbox.folder import Folder
from .search import nearest
from .tool import ToolFailure


def _folders(skills_dir: Path | None) -> dict[str, Path]:
    files = sorted(skills_dir.glob("*/SKILL.md")) if skills_dir else []
    return {file.parent.name: file.parent.resolve() for file in files}


def list_skills(skills_dir: Path | None) -> list[dict[str, str]]:
    return [
        {"name": name, "description": _description(_text(folder, "SKILL.md"))}
        for name, folder in _folders(skills_dir).items()
    ]


def read_skill(skills_dir: Path | None, name: str, file: str) -> str:
    folders = _folders(skills_dir)
    if name not in folders:
        raise ToolFailure(f"There is no skill {name!r}.{nearest(name, folders)}")
    return _text(folders[name], file)


def _text(folder: Path, path: str) -> str:
    try:
        with Folder(folder).open(path) as file:
            blocks = text_blocks(file)
            if blocks is None:
                raise ToolFailure(f"{path} is not text.")
            return b"".join(blocks).decode()
    except (NotFound, OutsideSandbox):
        raise ToolFailure(f"The skill has no file {path!r}.") from None


def _description(skill: str) -> str:
    front = re.match(r"---\n(.*?)\n---", skill, re.DOTALL)
    try:
        return one_line(str(yaml.safe_load(front[1] if front else "")["description"]), 1024)
    except (yaml.YAMLError, TypeError, KeyError):
        # People write a colon in a description, which YAML refuses.
        line = re.search(r"(?m)^description:(.*)", skill)
        return one_line(line[1] if line else skill, 1024 if line else 200)
