"""Reads skills: folders that each hold a SKILL.md. These functions block."""

import re
import textwrap
from pathlib import Path

import yaml

from ..errors import NotFound, OutsideSandbox
from ..outputs.bounds import one_line
from ..outputs.encodings import open_text
from ..workspace.folder import Folder
from .search import did_you_mean
from .tool import ToolFailure

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n[ \t]*(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.M)
# The value, after any `>` or `|`, with the indented lines that continue it.
_DESCRIPTION_FIELD = re.compile(r"^description:[ \t]*(?:[>|][-+]?)?(.*(?:\n+[ \t].*)*)", re.M)
_MAX_DESCRIPTION_LENGTH = 1024
_MAX_EXCERPT_LENGTH = 200


def _skill_folders(skills_dir: Path | None) -> dict[str, Path]:
    files = sorted(skills_dir.glob("*/SKILL.md")) if skills_dir else []
    return {file.parent.name: file.parent.resolve() for file in files}


def list_skills(skills_dir: Path | None) -> list[dict[str, str]]:
    return [
        {"name": name, "description": _description(_read_text(folder, "SKILL.md"))}
        for name, folder in _skill_folders(skills_dir).items()
    ]


def read_skill(skills_dir: Path | None, name: str, file: str) -> str:
    folders = _skill_folders(skills_dir)
    if name not in folders:
        raise ToolFailure(f"There is no skill {name!r}.{did_you_mean(name, folders)}")
    return _read_text(folders[name], file)


def _read_text(folder: Path, path: str) -> str:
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
    if front_matter := _FRONT_MATTER.match(skill):
        description = _parse_description(textwrap.dedent(front_matter[1]))
        instructions = skill[front_matter.end() :]
    else:
        description = _search_description(skill)
        instructions = skill
    if description:
        return one_line(str(description), _MAX_DESCRIPTION_LENGTH)
    return one_line(instructions, _MAX_EXCERPT_LENGTH)


def _parse_description(front_matter: str) -> object:
    try:
        return yaml.safe_load(front_matter)["description"]
    except (yaml.YAMLError, TypeError, KeyError):
        # People write a colon in a value, or indent with a tab, and YAML refuses both.
        return _search_description(front_matter)


def _search_description(text: str) -> str | None:
    field = _DESCRIPTION_FIELD.search(text)
    return field[1] if field else None
