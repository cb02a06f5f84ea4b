"""The names of the workspace's special folders."""

ARTIFACTS = ".execution_artifacts"
"""Holds a folder of attachments for each run."""
SUPPORT = ".exec_agent"
"""Holds the sessions' home folder and installed packages."""
CHART_SCRIPT_DIR = f"{SUPPORT}/chart-scripts"
"""Holds a folder of scripts for each version of Plotly, Bokeh and Panel that code has imported."""


def artifact_dir(session_id: str, run_id: str = "") -> str:
    """The folder of a run's attachments, or of a whole session's, relative to the workspace."""
    return f"{ARTIFACTS}/{session_id}/{run_id}".rstrip("/")


def is_private_entry(name: str) -> bool:
    """Whether an entry at the top of the project is hidden from code, as `.env` and `.git` are."""
    return name.startswith(".") and name not in (ARTIFACTS, SUPPORT)
