"""Whether a session's kernel suits a notebook. It is pure."""

import contextlib
import posixpath

from ..errors import InvalidArgument
from ..models import Notice
from ..outputs.bounds import one_line
from ..record.records import SessionRecord
from .notebook import Notebook


def language_to_run(session: SessionRecord, notebook: Notebook) -> str:
    language = "python" if session.language == "shell" else session.language
    wanted = notebook.kernelspec.get("language")
    with contextlib.suppress(KeyError, TypeError):
        wanted = wanted or notebook.metadata["language_info"]["name"]
    wanted = one_line(str(wanted or language).lower(), 40)
    if wanted.rstrip("23") != language.rstrip("23"):
        raise InvalidArgument(
            f"{notebook.path.name} is written in {wanted}, and this session runs {language}.",
            f'Create a session with language="{wanted}".',
        )
    return language


def kernel_notices(session: SessionRecord, notebook: Notebook) -> list[Notice]:
    sentences = []
    name = one_line(str(notebook.kernelspec.get("name") or ""), 80)
    if name and name != session.kernel_name:
        own = session.project_environment or session.kernel_name
        sentences.append(
            f"The notebook's kernelspec is {name}, and this session has {own}, whose packages "
            f'may differ. execution_session_create takes kernel_name="{name}".'
        )
    elif name and session.project_environment:
        sentences.append(
            f"This session has the project's {session.project_environment} in place of the "
            f"notebook's kernelspec {name}."
        )
    folder = posixpath.dirname(notebook.path.name) or "."
    is_there = session.project and posixpath.normpath(session.cwd or ".") == folder
    if session.remote:
        sentences.append("The session is remote, so the notebook's folder is not there.")
    elif session.language not in ("python", "shell") and not is_there:
        sentences.append(
            "Only a Python kernel changes to the notebook's folder. For that, create the session "
            f'with project=true and cwd="{folder}".'
        )
    if session.clean:
        sentences.append("Each cell gets a clean interpreter, so none sees another's variables.")
    return [Notice(code="other_kernel", message=" ".join(sentences))] if sentences else []
