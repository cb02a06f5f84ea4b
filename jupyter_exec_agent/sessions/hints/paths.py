"""Rules for a file that is not where the code looked for it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ...workspace.layout import ARTIFACTS
from . import source
from .evidence import Context, Evidence

# The wordings of Python, pandas, numpy, pyarrow, polars, DuckDB, R and common commands.
_MISSING_FILE = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"""(?:No such file or directory|non-existent directory): (['"])(?P<name>.+?)\1""",
        r"No such file or directory \(os error 2\): (?P<name>.+)$",
        r"""(?:open|access|stat|create)[\w ]* ['‘](?P<name>.+?)['’].*No such file""",  # noqa: RUF001
        r"""No files found that match the pattern "(?P<name>.+?)\"""",
        r"^FileNotFoundError: (?:File )?(?P<name>[^\s\[]+)(?: not found\.| does not exist)?$",
        r": (?P<name>[^:'\n]+): No such file or directory$",
    )
]
# Where other products' sandboxes keep files. Models have learnt these.
_FOREIGN_FOLDERS = re.compile(
    r"/(?:mnt/(?:data|user-data|outputs?)|content|kaggle|workspace|app|sandbox|outputs?|data"
    r"|home/(?:user|claude|oai|sandbox)|tmp/(?:outputs?|inputs?))(?=/|$)"
)
_UNEXPANDED = re.compile(r"^\$\{?(EXEC_\w+)|^(EXEC_OUTPUT_DIR)(?:/|$)")
_MAX_NAMES = 5
_MAX_NAME_CHARS = 300


def unexpanded_variable(evidence: Evidence) -> str | None:
    """Python does not expand `$EXEC_OUTPUT_DIR`, as a shell does."""
    if evidence.code.language != "python":
        return None
    for name in _missing_names(evidence):
        if found := _UNEXPANDED.match(name):
            variable = found[1] or found[2]
            return f"{variable} is an environment variable. Use os.environ[{variable!r}]."
    return None


def file_in_project(evidence: Evidence) -> str | None:
    """The code names a file as if it had started in the project, and not in the workspace."""
    context = evidence.context
    folder = source.working_folder(evidence) or context.cwd
    for name in _missing_names(evidence):
        looked_at = folder / name
        if context.disk.exists(looked_at) or not looked_at.is_relative_to(folder):
            continue
        path = Path(os.path.normpath(context.project / looked_at.relative_to(folder)))
        if path.is_relative_to(context.project) and context.can_read(path):
            return (
                f"Code starts in the workspace, and not in the project. {name} is at "
                f"{_both_forms(context, path)}."
            )
    return None


def earlier_attachment(evidence: Evidence) -> str | None:
    """The code looks in its own output folder for a file that an earlier run saved in its own."""
    for name in _missing_names(evidence):
        for earlier in evidence.earlier_attachments:
            if ARTIFACTS in name and Path(earlier).name == Path(name).name and earlier not in name:
                path = evidence.context.workspace / earlier
                if evidence.context.disk.exists(path):
                    return f"Each run has its own EXEC_OUTPUT_DIR. An earlier run saved {path}."
    return None


def file_elsewhere(evidence: Evidence) -> str | None:
    """The project, the workspace or an earlier run's output has a file of exactly that name."""
    context = evidence.context
    # A name without an extension may be a program's, or a common folder's.
    missing = [name for name in _missing_names(evidence) if Path(name).suffix]
    for name in missing[:1]:
        looked_at = (source.working_folder(evidence) or context.cwd) / name
        if context.disk.exists(looked_at) or _is_written(evidence):
            return None
        attachments = [context.workspace / path for path in evidence.earlier_attachments]
        same_name = [path for path in attachments if path.name == looked_at.name][:1]
        same_name += context.disk.find(context.project, looked_at.name)
        if found := [path for path in same_name if context.can_read(path)][:3]:
            places = ", and at ".join(_both_forms(context, path) for path in found)
            return f"There is no {name}. A file of that name is at {places}."
    return None


def foreign_folder(evidence: Evidence) -> str | None:
    """The code uses a folder that another product has, such as /mnt/data."""
    context = evidence.context
    for name in _missing_names(evidence):
        found = _FOREIGN_FOLDERS.match(name)
        if found and not context.disk.exists(Path(found[0])):
            variable = "$EXEC_OUTPUT_DIR"
            if evidence.code.language == "python":
                variable = "os.environ['EXEC_OUTPUT_DIR']"
            results = f"Save results in the folder {variable}, and other"
            if evidence.code.language not in ("python", "shell"):  # it has no such variable
                results = "Save"
            return (
                f"There is no {found[0]} here. {results} files by a relative path, in the "
                f"workspace. The person's files are in {context.project}."
            )
    return None


def _missing_names(evidence: Evidence) -> list[str]:
    names = (name.strip() for name in _names_in(evidence.errors))
    usable = (name for name in names if 0 < len(name) < _MAX_NAME_CHARS and "\0" not in name)
    return list(dict.fromkeys(usable))[:_MAX_NAMES]


def _names_in(errors: str) -> Iterator[str]:
    for line in reversed(errors.splitlines()):
        if re.search(r"No such file|non-existent|No files found|FileNotFoundError", line):
            found = next(filter(None, (pattern.search(line) for pattern in _MISSING_FILE)), None)
            if found:
                yield found["name"]


def _is_written(evidence: Evidence) -> bool:
    """Whether the failed call saves a file, for which another of its name is no help."""
    saving = r"""(?m)^    .*(?:\.(?:save\w*|to_\w+|write\w*)\(|open\(.*["'][wax]b?["'])"""
    return bool(re.search(saving, evidence.traceback)) or "cannot create" in evidence.errors


def _both_forms(context: Context, path: Path) -> str:
    return f"{path} ({os.path.relpath(path, context.workspace)} from the workspace)"
