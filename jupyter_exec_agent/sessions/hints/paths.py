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
_CHANGES_FILE = re.compile(
    r"""\b(?:save\w*|to_\w+|write\w*|remove|unlink|rmtree|rename|subprocess\.\w+)\("""
    r"""|open\(.*["'][wax]b?["']"""
)
_KEPT_OUTPUT_DIR = re.compile(r"(?m)^(\w+)\s*=.*\bEXEC_OUTPUT_DIR\b")
_OUTPUT_DIR_CHANGES = "EXEC_OUTPUT_DIR is a new folder for each run, so read it again in this one."
_MAX_FOLDERS = 20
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
    for name in _missing_names(evidence) if _is_read(evidence) else ():
        looked_at = folder / name
        if context.disk.exists(looked_at) or not looked_at.is_relative_to(folder):
            continue
        path = Path(os.path.normpath(context.project / looked_at.relative_to(folder)))
        if path.is_relative_to(context.project) and context.can_read(path):
            where = _both_forms(context, path)
            return f"{name} is not in the working folder. The project has it at {where}."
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


def kept_output_folder(evidence: Evidence) -> str | None:
    """The code saves in the output folder of an earlier run, which a variable still holds."""
    text = evidence.code.text
    if evidence.code.language != "python" or "EXEC_OUTPUT_DIR" in text:
        return None
    names = {
        name
        for earlier in evidence.earlier_code
        if "EXEC_OUTPUT_DIR" in earlier.text
        for name in _KEPT_OUTPUT_DIR.findall(earlier.text)
    }
    if not any(re.search(rf"\b{name}\b", text) for name in names):
        return None
    context = evidence.context
    for missing in _missing_names(evidence):
        if ARTIFACTS in missing and not _is_read(evidence):
            return f"That was an earlier run's output folder. {_OUTPUT_DIR_CHANGES}"
    attached = {context.workspace / path for path in evidence.earlier_attachments}
    for folder in list(dict.fromkeys(path.parent for path in attached))[:_MAX_FOLDERS]:
        for name in re.findall(r"([\w-]+\.\w+)[\"']", text)[:_MAX_FOLDERS]:
            if folder / name not in attached and context.disk.exists(folder / name):
                return (
                    f"{name} is in an earlier run's folder, and not attached. {_OUTPUT_DIR_CHANGES}"
                )
    return None


def file_elsewhere(evidence: Evidence) -> str | None:
    """The project, the workspace or an earlier run's output has a file of that name."""
    context = evidence.context
    # A name without an extension may be a program's, or a common folder's.
    missing = [name for name in _missing_names(evidence) if Path(name).suffix]
    for name in missing[:1]:
        looked_at = (source.working_folder(evidence) or context.cwd) / name
        if context.disk.exists(looked_at) or not _is_read(evidence):
            return None
        attachments = [context.workspace / path for path in evidence.earlier_attachments]
        same_name = [path for path in attachments if path.name == looked_at.name][:1]
        same_name += context.disk.find(context.project, looked_at.name)
        if found := [path for path in same_name if context.can_read(path)][:3]:
            places = ", and at ".join(_both_forms(context, path) for path in found)
            return f"There is no {name}. A file of such a name is at {places}."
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


def _is_read(evidence: Evidence) -> bool:
    """False if the failed call saves, removes or starts a file. Another of its name is no help."""
    call = source.failed_line(evidence)
    reads = re.search(r"\b(?:read|load|scan)\w*\(", call)
    return bool(reads) or not (_CHANGES_FILE.search(call) or "cannot create" in evidence.errors)


def _both_forms(context: Context, path: Path) -> str:
    return f"{path} ({os.path.relpath(path, context.workspace)} from the workspace)"
