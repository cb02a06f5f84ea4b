"""Copies a notebook's plots and large outputs to the workspace, where the file tools read them."""

import contextlib
import hashlib
import io

from ..errors import ExecAgentError
from ..models import OutputFile
from ..outputs.bounds import one_line
from ..outputs.bundles import Bundle
from ..outputs.summaries import summarize
from ..workspace.layout import ARTIFACTS
from ..workspace.own_folders import create_own_folder
from ..workspace.workspace import Workspace

_FOLDER = f"{ARTIFACTS}/notebooks"
_MAX_FILES = 200


def save_output_file(workspace: Workspace, bundle: Bundle) -> OutputFile | None:
    """None if it cannot be decoded or written. It blocks."""
    assert bundle.file is not None
    with contextlib.suppress(ValueError, OSError, ExecAgentError):
        content = bundle.file.content()
        path = f"{_FOLDER}/{hashlib.sha256(content).hexdigest()[:12]}{bundle.file.extension}"
        create_own_folder(workspace.root)
        with workspace.replace(path) as file:
            file.write(content)
        summary, _ = summarize(io.BytesIO(content), bundle.file.mime, len(content))
        summary = one_line("; ".join(filter(None, [summary, bundle.summary])), 300)
        return OutputFile(
            path=path, mime=bundle.file.mime, size_bytes=len(content), summary=summary
        )
    return None


def remove_oldest_output_files(workspace: Workspace) -> None:
    """They belong to no session, so nothing else removes them. It blocks."""
    with contextlib.suppress(OSError, ExecAgentError):
        paths = [path for path, _ in workspace.walk(_FOLDER)]
        paths.sort(key=lambda path: (workspace.root / path).lstat().st_mtime)
        for path in paths[:-_MAX_FILES]:
            workspace.remove(path)
