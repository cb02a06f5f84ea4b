"""Skills: folders that each hold a SKILL.md. Reading them blocks."""

import re
import textwrap
from pathlib import Path

import yaml

from ..errors import NotFound, OutsideSandbox
from ..outputs.bounds import one_line
from ..outputs.encodings import open_text
from ..workspace.folder import Folder
from .search import nearest
from .tool import ToolFailure

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n[ \t]*(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.M)
# The value, after any `>` or `|`, with the indented lines that continue it.
_DESCRIPTION_FIELD = re.compile(r"^description:[ \t]*(?:[>|][-+]?)?(.*(?:\n+[ \t].*)*)", re.M)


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
            text = open_text(file, path)
            if text is None:
                raise ToolFailure(f"{path} is not text.")
            return text.read()
    except (NotFound, OutsideSandbox):
        raise ToolFailure(f"The skill has no file {path!r}.") from None


def _description(skill: str) -> str:
    """The description in the front matter, else the start of the instructions."""
    front = _FRONT_MATTER.match(skill)
    fields, body = (textwrap.dedent(front[1]), skill[front.end() :]) if front else (skill, skill)
    try:
        description = yaml.safe_load(fields if front else "")["description"]
    except (yaml.YAMLError, TypeError, KeyError):
        # People write a colon in a value, or indent with a tab, and YAML refuses both.
        field = _DESCRIPTION_FIELD.search(fields)
        description = field and field[1]
    return one_line(str(description), 1024) if description else one_line(body, 200)
