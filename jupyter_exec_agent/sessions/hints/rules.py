"""The table of rules. A run gets the hint of the first rule that has one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from . import databases, files, git, home, packages, paths, scripts, variables
from .evidence import Evidence


@dataclass(frozen=True)
class Rule:
    """One known cause, and the sessions in which it can occur."""

    explain: Callable[[Evidence], str | None]
    """Returns the cause and the remedy, or None. It changes nothing."""
    scope: Literal["any", "local", "confined"]
    after_denial: bool = False
    """Whether it has something to add when the run already has `sandbox_denied`."""
    without_error: bool = False
    """Whether it can apply to a run that completed and wrote nothing to stderr."""

    def applies(self, evidence: Evidence) -> bool:
        context = evidence.context
        in_scope = {"any": True, "local": context.is_local, "confined": context.is_confined}
        return in_scope[self.scope] and (self.after_denial or not evidence.is_denied)


# Rules that explain an error come before those that only find something in the code.
RULES = (
    Rule(scripts.markdown, "any"),
    Rule(scripts.shell_as_python, "any"),
    Rule(scripts.python_as_shell, "any"),
    Rule(scripts.no_file_variable, "any"),
    Rule(scripts.no_arguments, "any"),
    Rule(scripts.spawned_worker, "any"),
    Rule(scripts.running_loop, "any"),
    Rule(scripts.earlier_test_class, "any"),
    Rule(packages.module_in_project, "local"),
    Rule(packages.missing_package, "any"),
    Rule(packages.missing_r_package, "any"),
    Rule(databases.missing_database, "confined"),
    Rule(databases.wal_database, "confined"),
    Rule(databases.database_added_after_start, "confined"),
    Rule(databases.read_only_database, "confined"),
    Rule(files.cross_device, "local"),
    Rule(files.owner_not_preserved, "confined"),
    Rule(files.read_only_folder_in_archive, "confined"),
    Rule(git.hidden_repository, "confined", after_denial=True),
    Rule(git.read_only_repository, "confined", after_denial=True),
    Rule(git.no_identity, "local"),
    Rule(git.ignored_workspace, "local"),
    Rule(variables.aws_configuration, "local"),
    Rule(variables.proxy, "local"),
    Rule(variables.variable_in_error, "local"),
    Rule(home.home_folder, "local", without_error=True),
    Rule(paths.unexpanded_variable, "any"),
    Rule(paths.file_in_project, "local"),
    Rule(paths.kept_output_folder, "local", without_error=True),
    Rule(paths.earlier_attachment, "local"),
    Rule(paths.file_elsewhere, "local"),
    Rule(paths.foreign_folder, "local", after_denial=True),
    Rule(variables.variable_in_code, "local", without_error=True),
    Rule(scripts.logging_already_set_up, "any", without_error=True),
    Rule(files.chown_ignored, "confined", without_error=True),
)


def hints(evidence: Evidence) -> Iterator[str]:
    """Every hint that applies to the run, best first."""
    has_error = evidence.failed or evidence.errors
    for rule in RULES:
        if (
            (has_error or rule.without_error)
            and rule.applies(evidence)
            and (hint := rule.explain(evidence))
        ):
            yield hint
