"""What a project session's agent is told when the session is made."""

from ..kernels.project import ProjectSetup
from ..models import Notice
from ..record.records import SessionRecord
from ..sandbox.confinement import Confinement
from ..sandbox.policy import GrantedPaths
from ..sandbox.remedies import Remedies
from ..sandbox.tool_settings import git_folders
from ..settings import Paths


def describe_interpreter(setup: ProjectSetup, session: SessionRecord) -> str:
    """The value of `SessionRecord.interpreter`."""
    environment = setup.environment
    if environment is None:
        lack = ", as the project has no environment of its own" if session.uses_environment else ""
        return f"the kernelspec {session.kernel_name}{lack}"
    version = environment.library_name.replace("python", "Python ")
    lent = ", with a lent ipykernel" if setup.loan else ""
    return f"{environment.python} ({version}){lent}"


def project_notice(
    paths: Paths, confinement: Confinement, granted: GrantedPaths, remedies: Remedies
) -> Notice:
    """It spells out the one request that work on the project takes. It blocks."""
    sentences = [f'It starts in {paths.root}. Give the file tools root="project" and session_id.']
    if confinement.backend.confines:
        policy = confinement.session_policy(granted, in_project=True)
        own = (path for path in policy.write if path != paths.workspace or path == paths.root)
        is_writable = any(path.is_relative_to(paths.root) for path in own)
        for_git = [path for path in git_folders(paths.root) if not policy.access(path)]
        names = [".git" if path == paths.root / ".git" else str(path) for path in for_git]
        lacks = [] if is_writable else ["the project is read-only"]
        lacks += ["git cannot read its repository"] if for_git else []
        wanted = {"write": [] if is_writable else ["."], "read": names}
        if lacks and (call := remedies.call_for(wanted)):
            narrower = "" if is_writable else ', with only the folders that you will change for "."'
            sentences.append(f"Until you ask, {' and '.join(lacks)}: {call}{narrower}.")
        elif lacks:
            sentences.append(f"{' and '.join(lacks).capitalize()}.")
    return Notice(code="project", message=" ".join(sentences))
