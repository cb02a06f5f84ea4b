"""Rules for git in a workspace that lies inside the person's repository."""

import re
from pathlib import Path

from . import source
from .evidence import Context, Evidence

# The last three are for a worktree or a submodule, whose `.git` is a file.
_NO_REPOSITORY = re.compile(
    r"(?m)^fatal: (?:not a git repository \(or any|invalid gitfile format"
    r"|error opening '.*\.git'|not a git repository: .*\.git/(?:worktrees|modules)/)"
)
_CANNOT_WRITE = re.compile(
    r"Unable to create '(.+)/\.git/[^']+\.lock': (?:Read-only file system|Permission denied)"
)
_NO_IDENTITY = re.compile(r"(?m)^(?:\*\*\* Please tell me who you are|fatal: empty ident name)")
_GIT_INIT_ADVICE = "To commit your own files, run `git init` in the workspace first."


def hidden_repository(evidence: Evidence) -> str | None:
    """Git finds no repository, although the project is in one."""
    if not _NO_REPOSITORY.search(evidence.errors):
        return None
    repository = _project_repository(evidence)
    if not repository:
        return None
    context = evidence.context
    metadata = repository / ".git"
    if context.access(metadata) == "write":
        return None
    cause = f"Git finds no repository, because the sandbox keeps it from {metadata}."
    if context.access(metadata) is None and context.in_project:
        return f"{cause} {context.remedies.for_path(metadata, 'read')}"
    if context.access(metadata) is None:
        return (
            f"{cause} {_GIT_INIT_ADVICE} To read the person's history with `git -C {repository}`, "
            f"code needs {metadata}. {context.remedies.for_path(metadata, 'read')}"
        )
    if "GIT_DISCOVERY_ACROSS_FILESYSTEM" in evidence.errors:  # git stops at the workspace's mount
        return (
            f"Git does not look above the workspace. {_GIT_INIT_ADVICE} "
            f"Read the person's repository with `git -C {repository}`."
        )
    return None


def read_only_repository(evidence: Evidence) -> str | None:
    """Git tries to change the person's repository, which code can only read."""
    context = evidence.context
    found = _CANNOT_WRITE.search(evidence.errors)
    if not found or not context.workspace.is_relative_to(found[1]):
        return None
    if context.access(Path(found[1], ".git")) != "read":
        return None
    if context.in_project:
        return (
            "Staging and committing are the person's, so git can only read their repository. To "
            "take a change back, use execution_restore with files=true."
        )
    return f"Git used the person's repository, {found[1]}, which is read-only. {_GIT_INIT_ADVICE}"


def ignored_workspace(evidence: Evidence) -> str | None:
    """Ruff obeys the .gitignore that keeps the workspace out of the person's `git status`."""
    context = evidence.context
    if "No Python files found under the given path" not in evidence.errors:
        return None
    folder = source.working_folder(evidence)
    is_in_workspace = folder and folder.is_relative_to(context.workspace)
    if not is_in_workspace or context.workspace == context.project:
        return None
    if not context.disk.exists(context.workspace / ".gitignore"):
        return None
    return "The workspace's .gitignore hides its files from ruff. Pass --no-respect-gitignore."


def no_identity(evidence: Evidence) -> str | None:
    """A commit fails because the session's home folder lacks the person's ~/.gitconfig."""
    context = evidence.context
    if context.session_home is None or not _NO_IDENTITY.search(evidence.errors):
        return None
    if not _uses_git(evidence):
        return None
    identity = "`git -c user.name=NAME -c user.email=ADDRESS commit`"
    if repository := _project_repository(evidence):
        return (
            f"Git used the person's repository, {repository}, where a session has no identity. "
            f"Any `git add` has staged files there. {_GIT_INIT_ADVICE} "
            f"If the person wants the commit in theirs, use {identity}."
        )
    return f"A session has a home folder of its own, without the person's identity. Use {identity}."


def _project_repository(evidence: Evidence) -> Path | None:
    """The repository that holds both the project and the folder in which git ran."""
    context = evidence.context
    folder = source.working_folder(evidence) if _uses_git(evidence) else None
    if not folder:
        return None
    found = _nearest_repository(context, folder)
    return found if found and context.project.is_relative_to(found) else None


def _nearest_repository(context: Context, folder: Path) -> Path | None:
    return next((p for p in (folder, *folder.parents) if context.disk.exists(p / ".git")), None)


def _uses_git(evidence: Evidence) -> bool:
    return bool(re.search(r"\bgit\b", evidence.code.text))
