"""The names of the workspace's special folders and files."""

import re

ARTIFACTS = ".execution_artifacts"
"""Holds a folder of attachments for each run."""
SUPPORT = ".exec_agent"
"""Holds the sessions' home folder and installed packages."""
CHART_SCRIPT_DIR = f"{SUPPORT}/chart-scripts"
"""Holds a folder of scripts for each version of Plotly, Bokeh and Panel that code has imported."""
DISPOSABLE_CACHES = frozenset({"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"})
CACHES = DISPOSABLE_CACHES | {".cache", ".hypothesis", ".ipynb_checkpoints"}
"""What happens in folders of these names is not a change."""
_DRAFT = re.compile(r"\.(run-)?[0-9a-f]{12}\.draft")


def draft_name(unique_id: str) -> str:
    """The name under which a file is written before it takes its own."""
    return f".{unique_id}.draft"


def is_draft(name: str) -> bool:
    return name.endswith(".draft") and _DRAFT.fullmatch(name) is not None


def artifact_dir(session_id: str, run_id: str = "") -> str:
    """The folder of a run's attachments, or of a whole session's, relative to the workspace."""
    return f"{ARTIFACTS}/{session_id}/{run_id}".rstrip("/")


def is_private_entry(name: str) -> bool:
    """Whether an entry at the top of the project is hidden from code, as `.env` and `.git` are."""
    return name.startswith(".") and name not in (ARTIFACTS, SUPPORT)
